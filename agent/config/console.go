package config

import (
	"crypto/subtle"
	"errors"
	"regexp"

	"golang.org/x/crypto/bcrypt"
)

const (
	passwordHashKey  = "console.password_hash"
	clearPasswordKey = "console.password"
	// bcrypt needs 4 KB of memory. Each step of its cost doubles the time.
	hashCost, highestHashCost = 11, 14
)

// printableASCII is what every terminal can type.
var printableASCII = regexp.MustCompile(`^[ -~]*$`)

// Console is [console].
type Console struct {
	PasswordHash string `toml:"password_hash" secret:"all"`
	// Password is for provisioning, which hashes it. Until then it counts in place of the hash.
	Password string `toml:"password" secret:"all"`
}

// HasPassword is false until the technician's password is set.
func (c Console) HasPassword() bool { return c.PasswordHash != "" || c.Password != "" }

// Accepts reports whether that is the technician's password. While none is set, nothing is.
func (c Console) Accepts(password string) bool {
	if c.Password != "" {
		return subtle.ConstantTimeCompare([]byte(c.Password), []byte(password)) == 1
	}
	return usableHash(c.PasswordHash) && bcrypt.CompareHashAndPassword([]byte(c.PasswordHash), []byte(password)) == nil
}

func usableHash(hash string) bool {
	cost, err := bcrypt.Cost([]byte(hash))
	return err == nil && cost <= highestHashCost
}

// CheckPassword says why a text cannot be the technician's password.
func CheckPassword(password string) error {
	if len(password) < 8 || len(password) > 72 || !printableASCII.MatchString(password) {
		return errors.New("the password must be 8 to 72 characters of plain ASCII")
	}
	return nil
}

// HashPassword returns a value for console.password_hash, unless CheckPassword refuses.
func HashPassword(password string) (string, error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), hashCost)
	return string(hash), err
}

// SetPassword stores the hash of the technician's password, and removes one in the clear.
func SetPassword(password string) Change {
	hash, err := HashPassword(password)
	if err != nil {
		return Change{path: splitKey(clearPasswordKey), err: err}
	}
	return Change{path: splitKey(passwordHashKey), value: hash}
}

// Provision reads and checks a file that someone has brought, with the
// certificates beside it, and returns its text for Replace: in UTF-8, and with a
// hash in place of a clear console.password. Its error is Mistakes.
func Provision(path string) ([]byte, error) {
	text, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	c, err := Parse(path, text)
	if err == nil {
		err = c.CheckFiles()
	}
	if err != nil {
		return nil, err
	}
	if c.Console.Password == "" {
		return text, nil
	}
	return Edited(path, text, SetPassword(c.Console.Password))
}

func (c *checker) checkConsole() {
	c.require(c.Console.PasswordHash == "" || usableHash(c.Console.PasswordHash), passwordHashKey,
		"must be a bcrypt hash of cost 14 or less; a password in the clear goes in console.password")
	if err := CheckPassword(c.Console.Password); err != nil && c.Console.Password != "" {
		c.require(false, clearPasswordKey, err.Error())
	}
}

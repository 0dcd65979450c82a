package console

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/config"
)

const (
	longestWait = time.Minute
	// unrecordedWait holds for every guess while guesses cannot be counted on disk.
	unrecordedWait = 10 * time.Second
	// Tries is how often a question is put before it is given up.
	Tries = 3
)

var (
	errWrongPassword = errors.New("wrong password")
	errNoPassword    = errors.New("nothing was done, since that needs the password")
	errUnknowable    = errors.New("the settings are so damaged that the password cannot be checked. Put a new cellpost.toml on the SD card " +
		"from a laptop; or, from a Linux shell, run `cellpost config repair`")
)

// Gate checks the technician's password.
type Gate struct {
	// Settings is the path of the file that holds it.
	Settings string
	failures int
}

// read takes an emptied file for a damaged one, though it is valid.
func (g *Gate) read() (found config.Console, text string, sound bool, unreadable error) {
	settings, err := config.Salvage(g.Settings)
	content, unreadable := os.ReadFile(g.Settings)
	if errors.Is(unreadable, fs.ErrNotExist) {
		unreadable = nil
	}
	if config.Empty(g.Settings) {
		return settings.Console, "", false, nil
	}
	return settings.Console, string(content), err == nil, unreadable
}

// Sound reports that the settings can be believed if they name no password.
func (g *Gate) Sound() bool {
	_, _, sound, _ := g.read()
	return sound
}

// Admit returns nil for someone who knows the password, or who sets the first.
func (g *Gate) Admit(ctx context.Context, t *Terminal) error {
	first, err := g.ask(ctx, t)
	if first {
		return g.Choose(ctx, t)
	}
	return err
}

// Change needs the old password, even at a console that was left unlocked.
func (g *Gate) Change(ctx context.Context, t *Terminal) error {
	if _, err := g.ask(ctx, t); err != nil {
		return err
	}
	return g.Choose(ctx, t)
}

// ask checks the password, unless the first is still to be chosen.
func (g *Gate) ask(ctx context.Context, t *Terminal) (first bool, err error) {
	g.Remember()
	found, text, sound, unreadable := g.read()
	var former config.Console
	if !sound {
		former.PasswordHash = g.KeptHash()
	}
	switch {
	case found.HasPassword() || former.HasPassword():
		return false, g.check(ctx, t, func(password string) bool { return found.Accepts(password) || former.Accepts(password) })
	case !sound && (unreadable != nil || mayHidePassword(text, g.load().Hash != nil)):
		return false, errUnknowable
	}
	fmt.Fprintln(t, "This gateway has no technician's password yet. Choose one, and write it down.")
	return true, nil
}

// mayHidePassword looks in broken settings for what is left of one: a hash, or any
// value in a section with a name like console's.
func mayHidePassword(text string, hadNone bool) bool {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return !hadNone
	}
	text = regexp.MustCompile(`(?m)^\s*#.*$`).ReplaceAllString(text, "")
	return regexp.MustCompile(`(?im)\$2[a-z]\$|(^\W*cons[^\[]*?|password_h.*)=[ \t]*["']?[^"'\s]`).MatchString(text)
}

// check counts a guess on disk before it judges it, and waits before it too, so
// that neither Ctrl-C nor a restart makes guessing faster.
func (g *Gate) check(ctx context.Context, t *Terminal, accepts func(string) bool) error {
	password, err := t.AskSecret(ctx, "Password: ")
	if err != nil {
		return err
	}
	if password == "" {
		return errNoPassword
	}
	kept := g.load()
	wait := waitAfter(kept.Failures)
	if kept.Failures++; g.save(kept) != nil {
		wait = max(wait, unrecordedWait)
	}
	for ; wait > 0; wait -= time.Second {
		if t.Live(fmt.Sprintf("Checking in %v, to slow down guessing.", wait)); !clock.Sleep(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
	if !accepts(password) {
		return errWrongPassword
	}
	if kept.Failures = 0; !g.Sound() { // a repair may cost the file its hash
		if hash, err := config.HashPassword(password); err == nil {
			kept.Hash = &hash
		}
	}
	_ = g.save(kept) // else the next wait is longer
	return nil
}

func waitAfter(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	return min(time.Second<<min(failures-1, 10), longestWait)
}

// Choose asks for a new password, twice, and stores it.
func (g *Gate) Choose(ctx context.Context, t *Terminal) error {
	for range Tries {
		password, err := t.AskSecret(ctx, "New password: ")
		if err != nil {
			return err
		}
		if password == "" {
			break
		}
		if err := config.CheckPassword(password); err != nil {
			fmt.Fprintln(t, Sentence(err))
			continue
		}
		if password != strings.TrimSpace(password) {
			fmt.Fprintln(t, "That begins or ends with a space, as pasted text often does. Give it without.")
			continue
		}
		again, err := t.AskSecret(ctx, "Again: ")
		if err != nil {
			return err
		}
		if again == password {
			return g.store(t, password)
		}
		fmt.Fprintln(t, "The two differ.")
	}
	return errors.New("no password was set")
}

// store makes do with the ledger while the settings are too broken to take an edit.
func (g *Gate) store(t *Terminal, password string) error {
	hash, err := config.HashPassword(password)
	if err != nil {
		return err
	}
	err = config.Edit(g.Settings, config.Set("console.password_hash", hash))
	if err != nil && g.Sound() {
		return err
	}
	if unkept := g.save(ledger{Hash: &hash}); unkept != nil && err != nil {
		return err
	}
	fmt.Fprintln(t, "The password is set.")
	return nil
}

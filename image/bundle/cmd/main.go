// Command cmd makes signing keys and bundles, for `task bundle:key` and `task bundle`.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"aead.dev/minisign"
	"github.com/alecthomas/kong"
	"github.com/google/renameio/v2"
	"golang.org/x/term"

	"github.com/cellpost/cellpost/agent/store"
	"github.com/cellpost/cellpost/image/bundle"
)

const passwordVariable = "CELLPOST_KEY_PASSWORD"

type keyFlag struct {
	Key string `default:"~/.config/cellpost/update.key" help:"The secret key, in minisign's format."`
}

// AfterApply takes ~ for $HOME, as a shell does. kong's paths take it from the user database.
func (f *keyFlag) AfterApply() error {
	rest, atHome := strings.CutPrefix(f.Key, "~/")
	if !atHome {
		return nil
	}
	home, err := os.UserHomeDir()
	f.Key = filepath.Join(home, rest)
	return err
}

type keyVerb struct{ keyFlag }

type signVerb struct {
	keyFlag
	Version string `required:"" help:"The release's name."`
	Image   string `arg:"" type:"existingfile" help:"A slot image, built from this checkout."`
	Bundle  string `arg:"" type:"path" help:"The file to write."`
}

type verbs struct {
	Key  keyVerb  `cmd:"" help:"Make a key pair."`
	Sign signVerb `cmd:"" help:"Make a signed bundle."`
}

func main() {
	verb := kong.Parse(&verbs{}, kong.Name("bundle"))
	verb.FatalIfErrorf(verb.Run())
}

func (v *keyVerb) Run() error {
	if _, err := os.Lstat(v.Key); err == nil {
		return fmt.Errorf("%s exists, and gateways may trust it; give another path", v.Key)
	}
	word, err := password("A password for the key (empty for none): ")
	if err != nil {
		return err
	}
	if again, err := password("Once more: "); err != nil || again != word {
		return errors.Join(errors.New("the passwords differ"), err)
	}
	public, private, err := minisign.GenerateKey(nil)
	if err != nil {
		return err
	}
	publicText, _ := public.MarshalText() // it never fails
	secret, err := private.MarshalText()
	if word != "" {
		secret, err = minisign.EncryptKey(word, private)
	}
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(v.Key), 0o700)); err != nil {
		return err
	}
	if err := renameio.WriteFile(v.Key, secret, 0o600); err != nil {
		return err
	}
	publicPath := strings.TrimSuffix(v.Key, ".key") + ".pub"
	if err := renameio.WriteFile(publicPath, append(publicText, '\n'), 0o644); err != nil {
		return err
	}
	fmt.Printf("Keep %s secret, and back it up.\nCopy %s to each card's FAT partition, as update.pub.\n", v.Key, publicPath)
	return nil
}

func (v *signVerb) Run() error {
	image, err := os.Open(v.Image)
	if err != nil {
		return err
	}
	defer image.Close()
	if err := checkSlot(image); err != nil {
		return fmt.Errorf("%s is no slot image, such as the dist/slot.img of `task image:slot`: %w", v.Image, err)
	}
	key, err := v.secretKey()
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(v.Bundle, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // there is nothing to clean up after success
	release := bundle.Release{Version: v.Version, Date: time.Now().UTC(), StoreFormat: store.Format}
	if err := bundle.Write(file, image, release, key); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	fmt.Printf("Wrote %s: release %s, signed with key %X.\n", v.Bundle, v.Version, key.ID())
	return nil
}

func (v *signVerb) secretKey() (key minisign.PrivateKey, err error) {
	text, err := os.ReadFile(v.Key)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return key, fmt.Errorf("there is no key %s; make one with `task bundle:key`, or name yours with KEY=", v.Key)
	case err != nil:
		return key, err
	case minisign.IsEncrypted(text):
		var word string
		if word, err = password("The key's password: "); err == nil {
			key, err = minisign.DecryptKey(word, text)
		}
	default:
		err = key.UnmarshalText(text)
	}
	if err != nil {
		return key, fmt.Errorf("%s is no secret key, or the password is wrong: %w", v.Key, err)
	}
	return key, nil
}

func password(prompt string) (string, error) {
	if word, set := os.LookupEnv(passwordVariable); set {
		return word, nil
	}
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	word, err := term.ReadPassword(int(os.Stdin.Fd()))
	if err != nil {
		return "", fmt.Errorf("ask for the password: %w; without a terminal, set %s", err, passwordVariable)
	}
	return string(word), nil
}

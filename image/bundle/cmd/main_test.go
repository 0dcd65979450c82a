package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"aead.dev/minisign"
	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/image/bundle"
	"github.com/cellpost/cellpost/testrig/harness"
)

var must = harness.Must

func run(arguments ...string) error {
	verb, err := kong.Must(&verbs{}).Parse(arguments)
	if err != nil {
		return err
	}
	return verb.Run()
}

func TestTheKeyIsKeptInHOME(t *testing.T) {
	t.Setenv("HOME", "/somewhere")
	for arguments, want := range map[string]string{
		"key":                              "/somewhere/.config/cellpost/update.key",
		"key --key ~/my.key":               "/somewhere/my.key",
		"key --key /my.key":                "/my.key",
		"sign --version v2 main.go bundle": "/somewhere/.config/cellpost/update.key",
	} {
		var parsed verbs
		_, err := kong.Must(&parsed).Parse(strings.Fields(arguments))
		got := parsed.Key.Key
		if strings.HasPrefix(arguments, "sign") {
			got = parsed.Sign.Key
		}
		if err != nil || got != want {
			t.Errorf("%s: got %s and %v, want %s", arguments, got, err, want)
		}
	}
	t.Setenv("HOME", "")
	if _, err := kong.Must(&verbs{}).Parse([]string{"key"}); err == nil || !strings.Contains(err.Error(), "$HOME") {
		t.Errorf("with no home: %v", err)
	}
}

// ext4 is made as in build/slot.sh.
func ext4(t *testing.T, size string, names ...string) string {
	_, missing := exec.LookPath("mke2fs")
	harness.Need(t, missing == nil, "mke2fs")
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "slot.img")
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, name), make([]byte, 1<<20), 0o600))
	}
	must(t, exec.Command("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-N", "16", "-m", "0", "-O", "^has_journal,^resize_inode", "-d", dir, path, size).Run())
	return path
}

func TestOnlyASlotImageIsSigned(t *testing.T) {
	t.Setenv(passwordVariable, "")
	dir := t.TempDir()
	key, good, bad := dir+"/update.key", dir+"/good", dir+"/bad"
	must(t, run("key", "--key", key))
	names := []string{"Image.gz", "initrd", "root.sqfs"}
	slot := ext4(t, "8M", names...)
	must(t, run("sign", "--key", key, "--version", "v2", slot, good))
	public, err := minisign.PublicKeyFromFile(dir + "/update.pub")
	must(t, err)
	file, err := os.Open(good)
	must(t, err)
	defer file.Close()
	if b, err := bundle.Open(file, []minisign.PublicKey{public}); err != nil || b.ImageBytes != 8<<20 {
		t.Fatalf("got %+v, %v", b, err)
	}
	largest, err := os.Open(ext4(t, "384M", names...))
	must(t, err)
	defer largest.Close()
	must(t, checkSlot(largest))

	must(t, errors.Join(os.Truncate(slot, 8<<20-1), os.WriteFile(dir+"/empty", nil, 0o600)))
	for image, want := range map[string]string{
		good:                        "not an ext4",
		key:                         "not an ext4",
		dir + "/empty":              "not an ext4",
		slot:                        "breaks off",
		ext4(t, "8M", names[:2]...): "no root.sqfs",
	} {
		if err := run("sign", "--key", key, "--version", "v2", image, bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", image, err, want)
		}
	}
	if _, err := os.Stat(bad); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a refusal leaves a bundle: %v", err)
	}
}

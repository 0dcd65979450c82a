//go:build image

package imagetest

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/testrig/harness"
)

const (
	top = "../.."

	mib       = 1 << 20
	slotAt    = 64 * mib
	dataAt    = 832 * mib
	cardBytes = 4096 * mib // QEMU wants a power of two
)

var must = harness.Must

// host runs a program on this machine, from the top of the checkout.
func host(t *testing.T, argv ...string) string {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = top
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, out)
	}
	return string(out)
}

// card is the path of a flashed card.
type card string

func flash(t *testing.T, dir string) card {
	t.Helper()
	path := filepath.Join(dir, "card.img")
	host(t, "cp", "--sparse=always", "dist/cellpost-arm64.img", path)
	must(t, os.Truncate(path, cardBytes))
	return card(path)
}

func (c card) fat() string { return string(c) + "@@4M" }

// put writes a file to the FAT partition, as a laptop would.
func (b *bench) put(name, content string) {
	b.t.Helper()
	path := filepath.Join(b.dir, "put")
	must(b.t, os.WriteFile(path, []byte(content), 0o600))
	host(b.t, "mcopy", "-o", "-i", b.card.fat(), path, "::"+name)
}

// get reads a file from the FAT partition.
func (b *bench) get(name string) (content string, found bool) {
	out, err := exec.Command("mtype", "-i", b.card.fat(), "::"+name).Output()
	return string(out), err == nil
}

// read returns a stretch of the card's bytes.
func (c card) read(t *testing.T, from, to int64) io.Reader {
	t.Helper()
	file, err := os.Open(string(c))
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return io.NewSectionReader(file, from, to-from)
}

// fingerprint covers all that lies before the data partition.
func (c card) fingerprint(t *testing.T) string {
	t.Helper()
	sum := sha256.New()
	_, err := io.Copy(sum, c.read(t, 0, dataAt))
	must(t, err)
	return string(sum.Sum(nil))
}

// buildSlot returns the path of a slot image with files, by path, over its root.
func buildSlot(t *testing.T, version string, files map[string]string) string {
	t.Helper()
	overlay, slot := t.TempDir(), filepath.Join(t.TempDir(), "slot.img")
	for name, content := range files {
		path := filepath.Join(overlay, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o755))
	}
	host(t, "env", "FAST=1", "VERSION="+version, "image/build/slot.sh", slot, overlay)
	return slot
}

// partitionBytes is the data partition's size in the partition table.
func (c card) partitionBytes(t *testing.T) int64 {
	t.Helper()
	const at, sector = 446 + 3*16 + 12, 512
	var sectors uint32
	must(t, binary.Read(c.read(t, at, at+4), binary.LittleEndian, &sectors))
	return int64(sectors) * sector
}

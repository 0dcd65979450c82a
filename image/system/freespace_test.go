package system

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/testrig/harness"
)

const secret = "password = 'hunter22'\n"

// fatImage is a FAT partition in a file, which dosfstools and mtools work on.
type fatImage struct {
	*testing.T
	path string
}

func (f fatImage) run(stdin string, argv ...string) string {
	f.Helper()
	_, missing := exec.LookPath(argv[0])
	harness.Need(f.T, missing == nil, argv[0])
	command := exec.Command(argv[0], argv[1:]...)
	command.Stdin = strings.NewReader(stdin)
	said, err := command.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", argv, err, said)
	}
	return string(said)
}

func newFAT(t *testing.T, bits, kib string) fatImage {
	f := fatImage{t, filepath.Join(t.TempDir(), "boot.img")}
	f.run("", "mkfs.vfat", "-C", "-F", bits, "-n", "CELLPOST", f.path, kib)
	return f
}

func (f fatImage) put(name, content string) { f.run(content, "mcopy", "-i", f.path, "-", "::"+name) }

func (f fatImage) bytes() []byte {
	content, err := os.ReadFile(f.path)
	must(f.T, err)
	return content
}

func (f fatImage) patch(at int64, content []byte) {
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	must(f.T, err)
	_, err = file.WriteAt(content, at)
	must(f.T, errors.Join(err, file.Close()))
}

// edited is made as in build/card.sh, with a deleted draft after each of its files.
func edited(t *testing.T, kept files) fatImage {
	f := newFAT(t, "32", "61440")
	for name, content := range kept {
		f.put(name, content)
		f.put(name+".draft", strings.Repeat(secret, 50))
	}
	f.run("", "mdel", "-i", f.path, "::*.draft")
	return f
}

func TestTakingFilesBlanksDeletedDraftsAndNothingElse(t *testing.T) {
	kept := files{"config.txt": "gpio=4,6=op", "u-boot.bin": strings.Repeat("boot", 100_000), "boot.scr": strings.Repeat("s", 2*sectorBytes)}
	s, f := newStand(t), edited(t, kept)
	f.patch(60<<20-int64(len(secret)), []byte(secret)) // in the last cluster
	before := f.bytes()
	s.boot(nil)
	if must(t, s.BlankFreeSpace(f.path)); !bytes.Equal(f.bytes(), before) {
		t.Fatal("a boot that took nothing writes to the partition")
	}

	s.boot(files{settingsName: "device_id = 'new'"})
	s.boot(nil) // the power failed before the blanking
	must(t, s.BlankFreeSpace(f.path))
	after := f.bytes()
	if bytes.Contains(after, []byte("hunter")) || exists(s.Unblanked) {
		t.Error("a draft is left, or the next boot would look again")
	}
	// So a power cut, which leaves some of these writes undone, harms nothing either.
	for at := 0; at < len(before); at += sectorBytes {
		if old := before[at:][:sectorBytes]; !bytes.Equal(old, after[at:][:sectorBytes]) && !bytes.Contains(old, []byte("hunter")) {
			t.Errorf("sector %d has changed, and held no draft", at/sectorBytes)
		}
	}
	f.run("", "fsck.vfat", "-n", f.path)
	for name, content := range kept {
		if f.run("", "mtype", "-i", f.path, "::"+name) != content {
			t.Errorf("%s has changed", name)
		}
	}
}

func TestAClusterThatEitherTableHoldsIsSpared(t *testing.T) {
	for table := range int64(2) {
		s, f := newStand(t), edited(t, files{"config.txt": "gpio=4,6=op"})
		fat, err := readLayout(bytes.NewReader(f.bytes()))
		must(t, err)
		f.patch(fat.tablesAt+table*fat.tableBytes, make([]byte, fat.tableBytes))
		s.boot(files{settingsName: "device_id = 'new'"})
		must(t, s.BlankFreeSpace(f.path))
		if after := f.bytes(); !bytes.Contains(after, []byte("gpio=4,6=op")) || bytes.Contains(after, []byte("hunter")) {
			t.Errorf("with table %d lost, a file is blanked or a draft is not", table)
		}
	}
}

func TestAnotherFileSystemIsLeftAlone(t *testing.T) {
	for _, f := range []fatImage{newFAT(t, "16", "61440"), newFAT(t, "32", "66000")} {
		s := newStand(t)
		f.patch(50<<20, []byte(secret))
		s.boot(files{settingsName: "device_id = 'new'"})
		if err := s.BlankFreeSpace(f.path); !errors.Is(err, errNotOurFAT) || !bytes.Contains(f.bytes(), []byte(secret)) || !exists(s.Unblanked) {
			t.Errorf("it is written, or taken for done: %v", err)
		}
	}
}

func FuzzReadLayout(f *testing.F) {
	f.Add([]byte("\xebX\x90mkfs.fat\x00\x02\x01\x20\x00\x02\x00\x00\x00\x00\xf8\x00\x00\x20\x00\x08\x00\x00\x00\x00\x00\x00\xe0\x01\x00\xb1\x03\x00\x00"))
	f.Fuzz(func(t *testing.T, sector []byte) {
		fat, err := readLayout(bytes.NewReader(sector))
		if err == nil && (fat.tablesAt < sectorBytes || fat.dataAt <= fat.tablesAt || fat.dataAt+fat.clusters*fat.clusterBytes > mostFATBytes) {
			t.Errorf("%+v reaches beyond the clusters", fat)
		}
	})
}

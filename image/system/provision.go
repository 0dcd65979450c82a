package system

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/config"
)

const errorName = "cellpost-error.txt"

// firstSettings let the agent start on a card that nobody has set up.
const firstSettings = "[board]\nmodel = \"waveshare-sim7600x\"\n"

// delivery is what someone has left on the partition, checked and ready to install.
type delivery struct {
	install func() error
	// files are removed from the partition afterwards, in this order.
	files []string
}

// Provision takes what is on the partition, and removes it there. If anything
// is wrong it takes nothing, and says why in a file beside it.
func (d Device) Provision(boot Partition) error {
	seedErr := d.AsAgent(d.seed)
	taken, refusal := d.take(boot.Dir)
	if refusal != nil {
		log.Printf("nothing was taken from the FAT partition: %v", refusal)
		return errors.Join(seedErr, d.explain(boot, refusal))
	}
	seedErr = errors.Join(seedErr, d.AsAgent(func() error { return removeIfThere(config.RefusalPath(d.Settings)) }))
	if exists(filepath.Join(boot.Dir, errorName)) {
		taken = append(taken, errorName)
	}
	if len(taken) == 0 {
		return seedErr
	}
	log.Printf("removing from the FAT partition: %s", strings.Join(taken, ", "))
	markErr := os.WriteFile(d.Unblanked, nil, 0o600)
	unix.Sync() // the copies and that mark must outlast a power cut before the originals go
	err := boot.MakeWritable()
	for _, name := range taken {
		if path := filepath.Join(boot.Dir, name); err == nil && exists(path) {
			err = shred(path)
		}
	}
	return errors.Join(seedErr, markErr, err)
}

func (d Device) seed() error {
	if exists(d.Settings) {
		return nil
	}
	return config.Replace(d.Settings, []byte(firstSettings))
}

func (d Device) take(dir string) (files []string, err error) {
	if exists(d.NoData) {
		return nil, errors.New("the card's data partition is damaged beyond repair, so the gateway does not run; flash a new card")
	}
	ssh, sshErr := d.sshKeys(dir)
	update, updateErr := d.updateKey(dir)
	settings, settingsErr := d.settings(dir)
	if err := errors.Join(settingsErr, sshErr, updateErr); err != nil {
		return nil, err
	}
	for _, each := range []*delivery{settings, ssh, update} {
		if each == nil {
			continue
		}
		if err := each.install(); err != nil {
			return nil, fmt.Errorf("the card cannot be written, so some may have been taken: %w", err)
		}
		files = append(files, each.files...)
	}
	return files, nil
}

// explain writes the error file, for Notepad too, unless it says the same
// already; and a note by which the console learns of it.
func (d Device) explain(p Partition, refusal error) error {
	text := fmt.Sprintf("The gateway has not taken the files in this folder, and keeps its old settings.\n\n%v\n\n"+
		"Mend that, and start the gateway with this card again.\n", refusal)
	content := []byte(strings.ReplaceAll(text, "\n", "\r\n"))
	path := filepath.Join(p.Dir, errorName)
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) {
		return nil
	}
	if err := p.MakeWritable(); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, content, 0o644), d.AsAgent(func() error {
		return writeDurably(config.RefusalPath(d.Settings), config.Refusal(d.Settings), 0o640)
	}))
}

// find returns the name under which a file was brought, or "". Editors on
// Windows and macOS add .txt, and hide that they did.
func find(dir, name string) (string, error) {
	switch plain, text := exists(filepath.Join(dir, name)), exists(filepath.Join(dir, name+".txt")); {
	case plain && text:
		return "", fmt.Errorf("there is both %s and %[1]s.txt; remove one", name)
	case plain:
		return name, nil
	case text:
		return name + ".txt", nil
	}
	return "", nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func removeIfThere(path string) error {
	if !exists(path) {
		return nil
	}
	return os.Remove(path)
}

// Package system is the image's privileged side of the settings: it takes them
// from the card's FAT partition, and makes the system follow them.
//
// The agent's user may write the settings' folder, so that folder is touched
// only with that user's rights, and nothing in it can name a trusted key.
// Provisioning takes all that was brought or nothing, and what a power cut
// interrupts is done again at the next boot.
package system

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/cellpost/cellpost/agent/config"
)

// Device says where things are.
type Device struct {
	Settings string // the agent's file
	DataDir  string // its store
	Keys     string // root's folder of trusted keys
	Runtime  string // a folder in memory, which the units read
	// NoData is a file that exists if the data partition could not be mounted.
	NoData string
	// Unblanked is a file that exists while the FAT partition's free blocks may hold secrets.
	Unblanked string
	// AsAgent runs work with the rights of the agent's user.
	AsAgent func(work func() error) error
	// Restart restarts a unit, whose conditions then decide whether it runs.
	Restart func(unit string) error
}

// ThisDevice is the running image.
func ThisDevice() (Device, error) {
	agent, err := user.Lookup("cellpost")
	if err != nil {
		return Device{}, err
	}
	uid, uidErr := strconv.Atoi(agent.Uid)
	gid, gidErr := strconv.Atoi(agent.Gid)
	return Device{
		Settings: config.DefaultPath, DataDir: "/var/lib/cellpost", Keys: "/data/keys", Runtime: "/run/cellpost-system",
		NoData: "/data/in-memory", Unblanked: "/data/fat-unblanked",
		AsAgent: asUser(uid, gid), Restart: restart,
	}, errors.Join(uidErr, gidErr)
}

// asUser changes the whole process, which must do nothing else meanwhile.
func asUser(uid, gid int) func(func() error) error {
	return func(work func() error) error {
		err := errors.Join(syscall.Setgroups(nil), syscall.Setegid(gid), syscall.Seteuid(uid))
		if err == nil {
			err = work()
		}
		return errors.Join(err, syscall.Seteuid(0), syscall.Setegid(0))
	}
}

func restart(unit string) error {
	// Not waited for: the unit is ordered after ours.
	if out, err := exec.Command("systemctl", "restart", "--no-block", unit).CombinedOutput(); err != nil {
		return fmt.Errorf("restart %s: %w: %s", unit, err, out)
	}
	return nil
}

// writeDurably replaces a file, whole or not at all.
func writeDurably(path string, content []byte, mode os.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
}

package scenario

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/testrig/harness"
)

// card is an ext4 file system on a loop device, standing in for the SD card.
type card struct{ image, dir string }

func canMount() bool {
	_, err := os.Stat("/dev/loop-control")
	return os.Getenv(ownMounts) != "" && onPath("mkfs.ext4") && err == nil
}

func newCard(t *testing.T, size string) *card {
	t.Helper()
	need(t, canMount(), "root, loop devices and mkfs.ext4")
	dir := t.TempDir()
	c := &card{image: filepath.Join(dir, "card.img"), dir: filepath.Join(dir, "card")}
	must(t, os.Mkdir(c.dir, 0o700))
	must(t, run("mkfs.ext4", "-q", "-b", "4096", "-m", "0", c.image, size))
	must(t, c.mount())
	t.Cleanup(func() { _ = unix.Unmount(c.dir, unix.MNT_DETACH) })
	return c
}

// mount keeps the journal from committing by itself, so that only a sync saves anything.
func (c *card) mount() error { return run("mount", "-o", "loop,commit=600", c.image, c.dir) }

// cutPower has the kernel stop all writing at once, without flushing data or
// journal. What was not synced is gone when the card is mounted again.
func (c *card) cutPower() error {
	const shutdown, withoutFlush = 0x8004587D, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	root, err := os.Open(c.dir)
	if err != nil {
		return err
	}
	err = unix.IoctlSetPointerInt(int(root.Fd()), shutdown, withoutFlush)
	root.Close()
	if err != nil {
		return err
	}
	// Another test's fork can hold the descriptor above for a moment.
	harness.Await(5*time.Second, func() bool { err = unix.Unmount(c.dir, 0); return err == nil })
	if err != nil {
		return err
	}
	return c.mount()
}

package system

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// BootDevice is the card's FAT partition.
const BootDevice = "/dev/cellpost/boot"

const bootFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC | unix.MS_NOATIME

// Partition is the mounted FAT partition.
type Partition struct {
	Dir string
	// MakeWritable is called before each change.
	MakeWritable func() error
}

// WithBootPartition mounts the partition for as long as use runs. It is
// read-only at first, since merely mounting FAT for writing changes it, and the
// Pi cannot start without it.
func WithBootPartition(use func(Partition) error) error {
	dir, err := os.MkdirTemp("", "boot")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	if err := unix.Mount(BootDevice, dir, "vfat", bootFlags|unix.MS_RDONLY, "umask=022"); err != nil {
		return fmt.Errorf("mount %s: %w", BootDevice, err)
	}
	err = use(Partition{Dir: dir, MakeWritable: func() error { return unix.Mount("", dir, "", bootFlags|unix.MS_REMOUNT, "") }})
	return errors.Join(err, unix.Unmount(dir, 0))
}

// shred removes a file and blanks its blocks. In that order, so that a power cut
// leaves no blank file to be taken for a new one.
func shred(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = os.Remove(path)
	}
	if err != nil {
		return err
	}
	unix.Sync()
	_, err = file.Write(make([]byte, info.Size()))
	return errors.Join(err, file.Sync())
}

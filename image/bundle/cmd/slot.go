package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// Where ext4 keeps these fields of its superblock.
const (
	blocksAt    = 1024 + 0x04
	blockSizeAt = 1024 + 0x18 // as a power of two, in KiB
	magicAt     = 1024 + 0x38
	ext4Magic   = 0xef53
)

// checkSlot catches the wrong file, which every gateway would download, write over
// its way back, and fail to boot. It cannot tell whether a release works.
func checkSlot(image *os.File) error {
	info, err := image.Stat()
	if err != nil {
		return err
	}
	head := make([]byte, 1<<20) // mke2fs puts the root directory well within this
	if _, err := image.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	order := binary.LittleEndian
	if order.Uint16(head[magicAt:]) != ext4Magic {
		return errors.New("it is not an ext4 file system")
	}
	if size := int64(order.Uint32(head[blocksAt:])) << 10 << order.Uint32(head[blockSizeAt:]); info.Size() < size {
		return fmt.Errorf("it breaks off after %d bytes of %d", info.Size(), size)
	}
	for _, name := range []string{"Image.gz", "initrd", "root.sqfs"} {
		if !bytes.Contains(head, []byte(name)) {
			return fmt.Errorf("it has no %s", name)
		}
	}
	return nil
}

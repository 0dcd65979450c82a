package system

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	sectorBytes = 512
	// mostFATBytes is above the size of the image's partition, and bounds the time.
	mostFATBytes = 64 << 20
	// The table has an entry for each cluster, after two that stand for none.
	entryBytes, firstCluster = 4, 2
	entryMask                = 0x0fffffff
)

var errNotOurFAT = errors.New("it is not a FAT32 file system of at most 64 MiB")

// BlankFreeSpace erases the copies that editors have left in the free blocks of
// the FAT partition, if Provision has taken files since that was last done. The
// partition must not be mounted.
//
// Filling it with a file would rewrite its tables, which a power cut can leave
// broken. This writes only to clusters that no file has, so it may stop anywhere.
func (d Device) BlankFreeSpace(device string) error {
	if !exists(d.Unblanked) {
		return nil
	}
	partition, err := os.OpenFile(device, os.O_RDWR|os.O_EXCL, 0) // refused while it is mounted
	if err != nil {
		return err
	}
	defer partition.Close()
	if err := errors.Join(blankFree(partition), partition.Sync()); err != nil {
		return fmt.Errorf("blank the free blocks of %s: %w", device, err)
	}
	return os.Remove(d.Unblanked)
}

type volume interface {
	io.ReaderAt
	io.WriterAt
}

// blankFree writes only where there is something to erase.
func blankFree(v volume) error {
	fat, err := readLayout(v)
	if err != nil {
		return err
	}
	tables := make([]byte, fat.dataAt-fat.tablesAt)
	if _, err := v.ReadAt(tables, fat.tablesAt); err != nil {
		return err
	}
	content, blank := make([]byte, fat.clusterBytes), make([]byte, fat.clusterBytes)
	for n := range fat.clusters {
		if !fat.free(tables, n) {
			continue
		}
		at := fat.dataAt + n*fat.clusterBytes
		if _, err = v.ReadAt(content, at); err == nil && !bytes.Equal(content, blank) {
			_, err = v.WriteAt(blank, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// layout is where a FAT32 file system has its tables and its clusters.
type layout struct {
	tablesAt, tableBytes           int64
	dataAt, clusterBytes, clusters int64
}

// readLayout names the boot sector's fields as Microsoft's specification does.
func readLayout(v io.ReaderAt) (layout, error) {
	var boot struct {
		_                    [11]byte
		BytsPerSec           uint16
		SecPerClus           uint8
		RsvdSecCnt           uint16
		NumFATs              uint8
		RootEntCnt, TotSec16 uint16
		_                    uint8
		FATSz16              uint16
		_                    [8]byte
		TotSec32, FATSz32    uint32
	}
	if err := binary.Read(io.NewSectionReader(v, 0, sectorBytes), binary.LittleEndian, &boot); err != nil {
		return layout{}, err
	}
	if boot.BytsPerSec != sectorBytes || boot.SecPerClus == 0 || boot.RsvdSecCnt == 0 || boot.NumFATs == 0 ||
		boot.RootEntCnt|boot.TotSec16|boot.FATSz16 != 0 || boot.TotSec32 > mostFATBytes/sectorBytes {
		return layout{}, errNotOurFAT
	}
	fat := layout{
		tablesAt: int64(boot.RsvdSecCnt) * sectorBytes, tableBytes: int64(boot.FATSz32) * sectorBytes,
		clusterBytes: int64(boot.SecPerClus) * sectorBytes,
	}
	fat.dataAt = fat.tablesAt + int64(boot.NumFATs)*fat.tableBytes
	fat.clusters = (int64(boot.TotSec32)*sectorBytes - fat.dataAt) / fat.clusterBytes
	if fat.clusters <= 0 || (firstCluster+fat.clusters)*entryBytes > fat.tableBytes {
		return layout{}, errNotOurFAT
	}
	return fat, nil
}

// free asks every copy of the table, since a card that was pulled out may have two that differ.
func (l layout) free(tables []byte, n int64) bool {
	for at := (firstCluster + n) * entryBytes; at < int64(len(tables)); at += l.tableBytes {
		if binary.LittleEndian.Uint32(tables[at:])&entryMask != 0 {
			return false
		}
	}
	return true
}

package store

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// advise gives the kernel a hint about Badger's mappings of the files whose path
// ends so. The hint must do no harm elsewhere, since a mapping can go meanwhile.
func advise(pathSuffix string, hint uintptr) {
	mappings, err := os.Open("/proc/self/maps")
	if err != nil {
		return
	}
	defer mappings.Close()
	for lines := bufio.NewScanner(mappings); lines.Scan(); {
		var from, to uintptr
		if !strings.HasSuffix(lines.Text(), pathSuffix) {
			continue
		}
		if _, err := fmt.Sscanf(lines.Text(), "%x-%x", &from, &to); err == nil {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, hint)
		}
	}
}

// shedTables gives the tables' pages back once too many are resident, as all are
// after Badger has written or read them. A large store may keep more, since each
// lookup needs the filters of its tables.
func shedTables(tableBytes int64) {
	mostMappedBytes := 32<<20 + min(int(tableBytes/8), 24<<20) // the program's own code included
	var size, resident, mapped int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident, &mapped); err == nil && mapped*os.Getpagesize() > mostMappedBytes {
		advise(".sst", unix.MADV_PAGEOUT)
	}
}

// rewriting runs work that goes through every table, keeping few of them resident. It
// must not take the store's lock, whose holder may be waiting for that work.
func rewriting(tableBytes int64, work func() error) error {
	ended := make(chan error)
	go func() { ended <- work() }()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case <-ticker.C:
			shedTables(tableBytes)
		}
	}
}

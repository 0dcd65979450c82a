package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

func (p page) describeMachine(dir string) error {
	var system unix.Utsname
	var usage unix.Sysinfo_t
	if err := cmp.Or(unix.Uname(&system), unix.Sysinfo(&usage)); err != nil {
		return err
	}
	sync, err := syncTime(dir)
	if err != nil {
		return err
	}
	// Boards name themselves in place of their processor.
	processor, _ := procField("/proc/cpuinfo", "model name")
	board, _ := procField("/proc/cpuinfo", "Model")
	const loadScale = 1 << 16

	fmt.Fprintln(p, "# cellpost benchmark")
	p.header("Machine", "")
	p.row("Processor", fmt.Sprintf("%s, %d cores, %s", cmp.Or(board, processor, "unknown"), runtime.NumCPU(), runtime.GOARCH))
	p.row("Memory", fmt.Sprintf("%.1f GB", float64(usage.Totalram)*float64(usage.Unit)/1e9))
	p.row("Software", fmt.Sprintf("Linux %s, %s", unix.ByteSliceToString(system.Release[:]), runtime.Version()))
	p.row("A page written and synced", showSeconds(sync))
	p.row("Load at the start", fmt.Sprintf("%.2f", float64(usage.Loads[0])/loadScale))
	return nil
}

func syncTime(dir string) (seconds float64, err error) {
	file, err := os.Create(filepath.Join(dir, "sync-probe"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	page, times := make([]byte, os.Getpagesize()), make([]float64, 40)
	for i := range times {
		began := time.Now()
		_, err := file.WriteAt(page, 0)
		if err := cmp.Or(err, unix.Fdatasync(int(file.Fd()))); err != nil {
			return 0, err
		}
		times[i] = time.Since(began).Seconds()
	}
	return spreadOf(times).typical, nil
}

func inMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && (fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC)
}

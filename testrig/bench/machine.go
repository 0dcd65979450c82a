package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func describeMachine(dir string) error {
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

	fmt.Println("# cellpost benchmark")
	header("Machine", "")
	row("Processor", fmt.Sprintf("%s, %d cores, %s", cmp.Or(board, processor, "unknown"), runtime.NumCPU(), runtime.GOARCH))
	row("Memory", showBytes(float64(usage.Totalram)*float64(usage.Unit)))
	row("Software", fmt.Sprintf("Linux %s, %s", unix.ByteSliceToString(system.Release[:]), runtime.Version()))
	row("A page written and synced", showTime(sync))
	row("Load at the start", fmt.Sprintf("%.2f", float64(usage.Loads[0])/loadScale))
	return nil
}

func syncTime(dir string) (time.Duration, error) {
	file, err := os.Create(filepath.Join(dir, "sync-probe"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	page, times := make([]byte, os.Getpagesize()), make([]time.Duration, 40)
	for i := range times {
		began := time.Now()
		_, err := file.WriteAt(page, 0)
		if err := cmp.Or(err, unix.Fdatasync(int(file.Fd()))); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	return midmean(times), nil
}

// procField reads one value from a file of "name: value" lines.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

// memoryOf reads a figure such as VmRSS, in bytes.
func memoryOf(pid int, name string) (float64, error) {
	value, err := procField(fmt.Sprintf("/proc/%d/status", pid), name)
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, err = fmt.Sscan(value, &kibibytes)
	return kibibytes * 1024, err
}

// cpuTimeOf reads the process's CPU clock, since the ticks in /proc are too
// coarse for one that idles.
func cpuTimeOf(pid int) (time.Duration, error) {
	const schedulerClock = 2 // as clock_getcpuclockid(3) composes the id
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	return time.Duration(used.Nano()), err
}

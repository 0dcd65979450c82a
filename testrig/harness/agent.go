// Package harness runs the real binary, and watches it from the broker's side,
// for the scenarios, the benchmark and the demo. It also holds what the tests
// of several packages share.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/protocol"
)

// DeviceID is the id of every gateway that the harness starts.
const DeviceID = "gw1"

// Build builds cellpost as it ships, to path. The working directory must be
// within the module.
func Build(path string, flags ...string) error {
	build := exec.Command("go", append(append([]string{"build", "-o", path}, flags...), "github.com/cellpost/cellpost/agent/cmd/cellpost")...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build cellpost: %w\n%s", err, output)
	}
	return nil
}

// Agent is a cellpost process that can be started again and again. Its methods
// must not be called concurrently.
type Agent struct {
	Binary  string
	Dir     string // for its settings and its log
	DataDir string
	Env     []string // beside ours

	process *exec.Cmd
	exited  chan struct{}
}

// NewAgent keeps its data in dir too, unless DataDir is changed before Configure.
func NewAgent(binary, dir string) *Agent {
	return &Agent{Binary: binary, Dir: dir, DataDir: filepath.Join(dir, "data")}
}

// ConfigPath is the file that Configure writes.
func (a *Agent) ConfigPath() string { return filepath.Join(a.Dir, "cellpost.toml") }

func (a *Agent) logPath() string { return filepath.Join(a.Dir, "agent.log") }

// Configure writes the settings. Each further line is one dotted key with its
// value, such as `outbox.max_per_day = 0`.
func (a *Agent) Configure(port, broker string, further ...string) error {
	text := fmt.Sprintf("device_id = %q\ndata_dir = %q\nmodem.port = %q\nmqtt.broker = %q\n", DeviceID, a.DataDir, port, broker)
	for _, line := range further {
		text += line + "\n"
	}
	return os.WriteFile(a.ConfigPath(), []byte(text), 0o600)
}

// Start starts `cellpost run`, which dies with this process.
func (a *Agent) Start() error {
	log, err := os.OpenFile(a.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := exec.Command(a.Binary, "run", "--config", a.ConfigPath()), make(chan struct{})
	process.Stdout, process.Stderr, process.Env = log, log, append(os.Environ(), a.Env...)
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := process.Start(); err != nil {
		return err
	}
	a.process, a.exited = process, exited
	go func() { _ = process.Wait(); close(exited) }() // Stop reports how it ended
	return nil
}

// PID is the running process's.
func (a *Agent) PID() int { return a.process.Process.Pid }

// Running reports whether the process that Start started still runs.
func (a *Agent) Running() bool {
	select {
	case <-a.exited:
		return false
	default:
		return a.process != nil
	}
}

// Kill is kill -9, and the wait for the end.
func (a *Agent) Kill() {
	if a.Running() {
		_ = a.process.Process.Kill() // it may just have ended
		<-a.exited
	}
}

// Stop sends SIGTERM, and fails unless the agent exits 0 within 30 s.
func (a *Agent) Stop() error {
	_ = a.process.Process.Signal(syscall.SIGTERM) // if it has ended, its state tells
	select {
	case <-a.exited:
	case <-time.After(30 * time.Second):
		a.Kill()
		return errors.New("the agent ignored SIGTERM")
	}
	if !a.process.ProcessState.Success() {
		return fmt.Errorf("the agent ended with %v", a.process.ProcessState)
	}
	return nil
}

// Control asks over the control socket.
func (a *Agent) Control() control.Client { return control.Client{DataDir: a.DataDir} }

// Status asks over the control socket.
func (a *Agent) Status() (protocol.Status, error) { return a.Control().Status() }

// Ready reports whether both the link and the modem are.
func Ready(status protocol.Status) bool {
	return status.Link == protocol.LinkReady && status.Modem.State == protocol.ModemReady
}

// Log returns all that every run has logged.
func (a *Agent) Log() string {
	text, _ := os.ReadFile(a.logPath()) // none yet is an empty log
	return string(text)
}

// Await polls until done, and reports whether that came within limit.
func Await(limit time.Duration, done func() bool) bool {
	pause := time.Millisecond
	for end := time.Now().Add(limit); !done(); pause = min(2*pause, limit/1000, 100*time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

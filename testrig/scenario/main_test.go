package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cellpost/cellpost/testrig/harness"
)

// ownMounts is set for a run in a mount namespace of its own, whose mounts end with it.
const ownMounts = "CELLPOST_OWN_MOUNTS"

var must, need, shipped, onEachBroker = harness.Must, harness.Need, harness.Shipped, harness.OnEachBroker

func TestMain(m *testing.M) {
	if os.Getenv(ownMounts) == "" {
		again := exec.Command("/proc/self/exe", os.Args[1:]...)
		again.Env, again.Stdout, again.Stderr = append(os.Environ(), ownMounts+"=1"), os.Stdout, os.Stderr
		again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if again.Start() == nil { // else this user may not, and the tests that mount are skipped
			_ = again.Wait()
			os.Exit(again.ProcessState.ExitCode())
		}
	}
	harness.RunTests(m)
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// edit is a change to one source file, given from the module's root.
type edit struct{ file, old, new string }

// variant builds the binary with edits, one to a file, so that no code for tests need ship.
func variant(t *testing.T, edits ...edit) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for i, e := range edits {
		original, err := filepath.Abs(filepath.Join("../..", e.file))
		must(t, err)
		source, err := os.ReadFile(original)
		must(t, err)
		if count := strings.Count(string(source), e.old); count != 1 {
			t.Fatalf("%s has %d places for the edit of %q", e.file, count, e.old)
		}
		replace[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		must(t, os.WriteFile(replace[original], []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "cellpost")
	plan, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	must(t, errors.Join(err, os.WriteFile(overlay, plan, 0o600)))
	must(t, harness.Build(binary, "-overlay", overlay))
	return binary
}

func run(program string, args ...string) error {
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

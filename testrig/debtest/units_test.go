package debtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/testrig/harness"
)

const top = "../.."

var must = harness.Must

// run runs a program from the top of the checkout, and returns what it says.
func run(t *testing.T, argv ...string) string {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = top
	said, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, said)
	}
	return strings.TrimSpace(string(said))
}

func needAnalyzer(t *testing.T) {
	_, missing := exec.LookPath("systemd-analyze")
	harness.Need(t, missing == nil, "systemd-analyze")
}

func TestTheAgentsExposureIsAtMostTwo(t *testing.T) {
	needAnalyzer(t)
	rating := run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", "systemd/cellpost.service")
	t.Log(rating[strings.LastIndexByte(rating, '\n')+1:])
}

func TestSystemdFindsNoFaultInTheUnits(t *testing.T) {
	needAnalyzer(t)
	paths, err := filepath.Glob(top + "/systemd/cellpost*.s[eo]*") // services and sockets
	must(t, err)
	dir, program := t.TempDir(), regexp.MustCompile(`(?m)^(Exec\w+=[-+!]*)/\S+`)
	argv := []string{"systemd-analyze", "verify", "--man=false", "--recursive-errors=no"}
	for _, path := range paths {
		unit, err := os.ReadFile(path)
		must(t, err)
		argv = append(argv, filepath.Join(dir, filepath.Base(path)))
		// The programs are not installed here.
		must(t, os.WriteFile(argv[len(argv)-1], program.ReplaceAll(unit, []byte("${1}/bin/true")), 0o644))
	}
	if said := run(t, argv...); strings.Contains(said, "cellpost") {
		t.Error(said)
	}
}

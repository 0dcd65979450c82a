package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/testrig/harness"
)

const (
	docs  = "../../docs"
	phone = "+15550100123"
	// patience is far more than anything takes; it only keeps a failure from hanging.
	patience = 3 * time.Minute
)

var must = harness.Must

func TestMain(m *testing.M) { harness.RunTests(m) }

// need skips a test unless a command succeeds here, or every test must run.
func need(t *testing.T, what, probe string) {
	t.Helper()
	harness.Need(t, exec.Command("sh", "-c", probe).Run() == nil, what)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

// block returns the one fenced block of a page in docs that holds a phrase.
func block(t *testing.T, page, phrase string) string {
	t.Helper()
	var found []string
	for i, part := range strings.Split(read(t, docs, page), "```") {
		if _, code, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(code, phrase) {
			found = append(found, code)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%s has %d blocks with %q", page, len(found), phrase)
	}
	return found[0]
}

// swap replaces something that must be there, so that no test runs against an
// address on the page in place of its own.
func swap(t *testing.T, text, old, replacement string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("no %q in:\n%s", old, text)
	}
	return strings.ReplaceAll(text, old, replacement)
}

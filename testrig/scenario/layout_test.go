package scenario

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestEachLibraryStaysInItsPackage(t *testing.T) {
	t.Parallel()
	const module = "github.com/cellpost/cellpost/"
	allowed := map[string][]string{
		"github.com/dgraph-io/": {"agent/store"},
		"github.com/eclipse/":   {"agent/link", "agent/backend"},
		"periph.io/":            {"hal"},
		"go.bug.st/":            {"hal"},
		module + "testrig":      nil,
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"agent/...", module+"hal", module+"board").Output()
	must(t, err)
	for line := range strings.Lines(string(listing)) {
		names := strings.Fields(line)
		importer := strings.TrimPrefix(names[0], module)
		for library, importers := range allowed {
			if slices.ContainsFunc(names[1:], func(name string) bool { return strings.HasPrefix(name, library) }) && !slices.Contains(importers, importer) {
				t.Errorf("%s imports %s", importer, library)
			}
		}
	}
}

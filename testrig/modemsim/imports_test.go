package modemsim_test

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
)

// Code shared with the driver would make the same mistake on both sides of a
// test. Importing nothing else from the module rules out indirect sharing too.
func TestImportsNothingFromTheGateway(t *testing.T) {
	const module = `"github.com/cellpost/cellpost/`
	files, err := filepath.Glob("*.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no source files (%v)", err)
	}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			if path := spec.Path.Value; strings.HasPrefix(path, module) && path != module+`testrig/modemsim"` {
				t.Errorf("%s imports %s", name, path)
			}
		}
	}
}

package fleet

import (
	"testing"

	"github.com/cellpost/cellpost/testrig/harness"
)

var must = harness.Must

func TestMain(m *testing.M) {
	RunChildIfAsked()
	harness.RunTests(m)
}

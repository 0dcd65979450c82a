package eventlog

import (
	"flag"
	"os"
	"testing"
)

// TestMain fixes the seed so that runs repeat. -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "7600"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

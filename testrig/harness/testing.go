package harness

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cellpost/cellpost/testrig/broker"
)

// Must ends a test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Need skips a test that this machine cannot run, or fails it if CELLPOST_NO_SKIP is set.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	if !have && os.Getenv("CELLPOST_NO_SKIP") != "" {
		t.Fatal("needs " + what)
	} else if !have {
		t.Skip("needs " + what)
	}
}

// Eventually ends a test unless something comes to hold within a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !Await(time.Minute, holds) {
		t.Fatal("gave up waiting until", what)
	}
}

var (
	shippedPath  string
	buildShipped = sync.OnceValue(func() error { return Build(shippedPath) })
)

// RunTests is m.Run for a package whose tests use Shipped.
func RunTests(m *testing.M) {
	dir, err := os.MkdirTemp("", "cellpost-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	shippedPath = filepath.Join(dir, "cellpost")
	m.Run()
}

// Shipped is the binary as users get it. The first test that asks builds it.
func Shipped(t testing.TB) string {
	t.Helper()
	if shippedPath == "" {
		t.Fatal("TestMain must call harness.RunTests")
	}
	Must(t, buildShipped())
	return shippedPath
}

// StartBroker runs a broker until the test ends, in a Dir of its own.
func StartBroker(t testing.TB, options broker.Options) *broker.Broker {
	t.Helper()
	Need(t, !options.Mosquitto || broker.HaveMosquitto(), "mosquitto")
	options.Dir = t.TempDir()
	b, err := broker.Start(options)
	Must(t, err)
	t.Cleanup(b.Stop)
	return b
}

// OnEachBroker runs a test for the embedded broker and for Mosquitto, all in parallel.
func OnEachBroker(t *testing.T, test func(*testing.T, broker.Options)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { t.Parallel(); test(t, broker.Options{}) })
	t.Run("mosquitto", func(t *testing.T) {
		Need(t, broker.HaveMosquitto(), "mosquitto")
		t.Parallel()
		test(t, broker.Options{Mosquitto: true})
	})
}

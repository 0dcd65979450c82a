// Package scenario tests the built binary through real parts: a pty, a broker,
// Badger on disk, and agent/backend at the far end.
//
// Its oracle knows only what the simulated network and the backend's handler
// saw. Power cuts and full disks use file systems of the test's own, which
// need root; without it they are skipped, and chaos uses kill -9 alone.
package scenario

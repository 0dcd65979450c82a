// Package virtualtime holds the scenarios that depend on how long things take.
// Each runs the whole gateway with its default timings, Badger on disk, paho,
// and the real power-key code, in a testing/synctest bubble where a day passes
// in seconds. The modem is the simulator on an in-memory port, and the broker
// is scripted, since a real one needs sockets.
package virtualtime

package virtualtime

import (
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

var withData = setup{settings: []string{hat, `cellular.apn = "internet"`, `cellular.username = "me"`, `cellular.password = "s3cret"`}}

func brokerDown(w *world, down bool) { w.broker.set(func(s *script) { s.down = down }) }

func TestDataComesUpAndReturnsAfterEveryRestart(t *testing.T) {
	play(t, withData, func(w *world) {
		w.until(30*time.Second, "data", w.online)
		equal(w, "data", w.modem.Data(), modemsim.Data{PID: "9011", APN: "internet", User: "me", Password: "s3cret", Active: true, Flowing: true})
		w.carry(1000)
		w.pass(2 * time.Minute)
		w.modem.Restart()
		w.pass(time.Second)
		w.until(30*time.Second, "data after a restart", w.online)
		w.pass(time.Second)
		w.carry(4000)
		w.modem.DropData()
		w.until(11*time.Second, "data after the network dropped it", w.online)
		w.restart()
		w.traffic()(time.Second)
		equal(w, "status", *w.status().Cellular, protocol.CellularStatus{State: protocol.DataUp, Interface: "usb0", BytesReceived: 5000, BytesSent: 2500})
		equal(w, "boots: one to switch to RNDIS, and the fault", w.modem.Counts().Boots, 2)
		checks := w.checks
		w.pass(time.Hour)
		equal(w, "checks while the broker is up", w.checks, checks)
		equal(w, "the password is logged", strings.Contains(w.logged(), "s3cret"), false)
	})
}

func TestDeadDataIsRecovered(t *testing.T) {
	for steps, cure := range map[string]modemsim.Cure{
		"redial:recovered": modemsim.CureRedial,
		"redial:failed radio_cycle:failed soft_reset:recovered": modemsim.CureSoftReset,
	} {
		t.Run(steps, func(t *testing.T) {
			play(t, withData, func(w *world) {
				w.pass(5 * time.Minute)
				w.modem.KillData(cure)
				brokerDown(w, true)
				w.until(8*time.Minute, "data", w.online)
				brokerDown(w, false)
				w.pass(61 * time.Second)
				w.traffic()(time.Second)
				equal(w, "steps", w.steps(), steps)
			})
		})
	}
}

func TestABrokerThatIsDownNeverDisturbsTheModem(t *testing.T) {
	for name, filtered := range map[string]bool{"the check server answers": false, "it never has": true} {
		t.Run(name, func(t *testing.T) {
			s := withData
			s.before = func(w *world) { w.serverFiltered = filtered }
			play(t, s, func(w *world) {
				w.pass(5 * time.Minute)
				brokerDown(w, true)
				w.pass(3 * time.Hour)
				brokerDown(w, false)
				w.pass(61 * time.Second)
				w.traffic()(time.Second)
				undisturbed(w)
			})
		})
	}
}

func TestRoamingIsHonoured(t *testing.T) {
	play(t, withData, func(w *world) {
		w.until(30*time.Second, "data", w.online)
		w.modem.SetRegistration(5)
		w.pass(time.Second)
		w.modem.Restart()
		w.traffic()(time.Minute)
		equal(w, "data while roaming", w.linkUp || w.modem.Data().Active, false)
		equal(w, "state", w.status().Cellular.State, protocol.DataRoamingOff)
		w.configure(append(withData.settings, "cellular.roaming = true")...)
		w.restart()
		equal(w, "data while roaming is allowed", w.online(), true)
	})
}

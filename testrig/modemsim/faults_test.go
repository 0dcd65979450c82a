package modemsim_test

import (
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"periph.io/x/conn/v3/gpio"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

func (r *rig) drive(pin gpio.PinOut, level gpio.Level) {
	r.t.Helper()
	if err := pin.Out(level); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) press(hold time.Duration) {
	r.t.Helper()
	r.drive(r.PowerKey(), gpio.High)
	time.Sleep(hold)
	r.drive(r.PowerKey(), gpio.Low)
}

func (r *rig) expectNoPort() {
	r.t.Helper()
	if _, err := r.dial(); !errors.Is(err, fs.ErrNotExist) {
		r.t.Fatalf("opening the port gave %v, want it to be gone", err)
	}
}

func TestBootSequence(t *testing.T) {
	options := modemsim.Options{Booting: true, BootTime: 12 * time.Second, SIMLoadTime: 4 * time.Second, RegisterTime: 5 * time.Second}
	inBubble(t, options, func(r *rig) {
		start := time.Now()
		r.Deliver(helloDeliver)
		r.expectNoPort()
		r.takes(9*time.Second, func() { <-r.PortChanged() })
		r.open()
		r.takes(3*time.Second, func() { r.ask("AT", line("RDY")) })
		r.echoOff()
		r.ask("AT+CPIN?", line("+CME ERROR: 14"))
		r.ask("AT+CPMS?", line("+CMS ERROR: 314"))
		r.takes(4*time.Second, func() { r.expect(simUp) })
		r.query("AT+CREG?", "+CREG: 0,2")
		r.query("AT+CCLK?", `+CCLK: "80/01/06,00:00:00+00"`)
		r.expect(line(`+CMTI: "SM",0`))
		same(r.t, "ready after", r.ReadyAt().Sub(start), 21*time.Second)
	})
}

func TestEachHangNeedsItsOwnStepOfTheLadder(t *testing.T) {
	ladder := []struct {
		cure  modemsim.Cure
		apply func(*rig)
	}{
		{modemsim.CureEscape, func(r *rig) { r.write("\x1b") }},
		{modemsim.CureReopen, (*rig).open},
		{modemsim.CureSoftReset, func(r *rig) { r.write("AT+CRESET\r") }},
		{modemsim.CureUSBReset, (*rig).ResetUSB},
		{modemsim.CurePower, (*rig).CutPower},
	}
	for _, needed := range ladder {
		inBubble(t, modemsim.Options{}, func(r *rig) {
			r.Hang(needed.cure)
			r.Deliver(helloDeliver)
			for _, step := range ladder {
				r.write("AT\r")
				r.expectSilence()
				same(r.t, "held while hung", r.Held(), 1)
				step.apply(r)
				synctest.Wait()
				if step.cure == needed.cure {
					break
				}
				if step.cure == modemsim.CureUSBReset {
					r.open()
				}
			}
			same(r.t, "stored once cured", r.Stored(), 1)
		})
	}
}

func TestFailCommands(t *testing.T) {
	inBubble(t, modemsim.Options{UART: true}, func(r *rig) {
		r.FailCommands(modemsim.CureSoftReset)
		r.ask("AT", ok)
		r.ask("AT+CSQ", refused)
		r.ask("AT+CRESET", ok+booted)
		r.echoOff()
		r.FailCommands(modemsim.CurePower)
		r.ask("AT+CRESET", refused)
		same(r.t, "counts", r.Counts(), modemsim.Counts{Boots: 1, SoftResets: 1})
	})
}

func TestSettingsAreForgottenButMessagesKept(t *testing.T) {
	onBothPorts(t, modemsim.Options{UART: true}, func(r *rig) {
		for output, forget := range map[string]func(){"": r.ForgetSettings, booted: r.Restart} {
			r.query(`AT+CNMP=38;+CPMS="ME","ME","ME"`, "+CPMS: 0,23,0,23,0,23")
			r.Plant("ME", helloDeliver)
			forget()
			r.expect(output)
			r.echoOff()
			r.query("AT+CNMP?", "+CNMP: 38")
			r.query(`AT+CPMS="ME";+CMGD=0`, "+CPMS: 1,23,0,30,0,30")
		}
	})
}

func TestLostRegistrationNeedsItsCure(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.LoseRegistration(3, modemsim.CureRadioCycle)
		r.ResetUSB()
		r.open()
		r.query("AT+CREG?", "+CREG: 0,3")
		r.query("AT+CPSI?", "+CPSI: NO SERVICE,Online")
		r.ask("AT+CFUN=0;+CFUN=1", ok+simUp)
		r.query("AT+CREG?", "+CREG: 0,1")

		r.LoseRegistration(2, modemsim.CureSoftReset)
		r.ask("AT+CFUN=0;+CFUN=1", ok+simUp)
		r.query("AT+CREG?", "+CREG: 0,2")
		same(r.t, "counts", r.Counts(), modemsim.Counts{RadioCycles: 2, USBResets: 1})
	})
}

func TestPINTriesSurviveRestarts(t *testing.T) {
	inBubble(t, modemsim.Options{UART: true, PIN: "1234"}, func(r *rig) {
		wrong := line("+CME ERROR: 16")
		r.ask("AT+CMGL=4", line("+CMS ERROR: 311"))
		r.ask(`AT+CPIN="1234"`, ok+simUp)
		r.ask("AT+CFUN=0;+CFUN=1", ok+line("+CPIN: SIM PIN"))
		r.ask(`AT+CPIN="0000"`, wrong)
		r.Restart()
		r.expect(line("RDY") + line("+CPIN: SIM PIN"))
		r.echoOff()
		r.query("AT+SPIC", "+SPIC: 2,10,3,10")
		r.ask("AT+CPIN=0000\rAT+CPIN=0000", wrong+wrong)
		r.query("AT+CPIN?", "+CPIN: SIM PUK")
		same(r.t, "attempts", r.Counts().PINAttempts, 4)
		r.ask(`AT+CPIN="1234"`, line("+CME ERROR: 12"))
		r.ask(`AT+CPIN="`+modemsim.PUK+`","4321"`, ok+simUp)
	})
}

func TestInsertedSIMIsSeenOnlyAfterARadioCycle(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.Plant("SM", helloDeliver)
		for _, c := range []struct {
			insert, iccid string
			stored        int
		}{{"", "89001010000000000017", 1}, {"89001010000000000025", "89001010000000000025", 0}} {
			r.RemoveSIM()
			r.InsertSIM(c.insert)
			r.ask("AT+CPIN?", line("+CME ERROR: 10"))
			r.ask("AT+CFUN=0;+CFUN=1", ok+simUp)
			r.query("AT+CICCID", "+ICCID: "+c.iccid)
			same(r.t, "stored", r.Stored(), c.stored)
		}
	})
}

func TestPowerKeyToggles(t *testing.T) {
	inBubble(t, modemsim.Options{Off: true, UART: true}, func(r *rig) {
		r.press(499 * time.Millisecond)
		r.expectSilence()
		r.press(500 * time.Millisecond)
		r.expect(booted)
		r.press(2499 * time.Millisecond)
		time.Sleep(time.Minute)
		r.echoOff()

		r.press(2500 * time.Millisecond)
		time.Sleep(14 * time.Second)
		r.ask("AT", ok)
		time.Sleep(2 * time.Second)
		r.write("AT\r")
		r.press(time.Second)
		time.Sleep(time.Minute)
		r.expectSilence()

		r.press(3 * time.Second)
		r.expect(booted)
		time.Sleep(time.Minute)
		r.echoOff()
		same(r.t, "counts", r.Counts(), modemsim.Counts{Boots: 2, KeyPresses: 6})
	})
}

func TestPowerKeyCuresAHardHang(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.Hang(modemsim.CurePower)
		r.press(2500 * time.Millisecond)
		r.takes(28*time.Second, func() { <-r.PortChanged() })
		r.expectNoPort()
		r.press(time.Second)
		r.open()
		r.echoOff()
	})
}

func TestInertKeyAndFlightPin(t *testing.T) {
	inBubble(t, modemsim.Options{KeyInert: true}, func(r *rig) {
		r.press(time.Minute)
		r.drive(r.FlightPin(), gpio.High)
		r.ask("AT+CFUN?;+CREG?", line("+CFUN: 4")+line("+CREG: 0,0")+ok)
		r.drive(r.FlightPin(), gpio.Low)
		r.ask("AT+CFUN?;+CREG?", line("+CFUN: 1")+line("+CREG: 0,1")+ok)
	})
}

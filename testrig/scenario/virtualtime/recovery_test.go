package virtualtime

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

func TestEachFaultEndsWithMessagesFlowing(t *testing.T) {
	hang := func(cure modemsim.Cure) func(*world) { return func(w *world) { w.modem.Hang(cure) } }
	const upToUSB = "reopen:failed soft_reset:failed usb_reset:"
	for name, c := range map[string]struct {
		uart  bool
		fault func(*world)
		steps string
	}{
		"a stuck prompt":               {false, hang(modemsim.CureEscape), "reopen:recovered"},
		"silence until a reopen":       {false, hang(modemsim.CureReopen), "reopen:recovered"},
		"silence until a soft reset":   {false, hang(modemsim.CureSoftReset), "reopen:failed soft_reset:recovered"},
		"the same on a UART":           {true, hang(modemsim.CureSoftReset), "reopen:failed soft_reset:recovered"},
		"silence until a USB reset":    {false, hang(modemsim.CureUSBReset), upToUSB + "recovered"},
		"a hard hang":                  {false, hang(modemsim.CurePower), upToUSB + "failed power_cycle:recovered"},
		"a hard hang on a UART":        {true, hang(modemsim.CurePower), "reopen:failed soft_reset:failed power_cycle:recovered"},
		"errors to all but AT":         {false, func(w *world) { w.modem.FailCommands(modemsim.CureSoftReset) }, "reopen:failed soft_reset:recovered"},
		"errors to the reset too":      {false, func(w *world) { w.modem.FailCommands(modemsim.CurePower) }, upToUSB + "failed power_cycle:recovered"},
		"a restart":                    {false, func(w *world) { w.modem.Restart() }, ""},
		"a restart on a UART":          {true, func(w *world) { w.modem.Restart() }, "reopen:recovered"},
		"settings forgotten unseen":    {true, func(w *world) { w.modem.ForgetSettings() }, ""},
		"unplugged for ten seconds":    {false, func(w *world) { w.modem.Unplug(); w.pass(10 * time.Second); w.modem.Plug() }, ""},
		"registration lost":            {false, func(w *world) { w.modem.LoseRegistration(2, modemsim.CureRadioCycle) }, "radio_cycle:recovered"},
		"registration denied":          {false, func(w *world) { w.modem.LoseRegistration(3, modemsim.CurePower) }, "radio_cycle:failed soft_reset:failed power_cycle:recovered"},
		"a SIM removed and put back":   {false, func(w *world) { w.modem.RemoveSIM(); w.pass(12 * time.Second); w.modem.InsertSIM("") }, "radio_cycle:recovered"},
		"the service centre goes away": {false, func(w *world) { w.modem.SetSMSC("") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{modem: modemsim.Options{UART: c.uart}, settings: []string{hat}}, func(w *world) {
				w.traffic()(time.Second)
				c.fault(w)
				w.pass(15 * time.Second)
				w.traffic()(15 * time.Minute)
				equal(w, "steps", w.steps(), c.steps)
				equal(w, "problems", w.problems(), "")
			})
		})
	}
}

// The hang begins at each phase of the probe and of the once-a-minute sweep.
func TestThePowerCycleStartsWithin45Seconds(t *testing.T) {
	for _, uart := range []bool{false, true} {
		for _, after := range []time.Duration{0, 4 * time.Second, 9010 * time.Millisecond, 49010 * time.Millisecond, 58 * time.Second} {
			t.Run(fmt.Sprint("uart=", uart, " after=", after), func(t *testing.T) {
				play(t, setup{modem: modemsim.Options{UART: uart}, settings: []string{hat}}, func(w *world) {
					w.pass(after)
					w.modem.Hang(modemsim.CurePower)
					hung := time.Now()
					w.until(3*time.Minute, "recovery", func() bool { return strings.HasSuffix(w.steps(), "power_cycle:recovered") })
					if took := w.presses[0].Sub(hung); took > 45*time.Second {
						t.Errorf("the key was pressed after %v", took)
					} else {
						t.Logf("the key was pressed after %v", took)
					}
				})
			})
		}
	}
}

func undisturbed(w *world) {
	w.Helper()
	counts := w.modem.Counts()
	counts.Boots = 0
	equal(w, "disturbances", counts, modemsim.Counts{})
	equal(w, "steps", w.steps(), "")
}

func TestASlowModemIsNotDisturbed(t *testing.T) {
	for _, uart := range []bool{false, true} {
		slow := modemsim.Options{UART: uart, BootTime: 30 * time.Second}
		t.Run(fmt.Sprint("booting with the agent, uart=", uart), func(t *testing.T) {
			booting := slow
			booting.Booting = true
			play(t, setup{modem: booting, settings: []string{hat}}, func(w *world) {
				w.traffic()(36 * time.Second)
				undisturbed(w)
			})
		})
		t.Run(fmt.Sprint("restarting by itself, uart=", uart), func(t *testing.T) {
			play(t, setup{modem: slow, settings: []string{hat}}, func(w *world) {
				w.modem.Restart()
				w.traffic()(36 * time.Second)
				counts := w.modem.Counts()
				equal(w, "boots and presses", [2]int{counts.Boots, counts.KeyPresses}, [2]int{1, 0})
			})
		})
		t.Run(fmt.Sprint("booting after a soft reset, uart=", uart), func(t *testing.T) {
			play(t, setup{modem: slow, settings: []string{hat}}, func(w *world) {
				w.modem.Hang(modemsim.CureSoftReset)
				w.traffic()(time.Minute)
				equal(w, "counts", w.modem.Counts(), modemsim.Counts{Boots: 1, SoftResets: 1})
			})
		})
	}
	t.Run("120 s to answer a send", func(t *testing.T) {
		play(t, setup{modem: modemsim.Options{SendDelay: 120 * time.Second}, settings: []string{hat}}, func(w *world) {
			w.traffic()(125 * time.Second)
			undisturbed(w)
		})
	})
	t.Run("the agent restarts during that send", func(t *testing.T) {
		play(t, setup{modem: modemsim.Options{SendDelay: 120 * time.Second}, settings: []string{hat}}, func(w *world) {
			w.send("slow", phone)
			w.restart()
			w.pass(3 * time.Minute)
			undisturbed(w)
			equal(w, "submitted", words(w.submitted()), "slow")
		})
	})
	t.Run("the agent starts and stops", func(t *testing.T) {
		play(t, setup{settings: []string{hat}}, func(w *world) {
			w.restart()
			w.restart()
			w.traffic()(time.Second)
			undisturbed(w)
		})
	})
}

func TestAModemThatIsOffAtBootIsPoweredOn(t *testing.T) {
	for _, uart := range []bool{false, true} {
		t.Run(fmt.Sprint("uart=", uart), func(t *testing.T) {
			play(t, setup{modem: modemsim.Options{Off: true, UART: uart}, settings: []string{hat}}, func(w *world) {
				w.traffic()(70 * time.Second)
				equal(w, "counts", w.modem.Counts(), modemsim.Counts{Boots: 1, KeyPresses: 1})
			})
		})
	}
}

func TestAnInertPowerKeyIsNamedAndRoundsDoNotFlood(t *testing.T) {
	for _, uart := range []bool{false, true} {
		t.Run(fmt.Sprint("uart=", uart), func(t *testing.T) {
			play(t, setup{modem: modemsim.Options{KeyInert: true, UART: uart}, settings: []string{hat}}, func(w *world) {
				w.modem.Hang(modemsim.CurePower)
				w.until(3*time.Minute, "the problem", func() bool { return w.problems() == "modem_unresponsive power_key_inert" })
				if remedy := w.status().Problems[1].Remedy; !strings.Contains(remedy, "PWR-D6") {
					t.Errorf("the remedy names no jumper: %s", remedy)
				}
				w.pass(5 * time.Hour)
				rounds := map[int]bool{}
				for _, step := range payloads[protocol.ModemRecovery](w) {
					rounds[step.Round] = true
				}
				equal(w, "rounds reported", fmt.Sprint(rounds), "map[1:true 2:true 3:true 4:true 8:true]")
				if lines := strings.Count(w.logged(), "\n"); lines > 80 || w.modem.Counts().KeyPresses < 20 {
					t.Errorf("%d lines logged for %d presses", lines, w.modem.Counts().KeyPresses)
				}
				w.modem.CutPower()
				w.traffic()(3 * time.Minute)
			})
		})
	}
}

func TestABoardWithoutPowerControlSaysSo(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.Hang(modemsim.CurePower)
		arrives := w.traffic()
		w.until(time.Minute, "the problem", func() bool { return w.problems() == "modem_unresponsive no_power_control" })
		w.modem.CutPower()
		arrives(time.Minute)
		equal(w, "problems", w.problems(), "")
	})
}

func TestAModemThatAnswersProbesButSendsNothingIsReset(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.Intercept(func(step modemsim.Step) modemsim.Verdict {
			if strings.HasPrefix(step.Command, "AT+CMGS") && w.modem.Counts().SoftResets == 0 {
				return modemsim.Verdict{Answer: "ERROR"}
			}
			return modemsim.Verdict{}
		})
		w.traffic()(5 * time.Minute)
	})
}

func TestAPortThatAnotherProgramHoldsIsNamed(t *testing.T) {
	play(t, setup{settings: []string{hat}, before: func(w *world) { w.portHeld.Store(true) }}, func(w *world) {
		arrives := w.traffic()
		w.pass(10 * time.Minute)
		if problem := w.status().Problems[0]; problem.Code != "modem_port_busy" || !strings.Contains(problem.Message, "ModemManager") {
			t.Errorf("the problem is %+v", problem)
		}
		w.portHeld.Store(false)
		arrives(2 * time.Second)
		undisturbed(w)
	})
}

func TestFullMemoriesAreEmptiedInOrder(t *testing.T) {
	var want []string
	fill := func(w *world) {
		for i := range 70 {
			want = append(want, fmt.Sprint(i))
			w.modem.Receive(phone, want[i]) // into the SIM, which is the factory's choice
			time.Sleep(time.Second)
		}
	}
	play(t, setup{modem: modemsim.Options{NoChaining: true}, before: fill}, func(w *world) {
		w.pass(time.Second)
		equal(w, "received", words(w.bodies()), words(want))
		w.traffic()(time.Second)
	})
}

func TestASIMWithoutAServiceCentre(t *testing.T) {
	play(t, setup{modem: modemsim.Options{NoSMSC: true}}, func(w *world) {
		arrives := w.traffic()
		w.pass(time.Hour)
		equal(w, "problems", w.problems(), "smsc_missing")
		equal(w, "received meanwhile", len(w.bodies()), 1)
		w.configure(`modem.smsc = "+1 555 019 9999"`)
		w.restart()
		arrives(time.Second)
	})
}

func TestNoSIMIsTerminalOnlyAfterAReset(t *testing.T) {
	play(t, setup{}, func(w *world) {
		w.modem.RemoveSIM()
		w.send("orphan", phone)
		w.until(3*time.Minute, "a final state", func() bool { return w.last("orphan").Final })
		w.wantStates("orphan", "QUEUED FAILED_TERMINAL:no_sim")
		equal(w, "steps", w.steps(), "radio_cycle:failed soft_reset:failed")
		w.pass(time.Hour)
		equal(w, "problems", w.problems(), "sim_missing")
		w.until(6*time.Minute, "a reset", func() bool { return w.modem.Counts().Boots > 0 && !w.modem.PortPresent() })
		w.pass(40 * time.Second)
		w.modem.InsertSIM("")
		w.traffic()(5 * time.Minute)
	})
}

func TestRestartModem(t *testing.T) {
	play(t, setup{settings: []string{hat}}, func(w *world) {
		w.command(`{"id":"soft","type":"restart_modem"}`)
		w.command(`{"id":"soft","type":"restart_modem","payload":{}}`)
		w.command(`{"id":"hard","type":"restart_modem","payload":{"step":"power_cycle"}}`)
		w.pass(2 * time.Minute)
		equal(w, "answers", words(append(w.answers("soft"), w.answers("hard")...)),
			`{"commandId":"soft","duplicate":true,"final":false} {"commandId":"soft"} {"commandId":"hard"}`)
		equal(w, "counts", w.modem.Counts(), modemsim.Counts{Boots: 2, SoftResets: 1, KeyPresses: 2})

		w.command(`{"id":"cut","type":"restart_modem"}`)
		w.restart()
		w.wantAnswer("cut", `"interrupted"`)
		w.command(`{"id":"cut","type":"restart_modem"}`)
		w.traffic()(time.Minute)
		equal(w, "resets", w.modem.Counts().SoftResets, 2)
	})
}

func refuse(w *world, prefixes ...string) {
	w.modem.Intercept(func(step modemsim.Step) modemsim.Verdict {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(step.Command, prefix) }) {
			return modemsim.Verdict{Answer: "ERROR"}
		}
		return modemsim.Verdict{}
	})
}

func TestFirmwareThatRefusesTheFirstChoicesStillCarriesMessages(t *testing.T) {
	play(t, setup{before: func(w *world) { refuse(w, "AT+CNMI=1", `AT+CPMS="ME"`, `AT+CPMS="SM","ME"`) }}, func(w *world) {
		w.traffic()(time.Second)
		equal(w, "problems", w.problems(), "")
	})
}

func TestOnlyWorkThatSucceedsShowsACure(t *testing.T) {
	play(t, setup{}, func(w *world) {
		refuse(w, "AT+CMGD")
		w.modem.Receive(phone, "stuck")
		w.pass(20 * time.Minute)
		w.send("meanwhile", phone)
		w.until(time.Minute, "a send", func() bool { return w.last("meanwhile").Final })
		if problem := w.status().Problems[0]; strings.Contains(w.steps(), "recovered") || !strings.Contains(problem.Message, "AT+CMGD") {
			t.Errorf("steps %s, problem %+v", w.steps(), problem)
		}
		refuse(w)
		w.traffic()(time.Minute)
		equal(w, "received and problems", fmt.Sprint(w.bodies(), w.problems()), "[stuck traffic-1]")
	})
}

func TestARebootLoopIsNamed(t *testing.T) {
	for _, uart := range []bool{false, true} {
		t.Run(fmt.Sprint("uart=", uart), func(t *testing.T) {
			play(t, setup{modem: modemsim.Options{UART: uart}}, func(w *world) {
				for _, want := range []string{"", "", "modem_restarting"} {
					w.modem.Restart()
					w.pass(17 * time.Second)
					equal(w, "problems while it starts", w.problems(), strings.TrimSpace(want+" modem_starting"))
					w.pass(13 * time.Second)
					equal(w, "problems", w.problems(), want)
				}
				w.traffic()(time.Second)
				w.pass(10 * time.Minute)
				equal(w, "problems later", w.problems(), "")
			})
		})
	}
}

func TestAModemThatAnswersSlowlyComesBackAfterARestart(t *testing.T) {
	play(t, setup{settings: []string{hat}}, func(w *world) {
		w.modem.Intercept(func(step modemsim.Step) (verdict modemsim.Verdict) {
			if step.Done {
				verdict.Delay = 3 * time.Second
			}
			return verdict
		})
		w.modem.Restart()
		w.traffic()(5 * time.Minute)
		undisturbed(w)
	})
}

func TestAPowerCommandThatDoesNotWorkIsNamed(t *testing.T) {
	for program, cause := range map[string]string{"true": "did not restart", "false": "exit status 1"} {
		t.Run(program, func(t *testing.T) {
			play(t, setup{settings: []string{fmt.Sprintf("board.power_cycle_command = [%q]", program)}}, func(w *world) {
				w.command(`{"id":"cycle","type":"restart_modem","payload":{"step":"power_cycle"}}`)
				w.pass(2 * time.Minute)
				w.wantAnswer("cycle", "modem_unavailable")
				if problem := w.status().Problems[0]; problem.Code != "power_cycle_failed" || !strings.Contains(problem.Message, cause) {
					t.Errorf("the problem is %+v", problem)
				}
			})
		})
	}
}

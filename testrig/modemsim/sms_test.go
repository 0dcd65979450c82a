package modemsim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

func TestMessagesAreStoredListedAndDeleted(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.Receive(phone, "hello")
		r.Deliver("FFnot hex")
		r.expect(line(`+CMTI: "SM",0`) + line(`+CMTI: "SM",1`))
		r.query("AT+CMGR=0", `+CMGR: 0,"",24`, helloDeliver)
		r.InterleaveInListing(line("RING"))
		r.query("AT+CMGL=4", `+CMGL: 0,1,"",24`, line("RING")+helloDeliver, `+CMGL: 1,0,"",0`, "FFnot hex")
		r.ask("AT+CMGL=0", ok)
		r.ask("AT+CMGD=0;+CMGD=0", ok)
		r.ask("AT+CMGD=30", line("+CMS ERROR: 321"))
		r.Deliver(helloDeliver)
		r.expect(line(`+CMTI: "SM",0`))
		r.ask("AT+CMGD=,1", ok)
		r.query("AT+CMGL=4", `+CMGL: 0,0,"",24`, helloDeliver)
		r.ask("AT+CMGD=,4", ok)
		same(r.t, "stored", r.Stored(), 0)
	})
}

func TestClassesAndPlanting(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.query(`AT+CPMS="ME","ME","ME"`, "+CPMS: 0,23,0,23,0,23")
		r.Deliver(flashDeliver, simDeliver, helloDeliver)
		r.expect(line(`+CMT: "",24`+"\r\n"+flashDeliver) + line(`+CMTI: "SM",0`) + line(`+CMTI: "ME",0`))
		r.Plant("ME", helloDeliver)
		r.Plant("SR", helloReport)
		r.expect(line(`+CDSI: "SR",0`))
		same(r.t, "stored", r.Stored(), 4)
	})
}

func TestNetworkHoldsMessagesInOrderWhileMemoryIsFull(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.query(`AT+CPMS="ME","ME","ME"`, "+CPMS: 0,23,0,23,0,23")
		for i := range 25 {
			r.Deliver(fmt.Sprintf("00%02X", i))
		}
		for i := range 23 {
			r.expect(line(fmt.Sprintf(`+CMTI: "ME",%d`, i)))
		}
		r.expect(line("+SMS FULL"))
		same(r.t, "held", r.Held(), 2)
		r.ask("AT+CMGD=9;+CMGD=4", ok+line(`+CMTI: "ME",4`)+line(`+CMTI: "ME",9`))
		r.query("AT+CMGR=4", `+CMGR: 0,"",1`, "0017")
		r.query("AT+CMGR=9", `+CMGR: 0,"",1`, "0018")
	})
}

func TestSendIsAnsweredAndReported(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.ask("AT+CNMI=1,1,0,1,0", ok)
		r.submitHello()
		r.expect(line("+CMGS: 0") + ok + line("+CDS: 25\r\n"+helloReport))
		got := r.Submissions()[0]
		same(r.t, "time is set", got.At.IsZero(), false)
		same(r.t, "submission", got, modemsim.Submission{
			To: phone, Text: "hello", Hex: helloSubmit, Part: 1, Parts: 1, Report: true, Validity: 24 * time.Hour, At: got.At,
		})

		r.ask("AT+CNMI=2,1,0,2,0", ok)
		r.submitHello()
		r.expect(line("+CMGS: 1") + ok + line(`+CDSI: "SR",0`))
	})
}

func TestSendsThatNeverReachTheNetwork(t *testing.T) {
	onBothPorts(t, modemsim.Options{NoSMSC: true}, func(r *rig) {
		r.ask("AT+CMGS=500", line("+CMS ERROR: 304"))
		r.ask("AT+CMGS=20", prompt)
		r.write(helloSubmit + "\x1a")
		r.expect(line("+CMS ERROR: 304"))

		r.ask("AT+CMGS=19", prompt)
		r.Deliver(helloDeliver)
		r.write(helloSubmit + "\x1b")
		r.expect(ok + line(`+CMTI: "SM",0`))

		r.submitHello()
		r.expect(line("+CMS ERROR: 330"))
		r.ask(`AT+CSCA="+15550109999"`, ok)
		r.SetRegistration(2)
		r.submitHello()
		r.expect(line("+CMS ERROR: 331"))
		same(r.t, "submissions", len(r.Submissions()), 0)

		r.SetRegistration(5)
		r.submitHello()
		r.expect(line("+CMGS: 0") + ok)
	})
}

func TestOutcomes(t *testing.T) {
	sent, report := line("+CMGS: 0")+ok, line("+CDS: 25\r\n"+helloReport)
	for name, c := range map[string]struct {
		outcome modemsim.Outcome
		output  string
		taken   int
	}{
		"refused":        {modemsim.Outcome{Error: 42}, line("+CMS ERROR: 42"), 0},
		"hidden success": {modemsim.Outcome{Error: 500, TakenAnyway: true}, line("+CMS ERROR: 500") + report, 1},
		"answer lost":    {modemsim.Outcome{LoseAnswer: true}, report, 1},
		"bare OK":        {modemsim.Outcome{BareOK: true, NoReport: true}, ok, 1},
		"report first":   {modemsim.Outcome{ReportFirst: true}, report + sent, 1},
		"report twice":   {modemsim.Outcome{ReportTwice: true}, sent + report + report, 1},
		"undelivered":    {modemsim.Outcome{ReportStatus: 0x46}, sent + strings.TrimSuffix(report, "00\r\n") + "46\r\n", 1},
		"slow":           {modemsim.Outcome{Delay: 2 * time.Minute, ReportDelay: time.Second}, sent + report, 1},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, modemsim.Options{}, func(r *rig) {
				r.OnSubmit(func(modemsim.Submission) modemsim.Outcome { return c.outcome })
				r.ask("AT+CNMI=1,1,0,1,0", ok)
				r.submitHello()
				r.takes(c.outcome.Delay+c.outcome.ReportDelay, func() { r.expect(c.output) })
				r.expectSilence()
				same(r.t, "taken", len(r.Submissions()), c.taken)
			})
		})
	}
}

func TestRestartDuringASendLosesTheAnswerButNotTheReport(t *testing.T) {
	inBubble(t, modemsim.Options{UART: true, SendDelay: time.Minute, RegisterTime: time.Second}, func(r *rig) {
		r.submitHello()
		time.Sleep(time.Second)
		same(r.t, "taken", len(r.Submissions()), 1)
		r.Restart()
		r.expect(booted)
		r.echoOff()
		r.ask("AT+CNMI=1,1,0,1,0", ok+line("+CDS: 25\r\n"+helloReport))
		time.Sleep(time.Hour)
		r.expectSilence()
	})
}

func TestNetworkHoldsAllWhileUnregistered(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.ask("AT+CNMI=1,1,0,1,0;+CREG=1", ok)
		r.SetRegistration(3)
		r.Deliver(helloDeliver)
		r.Report(modemsim.Submission{To: phone}, 0)
		r.expect(line("+CREG: 3"))
		same(r.t, "held", r.Held(), 2)
		r.SetRegistration(1)
		r.expect(line("+CREG: 1") + line("+CDS: 25\r\n"+helloReport) + line(`+CMTI: "SM",0`))
	})
}

func BenchmarkSend(b *testing.B) {
	for _, baud := range []int{0, 115200} {
		b.Run(fmt.Sprint("baud=", baud), func(b *testing.B) {
			r := newRig(b, modemsim.Options{Link: b.TempDir() + "/modem", Baud: baud})
			var reference byte
			for b.Loop() {
				r.submitHello()
				r.expect(line(fmt.Sprint("+CMGS: ", reference)) + ok)
				reference++
			}
		})
	}
}

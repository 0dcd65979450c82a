package modemsim_test

import (
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

func TestAnswersHaveTheManualsFormats(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.query("AT+CPMS?", `+CPMS: "SM",0,30,"SM",0,30,"SM",0,30`)
		r.query("AT+CNMI?", "+CNMI: 2,1,0,0,0")
		r.ask(`AT+CMEE=1;+CATR=0;+CMGF=0;+CNMI=1,1,0,1,0;+CREG=2;+CEREG=2;+CLIP=1;+CSCS="IRA";+CTZU=1;+CMMS=1`, ok)
		for _, exchange := range [][2]string{
			{"AT+CFUN?", "+CFUN: 1"},
			{"at+cpin?", "+CPIN: READY"},
			{"AT+CSMS=0", "+CSMS: 1,1,1"},
			{"AT+CSMS?", "+CSMS: 0,1,1,1"},
			{`AT+CPMS="ME","ME","ME"`, "+CPMS: 0,23,0,23,0,23"},
			{"AT+CNMI?", "+CNMI: 1,1,0,1,0"},
			{"AT+CSCA?", `+CSCA: "+15550109999",145`},
			{"AT+CREG?", "+CREG: 2,1,1A2B,01C2D3E"},
			{"AT+CGREG?", "+CGREG: 0,1"},
			{"AT+CEREG?", "+CEREG: 2,1,1A2B,01C2D3E,7"},
			{"AT+COPS?", `+COPS: 0,0,"Cellpost Test",7`},
			{"AT+COPS=3,2;+COPS?", `+COPS: 0,2,"00101",7`},
			{"AT+CSQ", "+CSQ: 22,99"},
			{"AT+CPSI?", "+CPSI: LTE,Online,001-01,0x1A2B,1846590,256,EUTRAN-BAND3,1650,5,5,-94,-970,-690,15"},
			{"AT+CCLK?", `+CCLK: "26/03/04,12:30:00+00"`},
			{"AT+CLIP?", "+CLIP: 1,1"},
			{"AT+CMMS?", "+CMMS: 1"},
			{"AT+CMGF=?", "+CMGF: (0,1)"},
			{"AT+CSCS?", `+CSCS: "IRA"`},
			{"AT+CICCID", "+ICCID: 89001010000000000017"},
			{"AT+SPIC", "+SPIC: 3,10,3,10"},
			{"AT+CNUM", `+CNUM: "","+15550100000",145`},
			{"AT+CGMM", "SIMCOM_SIM7600E-H"},
			{"AT+CGMR", "+CGMR: LE11B01SIM7600M22"},
			{"AT+CBC", "+CBC: 3.591V"},
			{"AT+CPMUTEMP", "+CPMUTEMP: 29"},
			{"AT+CNMP=14;+COPS?", `+COPS: 0,2,"00101",2`},
		} {
			r.query(exchange[0], exchange[1])
		}
		r.ask("AT&F", ok)
		r.ask("AT+CREG?", "AT+CREG?\r"+line("+CREG: 0,1")+ok)
	})
}

func TestBadCommandsAreRefused(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		for _, command := range []string{
			"AT+NOSUCH", "AT+CSQ?", "AT+CMEE=3", `AT+CMEE="1"`, `AT+CSCS="IRA`, "AT+CSQ+CSQ", "AT+CMGS=19;+CSQ",
			"AT+CNMI=2,1,0,1,0", `AT+CPMS="ME","ME","SR"`, "AT+COPS=1",
			"AT" + strings.Repeat("+CMEE=1;", 40), "AT" + strings.Repeat(" ", 560), "AT" + strings.Repeat("E", 5000),
		} {
			r.ask(command, refused)
		}
		r.ask("AT"+strings.Repeat("+CMEE=1;", 39), ok)
		r.ask("\x1b\x00junk\r\n0A\x1bAT", ok)
	})
}

func TestChainStopsAtItsFirstFailure(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.ask("AT+CSQ;+CMGR=0;+CMMS=1", line("+CSQ: 22,99")+line("+CMS ERROR: 321"))
		r.query("AT+CMMS?", "+CMMS: 0")
	})
}

func TestErrorStyles(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.ask("AT+CMEE=0;+CMGR=0", refused)
		r.ask("AT+CMEE=2;+CMGR=0", line("+CMS ERROR: Invalid memory index"))
		r.ask("AT+CMEE=1;+CMGF=1;+CMGL=4", line("+CMS ERROR: 303"))
	})
}

func TestQuirks(t *testing.T) {
	inBubble(t, modemsim.Options{WordedErrors: true, NoChaining: true, StickyEcho: true}, func(r *rig) {
		r.ask("AT+CMEE=1", "AT+CMEE=1\r"+ok)
		r.ask("AT+CNMA", "AT+CNMA\r"+line("+CMS ERROR: NO +CNMA ACK EXPECTED"))
		r.ask("AT+CSQ;+CSQ", "AT+CSQ;+CSQ\r"+refused)
	})
}

func TestInterceptSeesBothSidesOfACommand(t *testing.T) {
	for name, c := range map[string]struct {
		done          bool
		verdict       modemsim.Verdict
		answer, value string
	}{
		"dropped":     {false, modemsim.Verdict{Drop: true}, "", "0"},
		"replaced":    {false, modemsim.Verdict{Answer: "+CME ERROR: 14"}, line("+CME ERROR: 14"), "0"},
		"answer lost": {true, modemsim.Verdict{Drop: true}, "", "1"},
		"late":        {true, modemsim.Verdict{Delay: time.Minute}, ok, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, modemsim.Options{}, func(r *rig) {
				r.Intercept(func(step modemsim.Step) modemsim.Verdict {
					if step != (modemsim.Step{Command: "AT+CMMS=1", Done: c.done}) {
						return modemsim.Verdict{}
					}
					r.Intercept(nil)
					return c.verdict
				})
				r.takes(c.verdict.Delay, func() { r.ask("AT+CMMS=1\rAT+CMMS?", c.answer+line("+CMMS: "+c.value)+ok) })
			})
		})
	}
}

func TestCallRingsUntilHungUpOrMissed(t *testing.T) {
	inBubble(t, modemsim.Options{}, func(r *rig) {
		r.Call(phone)
		r.takes(30*time.Second, func() { r.expect(strings.Repeat(line("RING"), 10) + line("MISSED_CALL: 12:30PM "+phone)) })
		r.ask("AT+CLIP=1", ok)
		r.Call(phone)
		r.expect(line("RING") + line(`+CLIP: "+15550100123",145,,,,0`))
		r.ask("ATH", ok)
		r.query("AT+CHUP", "VOICE CALL: END: 000000")
		r.ask("AT+CHUP", ok)
		time.Sleep(time.Minute)
		r.expectSilence()
		same(r.t, "calls hung up", r.HungUp(), 1)
	})
}

func TestUSSD(t *testing.T) {
	onBothPorts(t, modemsim.Options{}, func(r *rig) {
		r.OnUSSD(func(code string) modemsim.USSDAnswer {
			return map[string]modemsim.USSDAnswer{
				"*100#": {Text: "1 Credit\n2 Data", Open: true},
				"1":     {Text: "5€", UCS2: true},
				"2":     {Status: 4},
				"3":     {Silent: true},
			}[code]
		})
		r.ask(`AT+CUSD=1,"*100#",15`, ok+line("+CUSD: 1,\"1 Credit\n2 Data\",15"))
		r.ask(`AT+CUSD=1,"1",15`, ok+line(`+CUSD: 0,"003520AC",72`))
		r.ask(`AT+CUSD=1,"2",15`, ok+line("+CUSD: 4"))
		r.ask(`AT+CUSD=1,"3",15`, ok)
		r.ask("AT+CUSD=2", ok)
		r.PushUSSD("Top up")
		r.expect(line(`+CUSD: 0,"Top up",15`))
	})
}

func TestMobileData(t *testing.T) {
	inBubble(t, modemsim.Options{UART: true}, func(r *rig) {
		r.ask(`AT+CGDCONT=1,"IP","apn.example";+CGAUTH=1,1,"secret","user";+CGACT=1,1`, ok)
		r.query("AT+CGDCONT?", `+CGDCONT: 1,"IP","apn.example","0.0.0.0",0,0,0,0`)
		r.query("AT+CGPADDR=1", `+CGPADDR: 1,"192.0.2.10"`)
		want := modemsim.Data{PID: "9001", APN: "apn.example", User: "user", Password: "secret", Active: true, Flowing: true}
		same(r.t, "data", r.Data(), want)

		r.KillData(modemsim.CureRedial)
		r.query("AT+CGACT=1,1;+CGACT?", "+CGACT: 1,1")
		same(r.t, "flowing before the redial", r.Data().Flowing, false)
		r.ask("AT+CGACT=0,1;+CGACT=1,1", ok)
		same(r.t, "data after the redial", r.Data(), want)

		r.KillData(modemsim.CureRadioCycle)
		r.ask("AT+CGACT=0,1;+CGACT=1,1", ok)
		same(r.t, "flowing after too weak a cure", r.Data().Flowing, false)
		r.ask("AT+CFUN=0;+CFUN=1", ok+simUp)
		r.query("AT+CGACT?", "+CGACT: 1,0")
		r.ask("AT+CGACT=1,1", ok)
		same(r.t, "data after the radio cycle", r.Data(), want)

		r.DropData()
		r.query("AT+CGACT?", "+CGACT: 1,0")
		r.ask("AT+CGACT=1,1;+CUSBPIDSWITCH=9011,1,1", ok+booted)
		want.PID, want.Active, want.Flowing = "9011", false, false
		same(r.t, "data after the switch", r.Data(), want)
	})
}

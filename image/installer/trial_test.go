package installer

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

type agent = func(up time.Duration) (protocol.Status, error)

func dead(time.Duration) (protocol.Status, error) {
	return protocol.Status{}, errors.New("not running")
}

func with(link protocol.LinkState, modem protocol.ModemState, problems ...protocol.ProblemCode) agent {
	status := protocol.Status{Link: link, Modem: protocol.ModemStatus{State: modem}}
	for _, code := range problems {
		status.Problems = append(status.Problems, protocol.Problem{Code: code})
	}
	return always(status)
}

func until(change time.Duration, first, then agent) agent {
	return func(up time.Duration) (protocol.Status, error) {
		if up < change {
			return first(up)
		}
		return then(up)
	}
}

func TestAReleaseIsKeptOnlyIfItDoesAllThatTheOldOneDid(t *testing.T) {
	const ready, linked = protocol.ModemReady, protocol.LinkReady
	well, offline, unacked := always(healthy), with(protocol.LinkBackoff, ready), with(linked, ready, "backend_not_acking")
	backlog := healthy
	backlog.UnackedEvents = 1
	for name, c := range map[string]struct {
		before, after agent
		atConsole     bool
		verdict       string
	}{
		"as well":                   {before: well, after: well},
		"slow to start":             {before: well, after: until(2*time.Minute, dead, until(8*time.Minute, offline, well))},
		"as offline":                {before: offline, after: offline},
		"in place of a dead one":    {before: dead, after: with(protocol.LinkBackoff, protocol.ModemMissing)},
		"uncovering a problem":      {before: with(linked, protocol.ModemSilent), after: with(linked, protocol.ModemNotRegistered, "not_registered")},
		"with the world's problems": {before: well, after: with(linked, ready, "rate_limited", "clock_unset", "undervoltage")},
		"for one that never acked":  {before: always(backlog), after: unacked},
		"with no backend known":     {before: well, after: unacked, atConsole: true},

		"dead":                  {before: well, after: dead, verdict: "does not run"},
		"as dead":               {before: dead, after: dead, verdict: "does not run"},
		"dying soon":            {before: well, after: until(50*time.Second, well, dead), verdict: "does not run"},
		"restarting":            {before: well, after: func(up time.Duration) (protocol.Status, error) { return well(up % (40 * time.Second)) }, verdict: "keeps restarting"},
		"offline":               {before: well, after: offline, verdict: "broker"},
		"offline after a lapse": {before: until(time.Second, well, offline), after: offline, verdict: "broker"},
		"soon offline":          {before: well, after: until(50*time.Second, well, offline), verdict: "broker"},
		"never acked":           {before: well, after: until(35*time.Second, well, unacked), verdict: "ack"},
		"without the modem":     {before: with(linked, protocol.ModemSIMMissing), after: with(linked, protocol.ModemMissing), verdict: "modem does not answer"},
		"unregistered":          {before: well, after: with(linked, protocol.ModemNotRegistered), verdict: "cannot send"},
		"without the pins":      {before: well, after: with(linked, ready, "gpio_unavailable"), verdict: "GPIO"},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, func(m *machine) {
				m.status = c.before
				commandID := "up-1"
				if c.atConsole {
					commandID = ""
				}
				if failure := m.offer(bundleOf(m.T, release(2), private), commandID); failure != nil {
					m.Fatal(failure)
				}
				m.status = c.after
				m.boots("v2", protocol.UpdateOnTrial)
				if c.verdict != "" {
					m.rollsBack(c.verdict)
					return
				}
				must(m.T, m.Trial(m.Context()))
				m.boots("v2", protocol.UpdateKept)
			})
		})
	}
}

func (m *machine) rollsBack(verdict string) {
	m.Helper()
	began := time.Now()
	if err := m.Trial(m.Context()); err == nil || time.Since(began) > longestTrial {
		m.Fatalf("the trial ends after %v with %v", time.Since(began), err)
	}
	m.says(protocol.UpdateOnTrial) // until the old release is back
	m.boots("v1", protocol.UpdateRolledBack)
	if news, _ := m.RunDir.News(); news.Status.Error.Code != protocol.CodeTrialFailed || !strings.Contains(news.Status.Error.Message, verdict) {
		m.Errorf("the cause is %v, want %q", news.Status.Error, verdict)
	}
}

func TestAReleaseThatALongOutageRolledBackIsKeptAfterAShortOne(t *testing.T) {
	onMachine(t, func(m *machine) {
		well, offline := always(healthy), with(protocol.LinkBackoff, protocol.ModemReady)
		file := bundleOf(m.T, release(2), private)
		tries := func(outage time.Duration) {
			if m.status = well; m.offer(file, "up") != nil {
				m.Fatal("the bundle is refused")
			}
			m.status = until(outage, offline, well)
			m.boots("v2", protocol.UpdateOnTrial)
		}
		tries(longestTrial - steady + poll)
		m.rollsBack("the broker is not reached")
		tries(longestTrial - steady)
		must(m.T, m.Trial(m.Context()))
		m.boots("v2", protocol.UpdateKept)
	})
}

func TestAReleaseThatCouldNeverBeReplacedIsNotKept(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.installs(2)
		m.boots("v2", protocol.UpdateOnTrial)
		must(m.T, os.Remove(m.RunDir.Socket()))
		m.rollsBack("no installer")
	})
}

func TestWithoutItsRecordAReleaseIsNotKeptAndAnotherMayFollow(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.installs(2)
		must(m.T, os.WriteFile(m.recordPath(), []byte("{"), 0o600))
		m.boot()
		if m.Trial(m.Context()) == nil {
			m.Error("it is kept")
		}
		m.boots("v1", "")
		m.installs(2)
	})
}

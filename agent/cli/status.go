package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/redact"
)

type statusVerb struct{ common }

type onlyProblems struct {
	Problems []protocol.Problem `json:"problems"`
}

func (v *statusVerb) Run() error {
	agent, err := v.agent()
	if err != nil {
		return err
	}
	status, err := agent.Status()
	if errors.Is(err, control.ErrNotRunning) {
		status.Problems = []protocol.Problem{{
			Code: "not_running", Message: err.Error(),
			Remedy: "Start it with `systemctl start cellpost` or `cellpost run`; `journalctl -u cellpost` says why it stopped.",
		}}
		err = show(v.common, onlyProblems{status.Problems}, func(o onlyProblems) { printProblems(o.Problems) })
	} else if err == nil {
		err = show(v.common, status, printStatus)
	}
	if err == nil && len(status.Problems) > 0 {
		return errReported
	}
	return err
}

// row escapes its text, much of which comes from the modem and the network.
func row(label, text string) { fmt.Printf("%-9s %s\n", label, redact.Printable(text)) }

func printStatus(s protocol.Status) {
	const unknown = "unknown"
	row("Gateway", fmt.Sprintf("%s, version %s, up %v", s.DeviceID, s.Version, time.Duration(s.UptimeSec)*time.Second))
	row("Broker", string(s.Link))
	row("Modem", fmt.Sprintf("%s, IMEI %s, firmware %s", s.Modem.State, cmp.Or(s.Modem.IMEI, unknown), cmp.Or(s.Modem.Firmware, unknown)))
	row("SIM", fmt.Sprintf("number %s, ICCID %s", cmp.Or(s.Modem.Number, unknown), cmp.Or(s.Modem.ICCID, unknown)))
	row("Network", describeSignal(s.Modem.Signal))
	if data := s.Cellular; data != nil {
		row("Data", fmt.Sprintf("%s on %s, %.1f MB in, %.1f MB out", data.State, cmp.Or(data.Interface, "no device"), float64(data.BytesReceived)/1e6, float64(data.BytesSent)/1e6))
	}
	row("Queues", fmt.Sprintf("to send %d, unacked events %d, dead letters %d", s.QueueDepth, s.UnackedEvents, s.DeadLetters))
	fmt.Println()
	printProblems(s.Problems)
}

func describeSignal(signal protocol.Signal) string {
	text := "not registered"
	if signal.Registered {
		text = cmp.Or(signal.Operator, "registered")
	}
	if signal.Technology != "" {
		text += ", " + signal.Technology
	}
	if signal.Roaming {
		text += ", roaming"
	}
	if signal.DBm != nil {
		text += fmt.Sprintf(", %d dBm", *signal.DBm)
	}
	return text
}

func printProblems(problems []protocol.Problem) {
	if len(problems) == 0 {
		fmt.Println("No problems.")
	}
	for _, p := range problems {
		row("Problem", fmt.Sprintf("%s: %s", p.Code, p.Message))
		row("  Remedy", p.Remedy)
	}
}

package scenario

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/command"
	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

// BenchmarkVerbsOnALongQueue times whole runs of the binary, from its start to its exit.
func BenchmarkVerbsOnALongQueue(b *testing.B) {
	const queued, senders = 100_000, 100
	agent := harness.NewAgent(shipped(b), b.TempDir())
	must(b, agent.Configure(filepath.Join(agent.Dir, "no-modem"), ""))
	must(b, agent.Start())
	defer agent.Kill()
	harness.Await(patience, func() bool { _, err := agent.Status(); return err == nil })
	var filling sync.WaitGroup
	for sender := range senders {
		filling.Go(func() {
			for i := sender; i < queued && !b.Failed(); i += senders {
				sms := command.Compose(fmt.Sprint("order-", i), protocol.CommandSendSMS, protocol.SendSMS{To: phone, Body: fmt.Sprint("Your code is ", i)})
				if _, err := (control.Client{DataDir: agent.DataDir}).Submit(b.Context(), sms); err != nil {
					b.Error(err)
				}
			}
		})
	}
	filling.Wait()

	for _, verb := range []struct{ line, want string }{
		{"status", "to send 100000"}, {"queue list", "20 of 100000"}, {"queue list --from 99000 --limit 1000", "#99999"},
	} {
		b.Run(verb.line, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				output, _ := exec.Command(agent.Binary, append(strings.Fields(verb.line), "--config", agent.ConfigPath())...).CombinedOutput() // status finds no modem
				if times = append(times, time.Since(start)); !strings.Contains(string(output), verb.want) {
					b.Fatalf("%.1000s", output)
				}
			}
			b.ReportMetric(slices.Max(times).Seconds()*1000, "worst-ms")
		})
	}
}

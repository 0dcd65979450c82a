package scenario

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

// readmeShell returns the README's shell block that starts with a program, aimed at our broker.
func (s *stage) readmeShell(program string) *exec.Cmd {
	readme, err := os.ReadFile("../../README.md")
	must(s.T, err)
	block := regexp.MustCompile("(?s)```sh\n(" + program + " .*?)```").FindSubmatch(readme)
	if block == nil {
		s.Fatal("the README has no example of " + program)
	}
	host, port, err := net.SplitHostPort(s.broker.Addr())
	must(s.T, err)
	shell := exec.Command("sh", "-c", strings.ReplaceAll(string(block[1]), "-h localhost -p 1883", "-h "+host+" -p "+port))
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return shell
}

// readmeSubscriber returns a function that gives the events printed so far, each once.
func (s *stage) readmeSubscriber() (printed func() []protocol.Event) {
	shell := s.readmeShell("mosquitto_sub")
	output, err := shell.StdoutPipe()
	must(s.T, err)
	must(s.T, shell.Start())
	s.Cleanup(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL); _ = shell.Wait() })
	var mu sync.Mutex
	var events []protocol.Event
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var event protocol.Event
			mu.Lock()
			if json.Unmarshal(lines.Bytes(), &event) == nil && !slices.ContainsFunc(events, func(e protocol.Event) bool { return e.ID == event.ID }) {
				events = append(events, event)
			}
			mu.Unlock()
		}
	}()
	return func() []protocol.Event {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(events)
	}
}

func TestTheREADMEsShellLines(t *testing.T) {
	need(t, onPath("mosquitto_sub"), "mosquitto_sub")
	onEachBroker(t, func(t *testing.T, b broker.Options) {
		s := newStage(t, props{broker: b})
		s.modem.OnSubmit(nil)
		printed := s.readmeSubscriber()
		s.start()
		s.awaitReady()
		// told waits for so many more events, and returns each one's state or body.
		seen := 0
		told := func(count int) (all []string) {
			s.awaitStatus("events, and their acks", func(status protocol.Status) bool {
				return len(printed()) >= seen+count && status.UnackedEvents == 0 && s.modem.Stored() == 0
			})
			for _, event := range printed()[seen:] {
				var payload struct{ State, Body string }
				must(t, json.Unmarshal(event.Payload, &payload))
				all, seen = append(all, payload.State+payload.Body), seen+1
			}
			return all
		}
		want := func(got []string, want ...string) {
			t.Helper()
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}

		must(t, s.readmeShell("mosquitto_pub").Run())
		want(told(3), "QUEUED", "SENT", "DELIVERED")
		must(t, s.readmeShell("mosquitto_pub").Run())
		want(told(1), "DELIVERED")
		if sent := s.modem.Submissions(); len(sent) != 1 || sent[0].To != phone || sent[0].Text != "Your code is 4711" {
			t.Fatalf("the network took %+v", sent)
		}

		emoji := `"id":"x" ` + strings.Repeat("👩‍👩‍👧 ü", 16)
		parts := s.modem.Compose(phone, emoji)
		if len(parts) != 3 {
			t.Fatalf("%d parts", len(parts))
		}
		s.modem.Deliver(parts[2], parts[0], parts[1])
		want(told(1), emoji)

		var burst []string
		for i := range 200 {
			burst = append(burst, fmt.Sprint("text ", i))
			s.modem.Receive(phone, burst[i])
		}
		want(told(200), burst...)
	})
}

func TestTheREADMEsFirstCommand(t *testing.T) {
	t.Parallel()
	own := harness.StartBroker(t, broker.Options{Username: "rig", Password: "s3cret"})
	for _, flags := range [][]string{nil, {"--broker", "mqtt://rig:s3cret@" + own.Addr()}} {
		rig := exec.Command("go", append([]string{"run", "./testrig/cmd/rig"}, flags...)...)
		rig.Dir = "../.."
		output, err := rig.CombinedOutput()
		for _, want := range []string{"AT+CMGS=", `"DELIVERED"`, "AT+CMGD=", `"sms_received"`, "mosquitto_sub", harness.Topic(protocol.ChannelAcks)} {
			if err != nil || !strings.Contains(string(output), want) || strings.Contains(string(output), "s3cret") {
				t.Fatalf("%v; want %s, and no password, in:\n%s", err, want, output)
			}
		}
	}
}

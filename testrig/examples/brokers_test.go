package examples

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/doctor"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
)

func sendSMS(id string) string {
	return fmt.Sprintf(`{"id":%q,"type":"send_sms","payload":{"to":%q,"body":%[1]q}}`, id, phone)
}

func TestMosquittoKeepsGatewaysApart(t *testing.T) {
	m := setUpMosquitto(t)
	g := m.gateway()
	backend := listen(t, m.login(m.backendPort, "backend"))
	g.start()
	g.modem.Receive(phone, "secret")
	g.awaitHeard(backend, protocol.ChannelEvents, "secret")
	ack, err := json.Marshal(protocol.Ack{IDs: []string{decode[protocol.Event](t, backend.on(protocol.ChannelEvents)[0]).ID}})
	must(t, err)

	// gw2 comes under gw1's client id, listens to everything and writes everywhere.
	other, overheard := m.connectGW2("cellpost-gw1", false)
	for _, filter := range []string{"#", "$SYS/#", "cellpost/+/+", "cellpost/gw1/commands", "cellpost/gw1/events", "$share/all/cellpost/gw1/commands"} {
		other.Subscribe(filter, 1, nil).Wait()
	}
	for channel, payload := range map[protocol.Channel]string{
		protocol.ChannelCommands: sendSMS("forged"), protocol.ChannelAcks: string(ack), protocol.ChannelEvents: "forged",
		protocol.ChannelResync: "forged", protocol.ChannelHeartbeat: "forged", protocol.ChannelStatus: "forged",
	} {
		other.Publish(harness.Topic(channel), 1, false, payload).Wait()
	}
	// The broker keeps order, so what it had let through would come before these.
	backend.say(protocol.ChannelCommands, sendSMS("real"))
	g.awaitHeard(backend, protocol.ChannelEvents, `"real"`, "DELIVERED")
	own := message{"cellpost/gw2/commands", "its own"}
	backend.Publish(own.topic, []byte(own.payload))
	g.await("gw2's own command", func() bool { return slices.Contains(overheard.all(), own) })

	if all := overheard.all(); len(all) != 1 {
		t.Errorf("gw2 heard %q", all)
	}
	if forged := slices.DeleteFunc(backend.all(), func(m message) bool { return !strings.Contains(m.payload, "forged") }); len(forged) > 0 {
		t.Errorf("the backend heard %q", forged)
	}
	g.wantSent(phone + " real")
	g.awaitUnacked(4)
	backend.say(protocol.ChannelAcks, string(ack))
	g.awaitUnacked(3)
	g.doctor()
	backend.say(protocol.ChannelCommands, `{"id":"still","type":"get_status"}`)
	g.awaitHeard(backend, protocol.ChannelEvents, `"still"`)
	if statuses := backend.on(protocol.ChannelStatus); len(statuses) != 1 {
		t.Errorf("gw1 was thrown off: %q", statuses)
	}
	other.Disconnect(0)

	// What waits for gw1 outlasts gw2's logins, the broker's restart and the doctor.
	must(t, g.agent.Stop())
	backend.say(protocol.ChannelCommands, sendSMS("before"))
	for _, id := range []string{"gw1", "cellpost-gw1"} {
		for _, clean := range []bool{false, true} {
			other, _ := m.connectGW2(id, clean)
			other.Disconnect(100)
		}
	}
	m.restart()
	backend = listen(t, m.login(m.backendPort, "backend"))
	backend.say(protocol.ChannelCommands, sendSMS("after"))
	g.doctor()
	g.start()
	g.awaitHeard(backend, protocol.ChannelEvents, `"after"`, "DELIVERED")
	g.wantSent(phone+" real", phone+" before", phone+" after")

	wrong, nobody := m.login(m.gatewayPort, "gw1"), m.login(m.gatewayPort, "")
	wrong.Password, nobody.Password = passwordOf("gw2"), ""
	nobodyBehind := nobody
	nobodyBehind.URL = m.login(m.backendPort, "").URL
	other, _ = m.connectGW2("cellpost-gw2", false)
	m.run("cd /etc/mosquitto/cellpost\nmosquitto_passwd -D gateways.passwd gw2\nsystemctl reload mosquitto")
	g.await("the deleted gateway to be thrown off", func() bool { return !other.IsConnectionOpen() })
	for what, login := range map[string]harness.Login{
		"another's password": wrong, "no login": nobody, "no login on the backends' port": nobodyBehind,
		"a gateway on the backends' port": m.login(m.backendPort, "gw1"), "a deleted gateway": m.login(m.gatewayPort, "gw2"),
	} {
		if _, err := harness.Subscribe(login, "#", func(*harness.Subscriber, string, []byte) {}); err == nil || !strings.Contains(err.Error(), "not Authorized") {
			t.Errorf("%s: %v", what, err)
		}
	}
}

// doctor fails the test unless the doctor finds the login good.
func (g *gateway) doctor() {
	g.Helper()
	output, _ := exec.Command(g.agent.Binary, "doctor", "--json", "--config", g.agent.ConfigPath()).Output() // it may find other faults
	passed := func(f doctor.Finding) bool { return f.Check == doctor.Login && f.Outcome == doctor.Passed }
	if !slices.ContainsFunc(decode[doctor.Report](g.T, string(output)).Checks, passed) {
		g.Fatalf("the doctor says %s", output)
	}
}

func TestMosquittoLetsHomeAssistantWork(t *testing.T) {
	m := setUpMosquitto(t)
	g := m.gateway(withHomeAssistant)
	home := listen(t, m.login(m.backendPort, "homeassistant"))
	other, overheard := m.connectGW2("cellpost-gw2", true)
	other.Subscribe("#", 1, nil).Wait()
	g.start()
	other.Publish(harness.Topic("ha/notify/"+contact), 1, false, "forged").Wait()
	other.Publish(discoveryTopic, 1, true, "forged").Wait()
	g.playHomeAssistant(home)
	g.wantSent(phone + " notified")
	if all := overheard.all(); len(all) > 0 || slices.Contains(home.all(), message{discoveryTopic, "forged"}) {
		t.Errorf("gw2 heard %q, or spoke for gw1", all)
	}
}

func TestALaptopLogsInToMosquitto(t *testing.T) {
	needShell(t)
	m := setUpMosquitto(t)
	g := m.gateway()
	g.start()
	term := newTerminal(t)
	term.write("ca.pem", m.authority)
	term.before = fmt.Sprintf("PATH=%q:$PATH; export CELLPOST_PASSWORD=%q", filepath.Dir(harness.Shipped(t)), passwordOf("ann"))
	page := func(phrase string) string {
		return swap(t, swap(t, block(t, "laptop.md", phrase), "broker.example.com", "localhost"), "8884", m.backendPort)
	}
	printed, interrupt := term.start(page("cellpost watch"))
	g.await("watch to begin", func() bool { return strings.Contains(printed(), "Watching") })
	interrupt()
	g.wantSent(pageText)

	login := " --broker mqtts://ann@localhost:" + m.backendPort + " --ca-file ca.pem"
	printed, interrupt = term.start("cellpost watch --ack" + login)
	g.await("the warning that a person may not ack", func() bool { return strings.Contains(printed(), "may write to its acks") })
	interrupt()

	must(t, g.agent.Stop())
	term.run(swap(t, page("mosquitto_pub"), "depot", "gw1"))
	term.run("cellpost fleet" + login + " 2>&1 | grep 'shows no gateway'")
}

func TestTheExamplesLogInToMosquitto(t *testing.T) {
	needShell(t)
	needPython(t)
	m := setUpMosquitto(t)
	g := m.gateway()
	g.start()
	var sent []string
	for _, example := range []struct{ file, login string }{{"backend.sh", "mosquitto_sub"}, {"backend.py", "MQTT_HOST"}} {
		term := newTerminal(t)
		term.write("ca.pem", m.authority)
		term.write("backend.password", passwordOf("backend")+"\n")
		term.before = swap(t, swap(t, block(t, integrating, example.login), "broker.example.com", "localhost"), "8884", m.backendPort)
		printed, interrupt := term.start(block(t, integrating, example.file+" receive"))
		text := `-n "$(touch planted)" \n %s é` + "\n👍"
		term.write("text", text)
		term.run(swap(t, swap(t, block(t, integrating, example.file+" send"), "order-7731", example.file), "'Your code is 4711'", `"$(cat text)"`))
		g.await(example.file+" to show the outcome", func() bool { return strings.Contains(printed(), "DELIVERED") })
		g.awaitUnacked(0)
		must(t, m.process.Process.Kill())
		m.restart()
		g.modem.Receive(phone, "back again, "+example.file)
		g.await(example.file+" to outlast the broker", func() bool { return strings.Contains(printed(), "back again") })
		g.awaitUnacked(0)
		if interrupt(); strings.Contains(printed(), "Traceback") {
			t.Errorf("%s ends with a traceback", example.file)
		}
		sent = append(sent, phone+" "+text)
	}
	g.wantSent(sent...)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
)

// request is something other than a message that can be asked for, in the form that each
// interface has for it. subject stands for the id of a scheduled message of its own.
type request struct {
	name    string
	command func(subject string) protocol.Command
	state   protocol.State // that the command's answer must have
	path    string         // for the API, in place of the command
	verb    string
	// inJSON and onScreen are parts of a right answer.
	inJSON, onScreen string
}

const subject = "SUBJECT"

func targeting(kind protocol.CommandType) func(string) protocol.Command {
	return func(id string) protocol.Command { return newCommand(kind, protocol.Target{CommandID: id}) }
}

var allRequests = []request{
	{
		name: "Status", path: "/v1/status", verb: "status", inJSON: "queueDepth", onScreen: "READY",
		command: func(string) protocol.Command { return newCommand(protocol.CommandGetStatus, struct{}{}) },
	},
	{"One message's status", targeting(protocol.CommandGetSMS), protocol.StateQueued, "/v1/sms/" + subject, "queue show " + subject, "QUEUED", "QUEUED"},
	{"Cancel", targeting(protocol.CommandCancelSMS), protocol.StateCancelled, "", "queue cancel " + subject, `"final":true`, "CANCELLED"},
	{
		name: "USSD", verb: "ussd *100#", inJSON: "alance", onScreen: "alance",
		command: func(string) protocol.Command {
			return newCommand(protocol.CommandSendUSSD, protocol.SendUSSD{Code: "*100#"})
		},
	},
	{name: "List the queue", verb: "queue list", onScreen: "QUEUED"},
	{name: "List dead letters", path: "/v1/dead", verb: "dead list", inJSON: "[", onScreen: "dead letters"},
	{name: "The latest events", verb: "events", onScreen: "QUEUED"},
	{name: "An AT command", verb: "at +CSQ", onScreen: "+CSQ:"},
	{name: "Metrics", path: "/metrics", inJSON: "cellpost_queue_depth"},
}

// asker makes a request through one interface. It returns errNotOffered if there is no form for it.
type asker func(c *cellpost, ctx context.Context, r request, id string) error

var errNotOffered = errors.New("not offered")

func (c *cellpost) askByBackend(ctx context.Context, r request, id string) error {
	if r.command == nil {
		return errNotOffered
	}
	if err := c.backend.command(ctx, r.command(id), expectation{state: r.state}); err != nil {
		return err
	}
	_, err := c.answered.wait(ctx)
	return err
}

func (c *cellpost) askByAPI(ctx context.Context, r request, id string) error {
	path, body := strings.ReplaceAll(r.path, subject, id), []byte(nil)
	if r.path == "" && r.command == nil {
		return errNotOffered
	} else if r.path == "" {
		path, body = "/v1/commands?wait", marshal(r.command(id))
	}
	answer, err := c.callAPI(ctx, path, body)
	return mustHold(string(answer), r.inJSON, err)
}

func askByVerb(run func(*cellpost, context.Context, ...string) (string, error)) asker {
	return func(c *cellpost, ctx context.Context, r request, id string) error {
		if r.verb == "" {
			return errNotOffered
		}
		answer, err := run(c, ctx, strings.Fields(strings.ReplaceAll(r.verb, subject, id))...)
		return mustHold(answer, r.onScreen, err)
	}
}

func mustHold(answer, part string, err error) error {
	if err == nil && !strings.Contains(answer, part) {
		return fmt.Errorf("the answer lacks %q: %.300q", part, answer)
	}
	return err
}

// counter is an interface for requests.
type counter struct {
	name string
	ask  asker
}

// atTheGateway are the counters of a gateway with fullyAttached.
var (
	atTheGateway = []counter{
		{"MQTT", (*cellpost).askByBackend}, {"HTTP API", (*cellpost).askByAPI},
		{"CLI", askByVerb((*cellpost).runVerb)}, {"Console", askByVerb((*cellpost).typeVerb)},
	}
	fullyAttached = and(overMQTT, withAPI, withConsole)
)

// requestTable has a column for each counter.
type requestTable struct {
	names   []string
	columns [][]string
}

func (b *bench) requests(ctx context.Context) error {
	var table requestTable
	var failures []error
	for _, site := range []struct {
		attachments []attachment
		counters    []counter
	}{
		{fullyAttached, atTheGateway},
		{viaLibrary, []counter{{"agent/backend", (*cellpost).askByBackend}}},
		{viaFallback, []counter{{"Fallback", (*cellpost).askByBackend}}},
	} {
		failures = append(failures, b.onCellpost(ctx, usb.options(), site.attachments, func(c *cellpost) error {
			return b.timeRequests(ctx, c, site.counters, &table)
		}))
	}
	b.showRequests("Requests", table)
	b.note("Each runs from asking to the whole answer; for the CLI, from exec to exit.")
	return errors.Join(failures...)
}

func (b *bench) timeRequests(ctx context.Context, c *cellpost, counters []counter, table *requestTable) error {
	const samplesFor = 300 * time.Millisecond
	var failures []error
	for _, at := range counters {
		if _, err := c.timeRequest(ctx, at.ask, allRequests[0]); err != nil { // the first waits for a backend's greeting
			return during(at.name, err)
		}
		var column []string
		for _, r := range allRequests {
			delay, err := b.typicalDelay(ctx, effort{delay: samplesFor}, func() (time.Duration, error) { return c.timeRequest(ctx, at.ask, r) })
			if !errors.Is(err, errNotOffered) {
				failures = append(failures, during(r.name+" by "+at.name, err))
			}
			column = append(column, delay.show(showSeconds))
		}
		table.names, table.columns = append(table.names, at.name), append(table.columns, column)
	}
	return errors.Join(failures...)
}

func (c *cellpost) timeRequest(ctx context.Context, ask asker, r request) (time.Duration, error) {
	scheduled := plain.but(message{later: true}).messages(1)[0].command()
	if _, err := c.agent.Control().Submit(ctx, scheduled); err != nil {
		return 0, err
	}
	if err := sleep(ctx, restBetweenSamples); err != nil { // or its event would bring the fallback's poll forward
		return 0, err
	}
	began := time.Now()
	err := ask(c, ctx, r, scheduled.ID)
	return time.Since(began), err
}

func (p page) showRequests(title string, table requestTable) {
	p.header(append([]string{title}, table.names...)...)
	for i, r := range allRequests {
		cells := []string{r.name}
		for _, column := range table.columns {
			cells = append(cells, column[i])
		}
		p.row(cells...)
	}
}

package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

// gatewaySettings lifts the rate limits, and leaves all else at its default.
const gatewaySettings = `device_id = %q
data_dir = %q
modem.port = %q
mqtt.broker = %q
mqtt.topic_prefix = %q
outbox.max_per_minute = 0
outbox.max_per_day = 0
`

// gateway is an agent, its modem, and the account of its messages.
type gateway struct {
	agent *harness.Agent
	modem *modemsim.Modem
	*account
	// stored counts the orders that the backend has said it has on disk.
	stored int
}

func startGateway(options Options, a *account, brokerURL string) (*gateway, error) {
	dir := filepath.Join(options.Dir, a.deviceID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	port := filepath.Join(dir, "modem")
	modem, err := modemsim.New(modemsim.Options{Link: port})
	if err != nil {
		return nil, err
	}
	g := &gateway{agent: harness.NewAgent(options.Binary, dir), modem: modem, account: a}
	settings := fmt.Sprintf(gatewaySettings, a.deviceID, g.agent.DataDir, port, brokerURL, options.TopicPrefix)
	if err := errors.Join(os.WriteFile(g.agent.ConfigPath(), []byte(settings), 0o600), g.agent.Start()); err != nil {
		g.stop()
		return nil, err
	}
	return g, nil
}

func (g *gateway) ready() bool {
	status, err := g.agent.Status()
	return err == nil && harness.Ready(status)
}

func (g *gateway) drained() bool {
	status, err := g.agent.Status()
	return err == nil && status.UnackedEvents == 0 && status.QueueDepth == 0
}

func (g *gateway) submissions() (texts []string) {
	for _, submission := range g.modem.Submissions() {
		texts = append(texts, submission.Text)
	}
	return texts
}

func (g *gateway) stop() {
	g.agent.Kill()
	g.modem.Close()
}

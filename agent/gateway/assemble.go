package gateway

import (
	"net/netip"
	"time"

	"github.com/cellpost/cellpost/agent/cellular"
	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/command"
	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/deadletter"
	"github.com/cellpost/cellpost/agent/eventlog"
	"github.com/cellpost/cellpost/agent/inbox"
	"github.com/cellpost/cellpost/agent/link"
	"github.com/cellpost/cellpost/agent/metrics"
	"github.com/cellpost/cellpost/agent/modem"
	"github.com/cellpost/cellpost/agent/outbox"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/relay"
	"github.com/cellpost/cellpost/agent/supervisor"
)

func (g *Gateway) assemble() error {
	distrust, err := g.distrust()
	if err != nil {
		return err
	}
	if g.events, err = eventlog.Open(g.store, g.wall, g.Config.Retention.MaxEvents, distrust != nil); err != nil {
		return err
	}
	// Each waits behind the others for the modem, and then has its own turn.
	turnLimit := 3 * (g.Config.Modem.SendTimeout.Duration + modem.LongestTurn)
	g.metrics = metrics.New(g.Status)
	g.latest.Keep = keptEvents
	g.events.Watch(func(entry eventlog.Entry, payload protocol.Payload) {
		g.metrics.Count(payload)
		g.latest.Send(g.event(entry))
	})
	g.assembleQueues(turnLimit)
	g.assembleModem(turnLimit)
	if err := g.assembleConsumers(distrust != nil); err != nil {
		return err
	}
	if distrust != nil {
		if err := g.repair(distrust); err != nil {
			return err
		}
	}
	if g.sendingSince, err = g.outbox.Recover(); err != nil {
		return err
	}
	if err := g.resumeSettings(); err != nil {
		return err
	}
	g.api = g.localAPI()
	return g.assembleLink()
}

func (g *Gateway) assembleQueues(turnLimit time.Duration) {
	c := g.Config
	g.dead = deadletter.Office{Events: g.events, Wall: g.wall, Log: g.Log, Most: c.Retention.MaxEvents}
	g.outbox = outbox.New(outbox.Settings{
		MaxPerMinute: c.Outbox.MaxPerMinute, MaxPerDay: c.Outbox.MaxPerDay, MaxParts: c.Outbox.MaxParts, MaxDepth: c.Outbox.MaxDepth,
		Allow: c.Outbox.Allow, Deny: c.Outbox.Deny, TTL: c.Outbox.TTL.Duration, DeliveryTimeout: c.Outbox.DeliveryTimeout.Duration,
		Retry: c.SendSchedule(),
	}, outbox.Parts{
		Store: g.store, Events: g.events, Dead: g.dead, Wall: g.wall, Slot: g.slot,
		Health: g.Health, Log: g.Log, Watchdog: g.Watchdog, TurnLimit: turnLimit, Reached: g.metrics.Reached,
	})
	g.inbox = inbox.New(inbox.Settings{ReassemblyTimeout: c.Inbox.ReassemblyTimeout.Duration, Remember: c.Retention.IDs.Duration}, inbox.Parts{
		Store: g.store, Events: g.events, Dead: g.dead, Wall: g.wall, Slot: g.slot,
		Log: g.Log, Watchdog: g.Watchdog, TurnLimit: turnLimit, Report: g.outbox.Report,
	})
}

func (g *Gateway) assembleModem(turnLimit time.Duration) {
	c := g.Config
	parts := supervisor.Parts{
		Port: g.Machine.Port, Key: g.Machine.Key, Slot: g.slot,
		Listener: modem.Listener{Stored: g.inbox.Hint, Direct: g.inbox.Direct, LateSent: g.outbox.LateSent, Call: g.hearCall, USSD: g.hearUSSD},
		Store:    g.store, Events: g.events, Wall: g.wall, Health: g.Health, Log: g.Log, Watchdog: g.Watchdog, TurnLimit: turnLimit,
	}
	if c.Cellular.APN != "" {
		g.cellular = cellular.New(cellular.Settings{
			AccessPoint: modem.AccessPoint{Name: c.Cellular.APN, Username: c.Cellular.Username, Password: c.Cellular.Password},
			Roaming:     c.Cellular.Roaming, CheckServer: netip.MustParseAddrPort(c.Cellular.CheckServer),
		}, cellular.Parts{
			Device: g.Machine.NetDevice, Store: g.store, Health: g.Health,
			BrokerUp: func() bool { return g.link.State() == protocol.LinkReady },
		})
		parts.Data = g.cellular
	}
	g.supervisor = supervisor.New(supervisor.Settings{
		Modem: modem.Settings{NetworkMode: c.Modem.NetworkMode, SMSC: c.Modem.SMSC, InitCommands: c.Modem.InitCommands, SendTimeout: c.Modem.SendTimeout.Duration},
		Board: c.Board.Resolve(), PowerCommand: c.Board.PowerCycleCommand,
		PIN: c.Modem.PIN, Number: c.Modem.Number, ProbeInterval: c.Modem.ProbeInterval.Duration,
	}, parts)
}

func (g *Gateway) assembleLink() (err error) {
	c, resync, pings := g.Config, clock.NewAlarm(), newPings()
	g.commands, err = command.New(command.Parts{
		Store: g.store, Events: g.events, Log: g.Log, Watchdog: g.Watchdog,
		Handlers: g.handlers(), Resync: resync.Ring, Ping: pings.offer, Remember: c.Retention.IDs.Duration,
	})
	carrier := &relay.Relay{
		Settings: relay.Settings{DeviceID: c.DeviceID, Heartbeat: c.MQTT.Heartbeat.Duration, BrokerAcks: c.MQTT.Ack == config.AckBroker},
		Parts: relay.Parts{
			Store: g.store, Events: g.events, Wall: g.wall, Health: g.Health, Log: g.Log, Watchdog: g.Watchdog,
			Submit: g.commands.Submit, Outstanding: g.outbox.Outstanding, Heartbeat: g.heartbeat, Resync: resync, Pings: pings, Pong: g.pong,
			TakeOver: g.fallback.Yield, Guest: func(session *link.Session) relay.Guest { return g.home.Visit(session) },
		},
	}
	g.link = link.New(link.Settings{
		Broker: c.MQTT.Broker, DeviceID: c.DeviceID, TopicPrefix: c.MQTT.TopicPrefix, ALPN: c.MQTT.ALPN, Keepalive: c.MQTT.Keepalive.Duration,
	}, link.Parts{
		Credentials: g.credentials, Dial: g.Machine.Dial, WatchRoutes: g.Machine.WatchRoutes,
		Serve: carrier.Serve, Wall: g.wall, Health: g.Health, Log: g.Log,
	})
	return err
}

// credentials reads the settings anew, so that a new password needs no restart.
// Those for another broker are not sent to this one.
func (g *Gateway) credentials() (link.Credentials, error) {
	if latest, err := config.Load(g.Config.Path); err == nil && latest.MQTT.Broker == g.Config.MQTT.Broker {
		return latest.MQTT.Credentials()
	}
	return g.Config.MQTT.Credentials()
}

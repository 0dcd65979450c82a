package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/broker"
)

const (
	// hurriedHeartbeat shows in seconds the idle traffic of many minutes.
	hurriedHeartbeat = 2 * time.Second
	// ackOnDisk is how long the gateway may put off writing an ack.
	ackOnDisk    = time.Second
	loneMessages = 5
	day          = 24 * time.Hour
)

// metered is a gateway whose use of the machine is counted.
type metered struct {
	*cellpost
	proxy *broker.Proxy
	disk  *disk // nil if none could be mounted
}

// usage is a reading of the meters, or the difference of two.
type usage struct {
	cpu                              time.Duration
	diskBytes, mqttBytes, heartbeats float64
}

func (b *bench) footprint(ctx context.Context) error {
	quick := []string{fmt.Sprintf("mqtt.heartbeat = %q", hurriedHeartbeat), fmt.Sprintf("mqtt.keepalive = %q", hurriedHeartbeat)}
	err := b.onMetered(ctx, nil, func(idle *metered) error {
		return b.onMetered(ctx, quick, func(hurried *metered) error { return b.idleUsage(ctx, idle, hurried) })
	})
	if err != nil {
		return err
	}
	return b.onMetered(ctx, noRateLimits, func(m *metered) error { return b.usageOfMessages(ctx, m) })
}

func (b *bench) onMetered(ctx context.Context, settings []string, use func(*metered) error) error {
	return b.onStand(ctx, usb.options(), func(s *stand) (err error) {
		var m metered
		var noDisk error
		m.disk, noDisk = mountDisk(s)
		if m.cellpost, err = b.installCellpost(s); err != nil {
			return err
		}
		if noDisk == nil {
			m.agent.DataDir = m.disk.mountPoint
		} else {
			b.saySkippedDisk.Do(func() { note("Skipped disk wear: %v.", noDisk) })
		}
		if m.proxy, err = m.cellpost.proxy(); err != nil {
			return err
		}
		if err := m.startWarm(ctx, m.proxy.URL(), settings...); err != nil {
			return err
		}
		if err := m.finishWriting(ctx); err != nil {
			return err
		}
		return use(&m)
	})
}

func (m *metered) finishWriting(ctx context.Context) error {
	if err := m.awaitStatus(ctx, "the acks", func(status protocol.Status) int { return status.UnackedEvents }); err != nil {
		return err
	}
	return sleep(ctx, ackOnDisk)
}

func (m *metered) read() (now usage, err error) {
	up, down := m.proxy.Bytes()
	now.mqttBytes, now.heartbeats = float64(up+down), float64(m.backend.heartbeats.Load())
	if now.cpu, err = cpuTimeOf(m.agent.PID()); err == nil && m.disk != nil {
		now.diskBytes, err = m.disk.written()
	}
	return now, err
}

func (m *metered) during(work func() error) (usage, error) {
	before, err := m.read()
	if err != nil {
		return usage{}, err
	}
	if err := work(); err != nil {
		return usage{}, err
	}
	after, err := m.read()
	return usage{after.cpu - before.cpu, after.diskBytes - before.diskBytes, after.mqttBytes - before.mqttBytes, after.heartbeats - before.heartbeats}, err
}

func (m *metered) showDiskBytes(count float64) string {
	if m.disk == nil {
		return absent
	}
	return showBytes(count)
}

func (b *bench) idleUsage(ctx context.Context, idle, hurried *metered) error {
	var traffic usage
	used, err := idle.during(func() (err error) {
		traffic, err = hurried.during(func() error { return sleep(ctx, b.Idle) })
		return err
	})
	resident, unread := memoryOf(idle.agent.PID(), "VmRSS")
	if err := cmp.Or(err, unread); err != nil {
		return err
	}
	heartbeatsADay := float64(day / b.defaults.MQTT.Heartbeat.Duration)
	header(fmt.Sprint("Idle for ", b.Idle), "")
	row("Resident", showBytes(resident))
	row("CPU, of one core", fmt.Sprintf("%.3f%%", 100*used.cpu.Seconds()/b.Idle.Seconds()))
	row("Written to disk", idle.showDiskBytes(used.diskBytes))
	row("MQTT a day", showBytes(traffic.mqttBytes/traffic.heartbeats*heartbeatsADay))
	note("MQTT bytes are both ways, without TCP or TLS. A day's are scaled from a second gateway, with a heartbeat and keepalive of %v.", hurriedHeartbeat)
	return nil
}

// usageOfMessages also tries lone messages, whose acks have no next commit to share.
func (b *bench) usageOfMessages(ctx context.Context, m *metered) error {
	header("For each message", "Written to disk", "MQTT", "CPU")
	for _, way := range bothWays {
		for _, series := range []struct {
			name  string
			count int
			pause time.Duration
		}{{"one after another", b.Singles, 0}, {"each alone", loneMessages, ackOnDisk}} {
			used, err := m.during(func() error { return m.passSingly(ctx, way, series.count, series.pause) })
			if err != nil {
				return err
			}
			count := float64(series.count)
			row(fmt.Sprintf("%s, %d %s", way.name, series.count, series.name),
				m.showDiskBytes(used.diskBytes/count), showBytes(used.mqttBytes/count), showTime(used.cpu/time.Duration(series.count)))
		}
	}
	return nil
}

func (m *metered) passSingly(ctx context.Context, way direction, count int, pause time.Duration) error {
	for i := range count {
		if i > 0 {
			if err := sleep(ctx, pause); err != nil {
				return err
			}
		}
		if _, err := m.pass(ctx, way, plain.messages(1)); err != nil {
			return err
		}
	}
	return m.finishWriting(ctx)
}

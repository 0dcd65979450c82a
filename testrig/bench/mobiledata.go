package main

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	day = 24 * time.Hour

	goalDataADay, goalFrugalDataAMonth = 1 * megabyte, 5 * megabyte
	longestMonth                       = 31
)

// chatter is how often an idle gateway speaks.
type chatter struct{ heartbeat, keepalive time.Duration }

// frugal pings within the five minutes after which many mobile networks forget a connection.
var frugal = chatter{heartbeat: 20 * time.Minute, keepalive: 4 * time.Minute}

func (c chatter) settings() []string {
	return []string{fmt.Sprintf("mqtt.heartbeat = %q", c.heartbeat), fmt.Sprintf("mqtt.keepalive = %q", c.keepalive)}
}

// wireUse is what a gateway's connection cost.
type wireUse struct{ connecting, idling, packets float64 }

func (u wireUse) eachPacket() float64 { return u.idling / u.packets }

// mobileData prices a heartbeat and a ping on gateways that send nothing else, and often. A
// third has the default settings, and shows whether anything else is sent.
func (b *bench) mobileData(ctx context.Context, p page) error {
	const often, never, hurriedWatch = 2 * time.Second, 18 * time.Hour, 40 * time.Second
	usual := chatter{b.defaults.MQTT.Heartbeat.Duration, b.defaults.MQTT.Keepalive.Duration}
	var heartbeats, pings, watched wireUse
	type job struct {
		chatter
		watch time.Duration
		use   *wireUse
	}
	err := sideBySide([]job{{chatter{often, never}, hurriedWatch, &heartbeats}, {chatter{never, often}, hurriedWatch, &pings}, {usual, b.idleWatch(), &watched}},
		func(_ int, j job) (err error) {
			*j.use, err = b.wireUseOf(ctx, j.chatter, j.watch)
			return err
		})
	if err != nil {
		return err
	}
	aDay := func(c chatter) float64 {
		return heartbeats.eachPacket()*float64(day/c.heartbeat) + pings.eachPacket()*float64(day/c.keepalive)
	}
	p.header("Idle mobile data, with TLS", "Heartbeat", "Keepalive", "A day", "A month")
	p.row("Default", usual.heartbeat.String(), usual.keepalive.String(),
		judged(showBytes(aDay(usual)), aDay(usual) <= goalDataADay), showBytes(longestMonth*aDay(usual)))
	p.row("Frugal", frugal.heartbeat.String(), frugal.keepalive.String(),
		showBytes(aDay(frugal)), judged(showBytes(longestMonth*aDay(frugal)), longestMonth*aDay(frugal) < goalFrugalDataAMonth))
	p.note("Goals: %s a day by default, and %s in %d days when frugal. Bytes are both ways, with IPv4 and TCP headers, from the kernel's counts for the socket. "+
		"A heartbeat costs %s and a ping %s; the table counts a ping in every keepalive, which is the most there can be. Watched for %v, the default "+
		"settings' packets, %.0f in all, came to %s a day. Connecting, with a certificate chain of one, costs %s more.",
		showBytes(goalDataADay), showBytes(goalFrugalDataAMonth), longestMonth, showBytes(heartbeats.eachPacket()), showBytes(pings.eachPacket()),
		b.idleWatch(), watched.packets, showBytes(watched.idling*float64(day/b.idleWatch())), showBytes(watched.connecting))
	return nil
}

func (b *bench) wireUseOf(ctx context.Context, c chatter, watch time.Duration) (use wireUse, err error) {
	attachments := []attachment{withBroker(true), withSubscriber, withRoundTrip(0), withSettings(c.settings()...)}
	err = b.onCellpost(ctx, usb.options(), attachments, func(c *cellpost) error {
		// A new connection acks each segment at once, and these messages get it past that.
		const messages = 10
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		if use.connecting, err = c.relay.onTheWire(); err != nil {
			return err
		}
		for range messages {
			if err := c.warmUp(ctx); err != nil {
				return err
			}
		}
		if err := c.awaitAcks(ctx); err != nil {
			return err
		}
		before, unread := c.relay.onTheWire()
		sent := c.relay.pieces.Load()
		interrupted := sleep(ctx, watch)
		after, err := c.relay.onTheWire()
		use.idling, use.packets = after-before, float64(c.relay.pieces.Load()-sent)
		return cmp.Or(interrupted, unread, err)
	})
	return use, err
}

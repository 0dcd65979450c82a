package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/retry"
)

// stableAfter is how long a connection must last to reset the backoff. Two
// clients with one id would otherwise evict each other at full speed.
const stableAfter = 10 * time.Second

// errBrokerURL quotes no URL, because it may hold a password.
var errBrokerURL = errors.New("backend: a broker must be a URL such as mqtts://host:8883, with the scheme mqtt, mqtts, ws or wss")

// address is one node. Its url has no credentials, so errors may quote it.
type address struct{ url, username, password string }

// brokers are the nodes of one cluster, which take turns.
type brokers struct {
	addresses []address
	next      int
}

func newBrokers(options Options) (*brokers, error) {
	urls := options.Brokers
	if options.Broker != "" {
		urls = append([]string{options.Broker}, urls...)
	}
	b := &brokers{}
	for _, text := range urls {
		broker, ok := reach.ParseBroker(text)
		if !ok {
			return nil, errBrokerURL
		}
		user := broker.User
		broker.User = nil
		password, _ := user.Password()
		b.addresses = append(b.addresses, address{broker.String(), cmp.Or(options.Username, user.Username()), cmp.Or(options.Password, password)})
	}
	return b, nil
}

// serveFunc makes one connection, and returns how long it was up and why it ended.
type serveFunc func(context.Context, address) (lasted time.Duration, err error)

// stayConnected is the reconnect loop. It calls retrying before each wait.
func (b *brokers) stayConnected(ctx context.Context, serve serveFunc, retrying func(reason error, wait time.Duration)) {
	for failures := 1; ; failures++ {
		lasted, err := b.tryEach(ctx, serve)
		if ctx.Err() != nil {
			return
		}
		if lasted >= stableAfter {
			failures = 1
		}
		wait := retry.Connection.Jitter(failures)
		retrying(err, wait)
		if !clock.Sleep(ctx, wait) {
			return
		}
	}
}

// tryEach goes from node to node without a pause, until one has taken the
// connection and lost it again, or all have refused.
func (b *brokers) tryEach(ctx context.Context, serve serveFunc) (lasted time.Duration, failures error) {
	for left := len(b.addresses); left > 0 && lasted == 0 && ctx.Err() == nil; left-- {
		to := b.addresses[b.next]
		b.next = (b.next + 1) % len(b.addresses)
		var err error
		lasted, err = serve(ctx, to)
		failures = errors.Join(failures, fmt.Errorf("%s: %w", to.url, err))
	}
	return lasted, failures
}

package backend

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Client serves all the gateways under one topic prefix. Its methods are safe
// for concurrent use.
type Client struct {
	options Options
	brokers *brokers

	// storeMu is held from deciding on a change until memory reflects it, so
	// that memory and the Store see changes in one order. It precedes mu.
	storeMu  sync.Mutex
	storeErr error         // set once, before broken is closed
	broken   chan struct{} // closed when the Store has failed

	mu              sync.Mutex // never held over I/O or a callback
	gateways        map[string]*served
	toStore, toSend *worklist
	running         bool
	servesFallback  bool
	handling        context.Context // nil while no handler may start
	handlers        sync.WaitGroup
}

// served is a gateway with the means to act on its decisions.
type served struct {
	*gateway
	busy     bool // a goroutine is handling its events
	timer    *time.Timer
	timerDue time.Time
	changed  chan struct{} // closed at the next change; nil while nobody waits
}

// New checks the options and loads the Store. It does not connect.
func New(options Options) (*Client, error) {
	if options.Store == nil || options.Handle == nil {
		return nil, errors.New("backend: Options.Store and Options.Handle are required")
	}
	options, err := options.completed()
	if err != nil {
		return nil, err
	}
	brokers, err := newBrokers(options)
	if err != nil {
		return nil, err
	}
	states, err := options.Store.Load()
	if err != nil {
		return nil, fmt.Errorf("backend: load the store: %w", err)
	}
	c := &Client{
		options:  options,
		brokers:  brokers,
		broken:   make(chan struct{}),
		gateways: map[string]*served{},
		toStore:  newWorklist(),
		toSend:   newWorklist(),
	}
	for id, state := range states {
		c.gateways[id] = &served{gateway: newGateway(id, state)}
	}
	return c, nil
}

// Run connects to the broker, and again whenever it must, until ctx ends or
// the Store fails. It waits for calls of Handle to return. If ctx ended, it
// returns nil and may be called again. Otherwise it returns the Store's error,
// and only a new Client can go on.
func (c *Client) Run(ctx context.Context) error {
	handling, stopHandling := context.WithCancel(ctx)
	defer stopHandling()
	if err := c.begin(handling); err != nil {
		return err
	}
	// The link outlives ctx a little, to carry the last acks.
	linking, stopLinking := context.WithCancel(context.WithoutCancel(ctx))
	var link sync.WaitGroup
	if len(c.brokers.addresses) > 0 {
		link.Go(func() { c.brokers.stayConnected(linking, c.serveConnection, c.retrying) })
	}

	c.keepStoring(ctx)

	stopHandling()
	c.mu.Lock()
	c.handling = nil
	c.mu.Unlock()
	c.handlers.Wait()
	err := c.storeProgress()
	stopLinking()
	link.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = false
	return err
}

func (c *Client) begin(handling context.Context) error {
	select {
	case <-c.broken:
		return c.storeErr
	default:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running {
		return errors.New("backend: Run is already running")
	}
	if len(c.brokers.addresses) == 0 && !c.servesFallback {
		return errors.New("backend: no gateway could reach this Client; set Options.Broker, or call FallbackHandler before Run")
	}
	c.running, c.handling = true, handling
	for _, g := range c.gateways {
		c.actOn(g)
	}
	return nil
}

// Online reports whether a gateway says that it is online and has not missed
// three heartbeats, or polls of the REST fallback. Only polls count while the
// Client itself is not connected.
func (c *Client) Online(deviceID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.gateways[deviceID]
	return g != nil && (g.presence.online(time.Now()) || g.rest.presence.online(time.Now()))
}

package main

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cellpost/cellpost/testrig/modemsim"
)

// stand is a simulated modem with one gateway on it, and the books on what passes.
type stand struct {
	dir, port string
	modem     *modemsim.Modem
	// daemon and submit are set by the gateway. submit hands it messages to send.
	daemon daemon
	submit func(context.Context, []message) error
	// strace holds the options to run the gateway under, if any.
	strace []string
	// largestBurst is lowered by a gateway that cannot take any size.
	largestBurst int
	// mayDoze is set for a peer, which may look for work only every few seconds.
	mayDoze bool

	handedOff *ledger // incoming, at the gateway's far side
	sent      *ledger // outgoing, at the modem
	answered  *ledger // commands, for a gateway that answers them

	lenient  bool
	cleanUps []func()
}

// onStand calls use, checks the books, and takes everything down again.
func (b *bench) onStand(ctx context.Context, options modemsim.Options, use func(*stand) error) error {
	dir, err := os.MkdirTemp(b.workDir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &stand{
		dir: dir, port: filepath.Join(dir, "modem"), largestBurst: math.MaxInt,
		handedOff: newLedger("incoming messages"), sent: newLedger("outgoing messages"), answered: newLedger("final answers"),
	}
	options.Link = s.port
	if s.modem, err = modemsim.New(options); err != nil {
		return err
	}
	s.atClose(s.modem.Close)
	defer s.close()
	s.recordSubmissions(takeAll)
	if err := use(s); err != nil || s.lenient {
		return err
	}
	const stragglers = 100 * time.Millisecond // for a repeat of the last message to show
	if err := sleep(ctx, stragglers); err != nil {
		return err
	}
	return s.settle(ctx)
}

// relent lets messages be lost or repeated, for a trial that is about just that.
func (s *stand) relent() {
	s.lenient = true
	s.handedOff.relent()
	s.sent.relent()
	s.answered.relent()
}

func (s *stand) path(name string) string { return filepath.Join(s.dir, name) }

func (s *stand) atClose(cleanUp func()) { s.cleanUps = append(s.cleanUps, cleanUp) }

func (s *stand) close() {
	for _, cleanUp := range slices.Backward(s.cleanUps) {
		cleanUp()
	}
}

// recordSubmissions joins parts as they come, so a repeated or missing part
// shows as an altered text.
func (s *stand) recordSubmissions(outcome func(modemsim.Submission) modemsim.Outcome) {
	type identity struct {
		to        string
		reference int
	}
	partial := map[identity]string{}
	s.modem.OnSubmit(func(part modemsim.Submission) modemsim.Outcome {
		decided := outcome(part)
		if decided.Error != 0 {
			return decided
		}
		id := identity{part.To, part.ConcatReference}
		partial[id] += part.Text
		if part.Part == part.Parts {
			s.sent.record(message{number: part.To, text: partial[id]}.key(), part.At)
			delete(partial, id)
		}
		return decided
	})
}

func takeAll(modemsim.Submission) modemsim.Outcome { return modemsim.Outcome{} }

// settle waits until nothing is under way, and the modem's memory is empty.
func (s *stand) settle(ctx context.Context) error {
	for _, books := range []*ledger{s.handedOff, s.sent, s.answered} {
		if _, err := books.wait(ctx); err != nil {
			return err
		}
	}
	return s.awaitEmptyModem(ctx)
}

func (s *stand) awaitEmptyModem(ctx context.Context) error {
	return pollDown(ctx, "the modem to be emptied", time.Millisecond, func() int { return s.modem.Held() + s.modem.Stored() })
}

// The places in bothWays.
const (
	inward = iota
	outward
)

// direction is one way through a gateway.
type direction struct {
	name string
	// offer starts messages on their way, and says when it did.
	offer func(*stand, context.Context, []message) (time.Time, error)
	// end is where they arrive.
	end func(*stand) *ledger
}

var (
	in  = direction{"In", (*stand).offerIncoming, func(s *stand) *ledger { return s.handedOff }}
	out = direction{"Out", (*stand).offerOutgoing, func(s *stand) *ledger { return s.sent }}
	// outAndReported ends only at the backend, with the final status.
	outAndReported = direction{"Out", (*stand).offerOutgoing, func(s *stand) *ledger { return s.answered }}

	bothWays = [...]direction{in, out}
)

// expectIncoming returns the messages' PDUs.
func (s *stand) expectIncoming(messages []message) (pdus []string) {
	for _, m := range messages {
		s.handedOff.expect(m.key())
		pdus = append(pdus, s.modem.Compose(m.number, m.text)...)
	}
	return pdus
}

func (s *stand) offerIncoming(_ context.Context, messages []message) (time.Time, error) {
	pdus := s.expectIncoming(messages)
	began := time.Now()
	s.modem.Deliver(pdus...)
	return began, nil
}

func (s *stand) offerOutgoing(ctx context.Context, messages []message) (time.Time, error) {
	for _, m := range messages {
		s.sent.expect(m.key())
	}
	began := time.Now()
	return began, s.submit(ctx, messages)
}

// pass returns how long messages took, from the offer to the last arrival.
func (s *stand) pass(ctx context.Context, way direction, messages []message) (time.Duration, error) {
	began, err := way.offer(s, ctx, messages)
	if err != nil {
		return 0, err
	}
	arrived, err := way.end(s).wait(ctx)
	if err != nil {
		return 0, err
	}
	return arrived.Sub(began), s.settle(ctx)
}

// warmUp keeps a gateway's start out of the figures.
func (s *stand) warmUp(ctx context.Context) error {
	for _, way := range []direction{out, in} {
		if _, err := s.pass(ctx, way, plain.messages(1)); err != nil {
			return err
		}
	}
	return nil
}

package modem

import (
	"context"
	"fmt"
	"strings"

	"github.com/cellpost/cellpost/agent/at"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

const noSMSC = 330

// Fate is what became of a PDU.
type Fate uint8

// The fates.
const (
	// NotTried: the modem was not fit to take it, or release said no.
	NotTried Fate = iota
	Sent
	// Refused: the modem or the network gave a cause.
	Refused
	// Unanswered: it may have left, and nothing tells.
	Unanswered
)

// Outcome is the result of Submit.
type Outcome struct {
	Fate      Fate
	Reference byte            // if Sent
	Verdict   retry.Verdict   // if Refused
	Error     *protocol.Error // unless Sent
}

// Submit sends one TPDU through the modem's service centre. It calls release
// once the modem holds the whole PDU and before it is told to send; if that
// fails, nothing leaves.
func (m *Modem) Submit(ctx context.Context, tpdu []byte, release func() error) Outcome {
	var lines []string
	var released bool
	err := m.onDuty(ctx, func() (err error) {
		prompted := false
		lines, released, err = m.conn.DoPrompted(ctx,
			at.Command{Line: fmt.Sprintf("AT+CMGS=%d", len(tpdu)), Reply: "+CMGS:", Timeout: queryTimeout},
			at.Payload{Text: fmt.Sprintf("00%X", tpdu), Timeout: m.settings.SendTimeout, Release: func() error {
				prompted = true
				return release()
			}})
		if refusal, refused := Refusal(err); refused && refusal.Code == noSMSC {
			m.forgot.Store(true) // the set-up reads it again, and puts it back
		}
		if prompted || outcomeOf(nil, false, err).Fate == Refused {
			m.tally(sending, nil)
		} else {
			m.tally(sending, err)
		}
		return err
	})
	return outcomeOf(lines, released, err)
}

// outcomeOf trusts a +CMGS line even without its OK, and nothing else as success.
func outcomeOf(lines []string, released bool, err error) Outcome {
	for _, line := range lines {
		if reference, ok := sentReference(line); ok {
			return Outcome{Fate: Sent, Reference: reference}
		}
	}
	if refusal, refused := Refusal(err); refused {
		verdict := verdictOn(refusal)
		// Before the prompt, an error without a clear cause is the modem's own.
		if released || verdict != retry.Unknown {
			return Outcome{Fate: Refused, Verdict: verdict, Error: protocol.Errorf(verdict.Class, codeOf(refusal), "the modem answered %v", refusal)}
		}
	}
	switch {
	case !released:
		return Outcome{Fate: NotTried, Error: protocol.Errorf(protocol.Transient, protocol.CodeModemUnavailable, "%v", err)}
	case err == nil:
		return Outcome{Fate: Unanswered, Error: protocol.Errorf(protocol.Transient, protocol.CodeNoAnswer, "the modem answered OK, but not that it had sent the message")}
	}
	return Outcome{Fate: Unanswered, Error: protocol.Errorf(protocol.Transient, protocol.CodeNoAnswer, "the modem took the message; then %v", err)}
}

func sentReference(line string) (byte, bool) {
	reference := at.Number(line, 0)
	return byte(reference), reference >= 0
}

func verdictOn(refusal *at.Error) retry.Verdict {
	if refusal.Family == at.CMS {
		return retry.CMS(refusal.Code)
	}
	return retry.CME(refusal.Code)
}

func codeOf(refusal *at.Error) protocol.Code {
	if refusal.Code == at.Unlisted {
		return "modem_error"
	}
	return protocol.Code(fmt.Sprintf("%s_%d", strings.ToLower(string(refusal.Family)), refusal.Code))
}

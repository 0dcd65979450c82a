package modem

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/at"
	"github.com/cellpost/cellpost/agent/pdu"
)

// USSD is what the network said in a USSD session.
type USSD struct {
	Text   string
	status int // <m> of TS 27.007
}

// Open reports that the network awaits a reply.
func (u USSD) Open() bool { return u.status == 1 }

var (
	// ussdCode leaves out whatever could end the AT string, or the command.
	ussdCode = regexp.MustCompile(`^[0-9A-Za-z*#+ .,:/@_-]+$`)

	ussdFailures = map[int]string{
		3: "another client answered",
		4: "the network does not support that code",
		5: "the network timed out",
	}
)

// CheckUSSDCode says why SendUSSD would refuse a code.
func CheckUSSDCode(code string) error {
	if len(code) > 182 || !ussdCode.MatchString(code) {
		return errors.New("code must be 1 to 182 digits, ASCII letters, spaces or *#+.,:/@_-")
	}
	return nil
}

// SendUSSD starts a session, or replies in the open one. Messages flow while it
// waits for the network. It is not for concurrent use.
func (m *Modem) SendUSSD(ctx context.Context, code string) (USSD, error) {
	if err := CheckUSSDCode(code); err != nil {
		return USSD{}, err
	}
	defer m.ussdAwaited.Store(false)
	err := m.onDuty(ctx, func() error {
		select {
		case <-m.ussd: // one that came as the last wait ended
		default:
		}
		m.ussdAwaited.Store(true)
		return m.slowly(ctx, fmt.Sprintf(`AT+CUSD=1,"%s",15`, code))
	})
	if err != nil {
		return USSD{}, err
	}
	timer := time.NewTimer(networkTimeout)
	defer timer.Stop()
	select {
	case answer := <-m.ussd:
		if failure, failed := ussdFailures[answer.status]; failed {
			return USSD{}, errors.New(failure)
		}
		return answer, nil
	case <-timer.C:
		_ = m.onDuty(ctx, func() error { return m.set(ctx, "AT+CUSD=2") })
		return USSD{}, fmt.Errorf("the network did not answer in %v", networkTimeout)
	case <-m.Gone():
		return USSD{}, at.ErrPortGone
	case <-ctx.Done():
		return USSD{}, ctx.Err()
	}
}

func (m *Modem) ussdNotice(u at.Unsolicited) {
	answer := parseUSSD(u.Line)
	if m.ussdAwaited.Swap(false) {
		select {
		case m.ussd <- answer:
		default:
		}
	} else if answer.Text != "" {
		m.listener.USSD(answer.Text)
	}
}

// parseUSSD reads `+CUSD: <m>[,"<text>",<dcs>]`. The text may hold quotes.
func parseUSSD(line string) USSD {
	head, rest, _ := strings.Cut(line, `"`)
	answer := USSD{status: at.Number(head, 0)}
	end := strings.LastIndex(rest, `"`)
	if end < 0 {
		return answer
	}
	answer.Text = strings.ToValidUTF8(rest[:end], "\uFFFD")
	scheme := at.Number(":"+rest[end+1:], 1)
	if octets, err := hex.DecodeString(rest[:end]); err == nil && isUCS2(scheme) {
		if scheme == ucs2AfterLanguage {
			octets = octets[min(2, len(octets)):]
		}
		answer.Text = pdu.DecodeUCS2(octets)
	}
	return answer
}

// ucs2AfterLanguage is the scheme whose first two octets name the language.
const ucs2AfterLanguage = 0x11

// isUCS2 reads a cell-broadcast coding scheme (TS 23.038, 5). Some networks
// send the SMS scheme 8 in its place.
func isUCS2(scheme int) bool {
	return scheme == 0x08 || scheme == ucs2AfterLanguage || scheme&0xEC == 0x48 || scheme&0xFC == 0x98
}

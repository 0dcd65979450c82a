package laptop

import (
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Message is what is typed after send: on a laptop, on a gateway, or at its console.
type Message struct {
	To      string        `arg:"" help:"The number, without spaces, such as +15550100123."`
	Text    []string      `arg:"" help:"The message, in quotes. In a script, put the flags first, and -- before the number."`
	Wait    bool          `help:"Follow the message to its final state."`
	Timeout time.Duration `default:"5m" placeholder:"5m" help:"How long --wait waits. With --broker it bounds all, connecting included."`
	ID      string        `placeholder:"ID" help:"The command's id. The same id again sends nothing."`
	Exact   bool          `help:"The number is the first word alone, though digits follow it."`
}

// SMS refuses a line in which the number may go on past its first word.
func (m Message) SMS() (protocol.SendSMS, error) {
	for _, word := range m.Text {
		if m.Exact || strings.ContainsFunc(word, unicode.IsLetter) {
			break
		}
		if strings.ContainsAny(word, "0123456789") {
			return protocol.SendSMS{}, errors.New("nothing was sent, since it is not clear where the number ends. Type it without spaces; if the text does begin with digits, add --exact at the end")
		}
	}
	return protocol.SendSMS{To: m.To, Body: strings.Join(m.Text, " ")}, nil
}

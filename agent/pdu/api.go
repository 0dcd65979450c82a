// Package pdu is the SMS codec (3GPP TS 23.038 and 23.040).
package pdu

import (
	"errors"
	"time"
)

type Kind uint8

const (
	KindDeliver Kind = iota
	KindSubmit
	KindStatusReport
)

type Encoding string

const (
	GSM7     Encoding = "gsm7"
	UCS2     Encoding = "ucs2"
	EightBit Encoding = "8bit"
)

type Concat struct {
	Reference    uint16
	Wide         bool
	Total, Index int
}
type Ports struct{ Source, Destination uint16 }
type Status byte

func (s Status) Final() bool     { return s < 0x20 || s > 0x3F }
func (s Status) Delivered() bool { return s == 0 }
func (s Status) String() string  { return "" }

type Message struct {
	Kind                   Kind
	Address                string
	Time                   time.Time
	Reference              byte
	Status                 Status
	Encoding               Encoding
	Flash, Silent, Waiting bool
	Concat                 *Concat
	Ports                  *Ports
}
type Content struct {
	Encoding Encoding
	Text     string
	Data     []byte
}
type Submit struct {
	To, Text        string
	Report, Flash   bool
	Validity        time.Duration
	ConcatReference byte
}

var errUnwritten = errors.New("pdu: not written yet")

func Decode(hexPDU string) (Message, error)    { return Message{}, errUnwritten }
func (m Message) Fingerprint() [16]byte        { return [16]byte{} }
func Join(parts []Message) Content             { return Content{} }
func ParseNumber(typed string) (string, error) { return "", errUnwritten }
func CountParts(text string) int               { return 1 }
func (s Submit) Encode() ([][]byte, error)     { return nil, errUnwritten }
func DecodeUCS2(octets []byte) string          { return "" }

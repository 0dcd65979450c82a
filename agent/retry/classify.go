package retry

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Blame says what a refusal to send is evidence against.
type Blame uint8

// The things to blame.
const (
	BlameUnclear Blame = iota // the message, or a SIM that is barred or out of credit
	BlameMessage              // this recipient or PDU
	BlameNetwork              // congestion
	BlameService              // the modem cannot send anything at present
)

// Verdict is the class of a modem's error code.
type Verdict struct {
	Class protocol.Class
	Blame Blame
	// MaybeSent marks a failure that can hide a success.
	MaybeSent bool
}

type span struct{ from, to int }

type rule struct {
	verdict Verdict
	cms     []span
	cme     []span
}

// CMS 1-127 are the RP causes of TS 24.011, 128-255 the TP-FCS of TS 23.040,
// and the rest are from TS 27.005, TS 27.007 and SIMCom's AT manual.
var rules = []rule{
	{Verdict{Class: protocol.Terminal, Blame: BlameMessage},
		[]span{{1, 1}, {30, 30}, {128, 176}, {195, 199}}, nil},
	{Verdict{Class: protocol.Terminal},
		[]span{{21, 21}, {29, 29}, {69, 69}}, nil},
	{Verdict{Class: protocol.Auth},
		[]span{{8, 8}, {10, 10}, {28, 28}, {50, 50}, {193, 193}},
		[]span{{32, 32}, {103, 113}, {133, 133}, {149, 149}}},
	{Verdict{Class: protocol.Auth, Blame: BlameService},
		[]span{{310, 313}, {315, 318}},
		[]span{{5, 7}, {10, 13}, {15, 18}, {40, 47}}},
	{Verdict{Class: protocol.Throttled, Blame: BlameNetwork},
		[]span{{42, 42}, {47, 47}, {192, 192}}, nil},
	{Verdict{Class: protocol.Transient, Blame: BlameMessage},
		[]span{{27, 27}}, nil},
	{Verdict{Class: protocol.Transient, Blame: BlameNetwork},
		[]span{{301, 302}}, []span{{3, 3}, {134, 134}, {148, 148}, {257, 258}}},
	{Verdict{Class: protocol.Transient, Blame: BlameService},
		[]span{{314, 314}, {331, 331}}, []span{{14, 14}, {30, 30}}},
	{Verdict{Class: protocol.Internal, Blame: BlameService},
		[]span{{330, 330}}, nil},
	{Verdict{Class: protocol.Internal, Blame: BlameMessage},
		[]span{{81, 81}, {95, 99}, {208, 212}, {303, 305}, {320, 322}, {340, 342}},
		[]span{{4, 4}, {20, 27}}},
}

// Unknown is the verdict on every failure that has no better one.
var Unknown = Verdict{Class: protocol.Transient, MaybeSent: true}

// CMS classes a +CMS ERROR code.
func CMS(code int) Verdict { return lookUp(code, func(r rule) []span { return r.cms }) }

// CME classes a +CME ERROR code.
func CME(code int) Verdict { return lookUp(code, func(r rule) []span { return r.cme }) }

func lookUp(code int, spans func(rule) []span) Verdict {
	for _, r := range rules {
		for _, s := range spans(r) {
			if s.from <= code && code <= s.to {
				return r.verdict
			}
		}
	}
	return Unknown
}

// Connack classes the return code with which an MQTT 3.1.1 broker refuses.
func Connack(code byte) protocol.Class {
	const badPassword, notAuthorised = 4, 5
	if code == badPassword || code == notAuthorised {
		return protocol.Auth
	}
	return protocol.Transient
}

// HTTP classes the status of a request that failed.
func HTTP(status int) protocol.Class {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return protocol.Auth
	case status == http.StatusTooManyRequests:
		return protocol.Throttled
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return protocol.Transient
	}
	return protocol.Terminal
}

// certificateAlerts are those of RFC 8446 with which a server refuses a client's
// certificate, or the lack of one: under TLS 1.2 that is a handshake failure (40).
var certificateAlerts = []tls.AlertError{40, 42, 43, 44, 45, 46, 48, 49, 51, 116}

// Network classes an error of dialling or of TLS. A certificate that either
// side refuses is a credential; all else passes.
func Network(err error) protocol.Class {
	if _, refused := errors.AsType[*tls.CertificateVerificationError](err); refused {
		return protocol.Auth
	}
	// crypto/tls has no exported type for the peer's alerts.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		for _, alert := range certificateAlerts {
			if op.Err.Error() == alert.Error() {
				return protocol.Auth
			}
		}
	}
	return protocol.Transient
}

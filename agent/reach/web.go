package reach

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
)

const (
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
	longestPause   = 24 * time.Hour
)

// Network is a machine's way out.
type Network struct {
	Dial       func(ctx context.Context, network, address string) (net.Conn, error)
	LacksRoute func(cause error) bool
}

// System is this machine's. TCP's keepalive is off, since it costs mobile data.
var System = Network{Dial: (&net.Dialer{KeepAlive: -1}).DialContext, LacksRoute: LacksRoute}

// Web is an HTTP client for one server.
type Web struct {
	transport  *http.Transport
	wall       *clock.Wall
	lacksRoute func(error) bool
}

// Web returns a client that calls trust for each new TLS connection, so that a
// mended file needs no restart. With keep, connections are used again, and a
// request may then be repeated unasked if one breaks.
func (n Network) Web(wall *clock.Wall, trust func() (*tls.Config, error), keep bool) *Web {
	sessions := tls.NewLRUClientSessionCache(1) // which spares the certificates' bytes
	handshake := func(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
		conn, err := n.Dial(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		config.ServerName, _, _ = net.SplitHostPort(address)
		config.ClientSessionCache = sessions
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			conn.Close()
			return nil, err
		}
		return secure, nil
	}
	return &Web{wall: wall, lacksRoute: n.LacksRoute, transport: &http.Transport{
		DialContext: n.Dial,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			config, err := trust()
			if err != nil {
				return nil, err
			}
			// The transport lets a dial outlive its request.
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			return Verified(wall, config, func(config *tls.Config) (net.Conn, error) { return handshake(ctx, address, config) })
		},
		DisableKeepAlives: !keep, IdleConnTimeout: 90 * time.Second, MaxResponseHeaderBytes: maxHeaderBytes,
	}}
}

// redirect returns where an answer points, if that is the same server or its own
// https, and the method, and so the body, may stay as it is.
func redirect(request *http.Request, answer Answer) (to *url.URL, follow bool) {
	keepsMethod := answer.Status == http.StatusTemporaryRedirect || answer.Status == http.StatusPermanentRedirect
	isGet := request.Method == http.MethodGet && http.StatusMovedPermanently <= answer.Status && answer.Status <= http.StatusSeeOther
	from := request.URL
	to, err := from.Parse(answer.location)
	if err != nil || answer.location == "" || !keepsMethod && !isGet {
		return nil, false
	}
	sameServer := to.Scheme == from.Scheme && to.Port() == from.Port()
	upgrade := from.Scheme == "http" && to.Scheme == "https" && from.Port() == "" && to.Port() == ""
	return to, strings.EqualFold(to.Hostname(), from.Hostname()) && (sameServer || upgrade)
}

// NetworkPoll spaces the tries with no network, which send nothing.
const NetworkPoll = 5 * time.Second

// ErrNoNetwork is a request that failed because this machine has no network.
var ErrNoNetwork = errors.New("this machine has no network")

// Answer is what a server said.
type Answer struct {
	Status      int
	ContentType string
	// Body is cut at the limit, and then Cut is set.
	Body []byte
	Cut  bool
	// Broken is why the body ended early, if it did.
	Broken     error
	RetryAfter time.Duration
	// Handled is the status of an earlier answer that sent us on after a script may
	// have run (302 or 303), or 0. It is set with an error too.
	Handled  int
	location string
}

// Succeeded reports a 2xx.
func (a Answer) Succeeded() bool { return a.Status/100 == 2 }

// String describes the status, and nothing that the server chose to write.
func (a Answer) String() string {
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", a.Status, http.StatusText(a.Status)))
	if a.Status/100 == 3 {
		text += ", a redirect that is not followed or leads nowhere; set the final URL"
	}
	return text
}

// Do makes a request whose body is a bytes.Reader, within a time that includes the body's first limit bytes.
// Its errors hold neither the URL nor anything that the server sent, since
// either may hold a message.
func (w *Web) Do(request *http.Request, within time.Duration, limit int) (Answer, error) {
	ctx, cancel := context.WithTimeout(request.Context(), within)
	defer cancel()
	if user := request.URL.User; user != nil { // a header outlives a redirect
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	request.Header.Set("User-Agent", "cellpost")
	for redirects, handled := 0, 0; ; redirects++ {
		request = request.WithContext(ctx)
		answer, err := w.once(request, within, limit)
		answer.Handled = handled
		to, follow := redirect(request, answer)
		if !follow || redirects == maxRedirects {
			return answer, err
		}
		if answer.Status == http.StatusFound || answer.Status == http.StatusSeeOther {
			handled = answer.Status
		}
		request = request.Clone(ctx)
		request.URL, request.Host = to, to.Host
		if request.Body, err = request.GetBody(); err != nil {
			return answer, err
		}
	}
}

func (w *Web) once(request *http.Request, within time.Duration, limit int) (Answer, error) {
	ctx := request.Context()
	response, err := w.transport.RoundTrip(request)
	if err != nil {
		return Answer{}, w.explain(ctx, err, within)
	}
	defer response.Body.Close()
	header := response.Header
	answer := Answer{Status: response.StatusCode, ContentType: header.Get("Content-Type"), RetryAfter: w.retryAfter(header), location: header.Get("Location")}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); err != nil {
		answer.Broken = w.explain(ctx, err, within)
	}
	if answer.Cut = len(answer.Body) > limit; answer.Cut {
		answer.Body = answer.Body[:limit]
	}
	return answer, nil
}

// Close drops the connections that are kept for the next request.
func (w *Web) Close() { w.transport.CloseIdleConnections() }

func (w *Web) explain(ctx context.Context, err error, within time.Duration) error {
	_, ofCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case ofCertificate:
	case w.lacksRoute(err):
		return ErrNoNetwork
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("no answer came within %v", within)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server closed the connection before it had answered")
	case strings.Contains(err.Error(), "malformed"), strings.Contains(err.Error(), `"`): // net/http quotes what it cannot parse
		return errors.New("the answer is not valid HTTP")
	}
	return plainError{err}
}

// retryAfter reads seconds or a date. The date counts from the server's own
// clock, since ours may be unset.
func (w *Web) retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(longestPause/time.Second))) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = w.wall.Stamp()
	}
	return min(max(until.Sub(now), 0), longestPause)
}

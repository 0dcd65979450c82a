package update

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/cellpost/cellpost/agent/clock"
	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/reach"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/update/handover"
)

const (
	pieceBytes   = 1 << 20
	maxRedirects = 10
	longestStall = time.Minute
	longest      = 12 * time.Hour
	// Tries in a row that bring nothing new: few until the server has sent
	// something, since the URL may be wrong; then enough for ten minutes of outage.
	firstTries, laterTries = 3, 16
)

var (
	pauses     = retry.Backoff{First: time.Second, Cap: time.Minute}
	errStalled = fmt.Errorf("nothing came for %v", longestStall)
)

// download fills a part.
type download struct {
	address string
	part    *part
	client  *http.Client
	report  func(handover.Progress)
	// check is asked once, of the head, to spare the rest of a bundle that would be refused.
	check   func(context.Context) *protocol.Error
	checked bool
	// spliced says that the part has come in more than one response.
	spliced bool
}

// newClient follows redirects to any host, as release pages need: the signature
// vouches for a bundle, whoever serves it. Nor need the clock be right.
func newClient() *http.Client {
	wall := clock.NewWall(clock.System, func() bool { return false })
	return &http.Client{
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.Header.Del("Referer"); len(via) > maxRedirects { // the URL may hold a token
				return http.ErrUseLastResponse
			}
			return nil
		},
		Transport: &http.Transport{
			DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				return reach.Verified(wall, &tls.Config{MinVersion: tls.VersionTLS12}, func(config *tls.Config) (net.Conn, error) {
					return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: longestStall}, Config: config}).DialContext(ctx, network, address)
				})
			},
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: pieceBytes,
		},
	}
}

func (d *download) complete(ctx context.Context) *protocol.Error {
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	d.checked = false
	most, failures, tries := d.part.size, 0, firstTries
	for {
		failure := d.fetch(ctx)
		if !mayPass(failure) || failure.Code != protocol.CodeDownloadFailed {
			return failure
		}
		if d.part.size > most {
			most, failures, tries = d.part.size, 0, laterTries
		}
		if failures++; failures == tries || !clock.Sleep(ctx, pauses.Wait(failures)) {
			return failure
		}
	}
}

// mayPass reports whether there is a failure that a later try could get past.
func mayPass(failure *protocol.Error) bool {
	return failure != nil && (failure.Class == protocol.Transient || failure.Class == protocol.Throttled)
}

// fetch asks once for what is missing.
func (d *download) fetch(ctx context.Context) *protocol.Error {
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(longestStall, func() { cancel(errStalled) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(watched, http.MethodGet, d.address, nil)
	if err != nil {
		return broken(err)
	}
	if d.part.size > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.part.size))
	}
	response, err := d.client.Do(request)
	if err != nil {
		return broken(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		if err := d.part.empty(); err != nil {
			return cannotSave(err)
		}
		d.spliced = false
	case status == http.StatusPartialContent:
		d.spliced = true
	case status == http.StatusRequestedRangeNotSatisfiable && d.part.size > 0:
		d.spliced = true
		return nil // all of it is here, as the installer will confirm
	default:
		return protocol.Errorf(retry.HTTP(status), protocol.CodeDownloadFailed, "the server answers %d %s", status, http.StatusText(status))
	}
	var total int64
	if response.ContentLength >= 0 {
		total = d.part.size + min(response.ContentLength, handover.MaxBytes+1)
	}
	return d.save(ctx, lively{response.Body, stall}, total)
}

func (d *download) save(ctx context.Context, body io.Reader, total int64) *protocol.Error {
	var piece bytes.Buffer
	for ended := false; ; {
		if max(total, d.part.size) > handover.MaxBytes {
			return protocol.Errorf(protocol.Terminal, protocol.CodeBadBundle, "a bundle has at most %d MiB, and this file has more", handover.MaxBytes>>20)
		}
		d.report(handover.Progress{Stage: handover.Downloading, Done: d.part.size, Total: total})
		if ended {
			return nil
		}
		if failure := d.part.roomFor(max(total-d.part.size, pieceBytes)); failure != nil {
			return failure
		}
		if !d.checked && d.part.size >= handover.HeadBytes {
			if refusal := d.check(ctx); refusal != nil {
				return refusal
			}
			d.checked = true
		}
		piece.Reset()
		_, err := io.CopyN(&piece, body, pieceBytes)
		if failure := d.part.add(piece.Bytes()); failure != nil {
			return failure
		}
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return broken(err)
		}
	}
}

// broken leaves out the URL, which may hold a token.
func broken(err error) *protocol.Error {
	if wrapper, is := errors.AsType[*url.Error](err); is {
		err = wrapper.Err
	}
	return protocol.Errorf(protocol.Transient, protocol.CodeDownloadFailed, "the download broke off: %v", err)
}

// lively puts off a timer for as long as bytes come.
type lively struct {
	io.Reader
	stall *time.Timer
}

func (l lively) Read(p []byte) (int, error) {
	l.stall.Reset(longestStall)
	return l.Reader.Read(p)
}

package virtualtime

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cellpost/cellpost/agent/reach"
)

// web is the servers that a gateway can reach, each on a pipe.
type web struct {
	unplugged atomic.Bool

	mu      sync.Mutex
	servers map[string]http.HandlerFunc // by host; others refuse the connection
	dials   map[string][]time.Time
	visits  []visit
}

// visit is a request that a server got.
type visit struct {
	*http.Request
	body string
}

func newWeb() *web {
	return &web{servers: map[string]http.HandlerFunc{}, dials: map[string][]time.Time{}}
}

func (w *web) network() reach.Network {
	return reach.Network{Dial: w.dial, LacksRoute: func(err error) bool { return errors.Is(err, syscall.ENETUNREACH) }}
}

func (w *web) serve(host string, handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.servers[host] = handler
}

func (w *web) dial(_ context.Context, _, address string) (net.Conn, error) {
	if w.unplugged.Load() {
		return nil, syscall.ENETUNREACH
	}
	host, _, _ := net.SplitHostPort(address)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dials[host] = append(w.dials[host], time.Now())
	handler := w.servers[host]
	if handler == nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	go w.answer(far, handler)
	return near, nil
}

func (w *web) answer(conn net.Conn, handler http.HandlerFunc) {
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(strings.NewReader(string(body)))
	w.mu.Lock()
	w.visits = append(w.visits, visit{request, string(body)})
	w.mu.Unlock()
	recorder := httptest.NewRecorder()
	handler(recorder, request)
	response := recorder.Result()
	defer response.Body.Close()
	response.Close = true
	_ = response.Write(conn) // the gateway may have given up
}

func (w *web) dialled(host string) []time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dials[host]
}

func (w *web) visited(host string) (visits []visit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, v := range w.visits {
		if v.Host == host {
			visits = append(visits, v)
		}
	}
	return visits
}

// texts returns the query's t of each request.
func (w *web) texts(host string) string {
	var all []string
	for _, v := range w.visited(host) {
		all = append(all, v.URL.Query().Get("t"))
	}
	return strings.Join(all, "|")
}

func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

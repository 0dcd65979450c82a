package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
)

// dialWebSocket stands in for paho's, which hides the status of a refusal.
func dialWebSocket(ctx context.Context, dialer *net.Dialer, broker *url.URL, config *tls.Config) (net.Conn, error) {
	conn, response, err := (&websocket.Dialer{
		NetDialContext: dialer.DialContext, TLSClientConfig: config, HandshakeTimeout: connectTimeout,
		Proxy: http.ProxyFromEnvironment, Subprotocols: []string{"mqtt"},
	}).DialContext(ctx, broker.String(), nil)
	if response != nil {
		response.Body.Close()
	}
	switch {
	case err == nil:
		return &webSocket{Conn: conn}, nil
	case response == nil:
		return nil, err
	}
	err = fmt.Errorf("the server answered the WebSocket request with HTTP status %d", response.StatusCode)
	if retry.HTTP(response.StatusCode) == protocol.Auth {
		err = refused{err}
	}
	return nil, err
}

// webSocket makes a stream of binary messages.
type webSocket struct {
	*websocket.Conn
	message io.Reader
	writing sync.Mutex // paho pings from a goroutine of its own
}

func (w *webSocket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if w.message == nil {
			_, w.message, err = w.NextReader()
		} else if n, err = w.message.Read(p); errors.Is(err, io.EOF) {
			w.message, err = nil, nil
		}
	}
	if _, closed := errors.AsType[*websocket.CloseError](err); closed {
		err = io.EOF
	}
	return n, err
}

func (w *webSocket) Write(p []byte) (int, error) {
	w.writing.Lock()
	defer w.writing.Unlock()
	if err := w.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *webSocket) SetWriteDeadline(t time.Time) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.Conn.SetWriteDeadline(t)
}

func (w *webSocket) SetDeadline(t time.Time) error {
	return errors.Join(w.SetReadDeadline(t), w.SetWriteDeadline(t))
}

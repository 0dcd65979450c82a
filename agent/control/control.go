// Package control is the running agent's API for the command line: HTTP on a
// Unix socket in data_dir. Whoever may open that directory may use it.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cellpost/cellpost/agent/deadletter"
	"github.com/cellpost/cellpost/agent/protocol"
)

const (
	socketName = "control.sock"
	timeout    = 30 * time.Second
)

// ErrNotRunning means that no agent listens on the data_dir.
var ErrNotRunning = errors.New("the agent is not running")

// Agent is what the API asks.
type Agent interface {
	Status() (protocol.Status, error)
	DeadLetters() ([]deadletter.Letter, error)
	// DropDeadLetter drops all for an id of 0, and returns how many it dropped.
	DropDeadLetter(id uint64) (int, error)
}

// withSocketPath goes through a descriptor of the directory, since a socket's
// path may be only 107 bytes long.
func withSocketPath[T any](dataDir string, use func(path string) (T, error)) (T, error) {
	dir, err := os.Open(dataDir)
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

// Serve answers in the background until stop is called. The caller must hold the data_dir's lock.
func Serve(dataDir string, agent Agent) (stop func(), err error) {
	listener, err := withSocketPath(dataDir, func(path string) (*net.UnixListener, error) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // by then the path means something else
		return listener, os.Chmod(path, 0o660)
	})
	if err != nil {
		return nil, fmt.Errorf("make the control socket in %s: %w", dataDir, err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /v1/status", answer(func(*http.Request) (protocol.Status, error) { return agent.Status() }))
	routes.Handle("GET /v1/dead", answer(func(*http.Request) ([]deadletter.Letter, error) { return agent.DeadLetters() }))
	routes.Handle("DELETE /v1/dead/{id}", answer(func(r *http.Request) (int, error) {
		id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
		if err != nil {
			return 0, err
		}
		return agent.DropDeadLetter(id)
	}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: timeout}
	go server.Serve(listener) //nolint:errcheck // it ends only by stop
	return func() {
		server.Close()
		_ = os.Remove(filepath.Join(dataDir, socketName))
	}, nil
}

func answer[T any](ask func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := ask(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // the client has gone
	}
}

// Client is the Agent of a data_dir, from another process.
type Client struct{ DataDir string }

// Status implements Agent.
func (c Client) Status() (protocol.Status, error) {
	return call[protocol.Status](c, http.MethodGet, "/v1/status")
}

// DeadLetters implements Agent.
func (c Client) DeadLetters() ([]deadletter.Letter, error) {
	return call[[]deadletter.Letter](c, http.MethodGet, "/v1/dead")
}

// DropDeadLetter implements Agent.
func (c Client) DropDeadLetter(id uint64) (int, error) {
	return call[int](c, http.MethodDelete, fmt.Sprint("/v1/dead/", id))
}

func call[T any](c Client, method, path string) (value T, err error) {
	conn, err := withSocketPath(c.DataDir, func(path string) (net.Conn, error) { return net.DialTimeout("unix", path, timeout) })
	if errors.Is(err, fs.ErrPermission) {
		return value, fmt.Errorf("this user may not open %s; use sudo, or join the group that owns it", c.DataDir)
	}
	if err != nil {
		return value, fmt.Errorf("%w on data_dir %s", ErrNotRunning, c.DataDir)
	}
	defer conn.Close()
	client := http.Client{Timeout: timeout, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}}
	request, err := http.NewRequest(method, "http://cellpost"+path, nil)
	if err != nil {
		return value, err
	}
	response, err := client.Do(request)
	if err != nil {
		return value, fmt.Errorf("the agent does not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(response.Body)
		return value, fmt.Errorf("the agent says: %s", strings.TrimSpace(string(why)))
	}
	err = json.NewDecoder(response.Body).Decode(&value)
	return value, err
}

package update

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/retry"
	"github.com/cellpost/cellpost/agent/update/handover"
	"github.com/cellpost/cellpost/testrig/harness"
)

const bundleBytes = 3<<20 + 17

func noise(seed byte) []byte {
	content := make([]byte, bundleBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

var genuine, other = noise(1), noise(2)

func TestMain(m *testing.M) {
	pauses = retry.Backoff{First: time.Millisecond, Cap: time.Millisecond}
	m.Run()
}

var must = harness.Must

// stage has a web server, and an installer that takes only the genuine bundle.
type stage struct {
	*testing.T
	Update
	url    string
	mu     sync.Mutex
	ranges []string
}

// newStage answers each request with the next handler, and then with the last for ever.
func newStage(t *testing.T, refusal *protocol.Error, handlers ...http.HandlerFunc) *stage {
	run, err := os.MkdirTemp("", "run") // short enough for a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(run) })
	s := &stage{T: t, Update: Update{DataDir: t.TempDir(), Installer: handover.Dir(run)}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		handler := handlers[min(len(s.ranges), len(handlers)-1)]
		s.ranges = append(s.ranges, r.Header.Get("Range"))
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/bundle?token=secret"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.Installer.Socket()})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			request, file, _ := handover.Receive(conn)
			content, _ := io.ReadAll(io.NewSectionReader(file, 0, handover.MaxBytes))
			reply := handover.Reply{Version: "v2", Error: refusal}
			if request.NoBundle && refusal != nil && refusal.Code != protocol.CodeNoUpdateKey {
				reply.Error = nil
			}
			if !request.CheckOnly && !bytes.Equal(content, genuine) {
				reply.Error = protocol.Errorf(protocol.Terminal, protocol.CodeBadBundle, "damaged")
			}
			_ = json.NewEncoder(conn).Encode(reply)
			file.Close()
			conn.Close()
		}
	}()
	return s
}

func serves(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func breaksAt(end int, content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		from, status := 0, http.StatusOK
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from); err == nil {
			status = http.StatusPartialContent
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(content)-from))
		w.WriteHeader(status)
		_, _ = w.Write(content[from:end])
	}
}

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func promises(size int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(size)) }
}

func ignoresRange(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(genuine) }

func hangsUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func (s *stage) ends(code protocol.Code, filesLeft int) (class protocol.Class) {
	s.Helper()
	version, failure := s.From(s.Context(), s.url)
	if code == "" && (failure != nil || version != "v2") || code != "" && (failure == nil || failure.Code != code || strings.Contains(failure.Message, "secret")) {
		s.Errorf("got %q and %v, want the code %q", version, failure, code)
	}
	if left, _ := filepath.Glob(s.DataDir + "/download-*"); len(left) != filesLeft {
		s.Errorf("left %q", left)
	}
	if failure != nil {
		class = failure.Class
	}
	return class
}

func (s *stage) asked(ranges ...string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.ranges, ranges) {
		s.Errorf("asked for %q, want %q", s.ranges, ranges)
	}
}

func TestADownloadAsksOnlyForWhatIsMissing(t *testing.T) {
	type handlers = []http.HandlerFunc
	for name, c := range map[string]struct {
		handlers handlers
		ranges   []string
		code     protocol.Code
	}{
		"whole": {handlers{serves(genuine)}, []string{""}, ""},
		"broken twice": {
			handlers{breaksAt(1000, genuine), answers(503), hangsUp, breaksAt(2000000, genuine), serves(genuine)},
			[]string{"", "bytes=1000-", "bytes=1000-", "bytes=1000-", "bytes=2000000-"}, "",
		},
		"from a server without ranges": {handlers{breaksAt(1000, genuine), ignoresRange}, []string{"", "bytes=1000-"}, ""},
		"replaced meanwhile":           {handlers{breaksAt(1000, other), serves(genuine)}, []string{"", "bytes=1000-", ""}, ""},
		"replaced by a smaller one": {
			handlers{breaksAt(4000000, slices.Concat(other, other)), serves(genuine)}, []string{"", "bytes=4000000-", ""}, "",
		},
		"damaged":      {handlers{serves(other)}, []string{""}, protocol.CodeBadBundle},
		"missing":      {handlers{answers(404)}, []string{""}, protocol.CodeDownloadFailed},
		"never served": {handlers{hangsUp}, []string{"", "", ""}, protocol.CodeDownloadFailed},
		"too large":    {handlers{promises(handover.MaxBytes + 1)}, []string{""}, protocol.CodeBadBundle},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil, c.handlers...)
			s.ends(c.code, 0)
			s.asked(c.ranges...)
		})
	}
}

func TestALaterUpdateResumesOneThatGaveUpAndClearsOthersAway(t *testing.T) {
	outage := slices.Repeat([]http.HandlerFunc{hangsUp}, laterTries-1)
	s := newStage(t, nil, slices.Concat([]http.HandlerFunc{breaksAt(1000, genuine)}, outage, []http.HandlerFunc{serves(genuine)})...)
	must(t, os.WriteFile(filepath.Join(s.DataDir, "download-of-old"), nil, 0o600))
	s.ends(protocol.CodeDownloadFailed, 1)
	s.ends("", 0)
	s.asked(append([]string{""}, slices.Repeat([]string{"bytes=1000-"}, laterTries)...)...)
}

func TestAStatusDecidesTheClassTheTriesAndWhetherThePartIsKept(t *testing.T) {
	for status, want := range map[int]struct {
		class            protocol.Class
		tries, filesLeft int
	}{
		403: {protocol.Auth, 2, 0},
		404: {protocol.Terminal, 2, 0},
		429: {protocol.Throttled, laterTries, 1},
		503: {protocol.Transient, laterTries, 1},
	} {
		s := newStage(t, nil, breaksAt(1000, genuine), answers(status))
		if class := s.ends(protocol.CodeDownloadFailed, want.filesLeft); class != want.class {
			t.Errorf("%d gives %s, want %s", status, class, want.class)
		}
		s.asked(append([]string{""}, slices.Repeat([]string{"bytes=1000-"}, want.tries-1)...)...)
	}
}

func TestABundleThatWouldBeRefusedIsNotDownloaded(t *testing.T) {
	s := newStage(t, protocol.Errorf(protocol.Terminal, protocol.CodeUntrustedBundle, "a stranger's"), serves(genuine))
	var last Progress
	s.Report = func(p Progress) { last = p }
	s.ends(protocol.CodeUntrustedBundle, 0)
	if want := "downloading: 33% of 3 MB"; last.String() != want {
		t.Errorf("it came to %q, want %q", last, want)
	}
}

func TestNothingIsAskedForWithoutAKeyOnTrialOrWithoutAnInstaller(t *testing.T) {
	s := newStage(t, protocol.Errorf(protocol.Terminal, protocol.CodeNoUpdateKey, "no key"), serves(genuine))
	s.ends(protocol.CodeNoUpdateKey, 0)
	must(t, os.WriteFile(s.Installer.TrialMarker(), nil, 0o600))
	s.ends(protocol.CodeUpdateBusy, 0)
	must(t, os.Remove(s.Installer.Socket()))
	s.ends(protocol.CodeNoInstaller, 0)
	s.asked()
}

func TestTwoDownloadsDoNotShareAFile(t *testing.T) {
	s := newStage(t, nil, serves(genuine))
	first, _ := openPart(s.DataDir, s.url)
	defer first.Close()
	s.ends(protocol.CodeUpdateBusy, 1)
}

func TestTheStoreKeepsItsRoomWhetherOrNotTheSizeIsAnnounced(t *testing.T) {
	defer func(usual int64) { spareBytes = usual }(spareBytes)
	for _, handler := range []http.HandlerFunc{serves(genuine), ignoresRange} {
		s := newStage(t, nil, handler)
		var disk unix.Statfs_t
		must(t, unix.Statfs(s.DataDir, &disk))
		spareBytes = int64(disk.Blocks) * disk.Bsize
		s.ends(protocol.CodeNoSpace, 0)
	}
}

// silence is a server that never answers.
type silence struct{}

func (silence) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, context.Cause(r.Context())
}

func TestASilentServerIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := &download{address: "http://localhost/", part: &part{}, client: &http.Client{Transport: silence{}}}, time.Now()
		failure := d.complete(t.Context())
		if failure == nil || !strings.Contains(failure.Message, errStalled.Error()) || time.Since(began).Truncate(time.Second) != firstTries*longestStall {
			t.Errorf("got %v after %v", failure, time.Since(began))
		}
	})
}

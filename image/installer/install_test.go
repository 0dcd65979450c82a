package installer

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"aead.dev/minisign"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/agent/update"
	"github.com/cellpost/cellpost/image/slots"
)

func onMachine(t *testing.T, test func(*machine)) {
	synctest.Test(t, func(t *testing.T) { test(newMachine(t)) })
}

func (m *machine) refuses(file []byte, code protocol.Code) {
	m.Helper()
	if failure := m.offer(file, "up-2"); failure == nil || failure.Code != code {
		m.Fatalf("got %v, want %s", failure, code)
	}
}

func TestUpdatesTakeTurnsAtTheSlotsAndNoneCanBeReplayed(t *testing.T) {
	onMachine(t, func(m *machine) {
		for n, slot := range []slots.Slot{slots.B, slots.A} {
			version := release(n + 2).Version
			m.installs(n + 2)
			if m.restarts != n+1 || !m.RunDir.OnTrial() {
				m.Fatalf("%d restarts, and the marker is %v", m.restarts, m.RunDir.OnTrial())
			}
			m.boots(version, protocol.UpdateOnTrial)
			must(m.T, m.Trial(m.Context()))
			m.says(protocol.UpdateKept)
			m.boots(version, protocol.UpdateKept)
			if news, _ := m.RunDir.News(); m.Booted != slot || news.Status.Version != version || news.Status.CommandID != "up-1" {
				m.Errorf("slot %s, news %+v", m.Booted, news)
			}
		}
		m.refuses(bundleOf(m.T, release(2), private), protocol.CodeOutdatedBundle)
		m.refuses(bundleOf(m.T, release(3), private), protocol.CodeOutdatedBundle)

		m.installs(4)
		m.boots("v4", protocol.UpdateOnTrial)
		m.boots("v3", protocol.UpdateRolledBack)
		m.refuses(bundleOf(m.T, release(2), private), protocol.CodeOutdatedBundle)
		m.installs(4) // the power cut was no fault of its own
	})
}

func TestARefusedBundleLeavesTheCardAlone(t *testing.T) {
	good := bundleOf(t, release(2), private)
	_, strange, err := minisign.GenerateKey(nil)
	must(t, err)
	olderFormat := release(2)
	olderFormat.StoreFormat--
	lastFrame := bytes.LastIndex(good, []byte{0x28, 0xb5, 0x2f, 0xfd})
	tampered := slices.Clone(good)
	tampered[lastFrame+9]++
	for name, c := range map[string]struct {
		file    []byte
		prepare func(*machine) error
		want    protocol.Code
	}{
		"tampered in its last piece": {file: tampered, want: protocol.CodeBadBundle},
		"tampered in its manifest":   {file: bytes.Replace(good, []byte(`"v2"`), []byte(`"v9"`), 1), want: protocol.CodeUntrustedBundle},
		"unsigned":                   {file: bytes.Replace(good, []byte("manifest.json.minisig"), make([]byte, 21), 1), want: protocol.CodeUntrustedBundle},
		"a stranger's":               {file: bundleOf(t, release(2), strange), want: protocol.CodeUntrustedBundle},
		"cut short":                  {file: good[:lastFrame], want: protocol.CodeBadBundle},
		"empty":                      {want: protocol.CodeBadBundle},
		"a web page":                 {file: []byte(strings.Repeat("<html>", 1000)), want: protocol.CodeBadBundle},
		"older than the image":       {file: bundleOf(t, release(0), private), want: protocol.CodeOutdatedBundle},
		"of an older store format":   {file: bundleOf(t, olderFormat, private), want: protocol.CodeOutdatedBundle},
		"with no key":                {good, func(m *machine) error { return os.RemoveAll(m.KeyDir) }, protocol.CodeNoUpdateKey},
		"with a key that all may write": {good, func(m *machine) error {
			return os.Chmod(m.path("keys/update.pub"), 0o666)
		}, protocol.CodeNoUpdateKey},
		"with keys that a group may add": {good, func(m *machine) error { return os.Chmod(m.KeyDir, 0o775) }, protocol.CodeNoUpdateKey},
		"with a link for a key": {good, func(m *machine) error {
			return errors.Join(os.Rename(m.path("keys/update.pub"), m.path("key")), os.Symlink(m.path("key"), m.path("keys/update.pub")))
		}, protocol.CodeNoUpdateKey},
		"larger than the slot": {good, func(m *machine) error { return os.Truncate(m.path("b"), 2<<20) }, protocol.CodeNoSpace},
		"beside another installer": {good, func(m *machine) error {
			lock, err := m.lock()
			m.Cleanup(func() { lock.Close() })
			return err
		}, protocol.CodeUpdateBusy},
		"on trial, with the marker lost": {good, func(m *machine) error {
			m.installs(3)
			m.boot()
			m.restarts = 0
			return os.Remove(m.RunDir.TrialMarker())
		}, protocol.CodeUpdateBusy},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, func(m *machine) {
				if c.prepare != nil {
					must(m.T, c.prepare(m))
				}
				m.writing = func(file string, _ []byte, _ int64) { m.Errorf("%s is written", file) }
				if m.refuses(c.file, c.want); m.restarts > 0 || m.RunDir.OnTrial() {
					m.Error("it goes on to a trial")
				}
			})
		})
	}
}

func TestADownloadBeginsOnlyIfThereIsAKey(t *testing.T) {
	m, good := newMachine(t), bundleOf(t, release(2), private)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write(good[:100])
	}))
	defer server.Close()
	download := func(want protocol.Code) {
		t.Helper()
		defer m.listen()()
		_, failure := update.Update{Installer: m.RunDir, DataDir: t.TempDir()}.FromURL(t.Context(), server.URL)
		if failure == nil || failure.Code != want || requests.Load() != 1 {
			t.Errorf("got %v after %d requests in all, want %s after 1", failure, requests.Load(), want)
		}
	}
	download(protocol.CodeBadBundle)
	must(t, os.RemoveAll(m.KeyDir))
	download(protocol.CodeNoUpdateKey)
}

func TestABundleThatChangesAfterItsCheckGetsNoByteOnTheCard(t *testing.T) {
	onMachine(t, func(m *machine) {
		good, evil := bundleOf(m.T, release(2), private), bundleOf(m.T, release(6), private)
		m.writing = func(string, []byte, int64) { _ = os.WriteFile(string(m.RunDir)+"/bundle", evil, 0o600) }
		m.refuses(good, protocol.CodeBadBundle)
		if bytes.Contains(m.read("b"), []byte("v6")) || m.loads(slots.B) {
			m.Error("the idle slot holds the other image, or loads")
		}
		m.boots("v1", "")
	})
}

func TestACardThatLosesAWriteIsNotBooted(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.writing = func(file string, _ []byte, offset int64) {
			if file == "b" && offset == 2<<20 {
				must(m.T, errors.Join(os.Truncate(m.path("b"), offset-1), os.Truncate(m.path("b"), slotBytes)))
			}
		}
		m.refuses(bundleOf(m.T, release(2), private), protocol.CodeInstallFailed)
		m.boots("v1", "")
	})
}

func TestAfterAFallbackTheSlotThatRunsIsSpared(t *testing.T) {
	onMachine(t, func(m *machine) {
		must(m.T, os.WriteFile(m.path("a"), make([]byte, slotBytes), 0o600))
		m.boots("v0", "")
		m.installs(2)
		m.boots("v2", protocol.UpdateOnTrial)
		m.boots("v0", protocol.UpdateRolledBack)
	})
}

// The card is copied at each write: before it, in the middle of it, and after it.
func TestAPowerCutAtAnyWriteLeavesAWholeReleaseAndTheTruth(t *testing.T) {
	onMachine(t, func(m *machine) {
		var recoveries []func()
		keeping := false
		m.writing = func(file string, p []byte, offset int64) {
			for _, written := range []int{0, 20, len(p)} {
				after := &machine{T: m.T, dir: m.TempDir(), status: m.status}
				must(m.T, os.CopyFS(after.dir, os.DirFS(m.dir)))
				must(m.T, errors.Join(os.Chmod(after.path("keys"), 0o755), os.Chmod(after.path("keys/update.pub"), 0o644)))
				content := after.read(file)
				copy(content[offset:], p[:written])
				must(m.T, os.WriteFile(after.path(file), content, 0o600))
				kept, tried := keeping && written == len(p), keeping
				recoveries = append(recoveries, func() { after.recovers(kept, tried) })
			}
		}
		m.installs(2)
		m.boots("v2", protocol.UpdateOnTrial)
		keeping = true
		must(m.T, m.Trial(m.Context()))
		if want := 3 * 8; len(recoveries) != want { // five to the slot; arming, counting down and keeping
			m.Errorf("%d cuts, want %d", len(recoveries), want)
		}
		for _, recovers := range recoveries {
			recovers()
		}
	})
}

func (m *machine) recovers(kept, tried bool) {
	m.Helper()
	if b := m.read("b"); m.loads(slots.B) && !bytes.HasPrefix(b, imageOf(string(b[:2]))) {
		m.Fatal("the boot script could fall back to half a release")
	}
	if kept {
		m.boots("v2", protocol.UpdateKept)
		return
	}
	if m.boot() == "v2" && !tried { // its one try was still to come
		m.says(protocol.UpdateOnTrial)
		m.boot()
	}
	if news, found := m.RunDir.News(); m.Running.Version != "v1" || m.RunDir.OnTrial() || found && news.Status.State != protocol.UpdateRolledBack {
		m.Fatalf("%s runs, with the news %+v", m.Running.Version, news)
	}
	m.installs(2)
	m.boots("v2", protocol.UpdateOnTrial)
}

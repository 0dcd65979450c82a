//go:build image

package imagetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cellpost/cellpost/agent/protocol"
	"github.com/cellpost/cellpost/testrig/harness"
	"github.com/cellpost/cellpost/testrig/modemsim"
)

const (
	installLimit = 30 * time.Minute
	trialLimit   = 25 * time.Minute
	// The emulated USB network is too slow for whole releases, so they lie in slot
	// b, this many MiB in and beyond what an update writes.
	goodStash, failingStash = 150, 260
	slotBAt                 = 448 * mib
	brokenAt                = 2 * mib
)

// publisher signs with the tool behind `task bundle`, and serves what it is given.
// It breaks off the download of "good", and stalls when that is resumed at the break.
type publisher struct {
	dir, url string
	stalled  atomic.Bool
}

func newPublisher(b *bench) *publisher {
	p := &publisher{dir: b.t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := filepath.Join(p.dir, r.URL.Path)
		switch missing := r.Header.Get("Range"); {
		case r.URL.Path == "/good" && missing == "":
			content, _ := os.ReadFile(path) // if it is missing, so is the update
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = w.Write(content[:brokenAt])
		case r.URL.Path == "/good" && missing == fmt.Sprintf("bytes=%d-", brokenAt):
			p.stalled.Store(true)
			select {
			case <-r.Context().Done():
			case <-time.After(time.Minute):
			}
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			http.ServeFile(w, r, path)
		}
	}))
	b.t.Cleanup(server.Close)
	p.url = "http://" + b.forward(server.Listener.Addr().(*net.TCPAddr).Port) + "/"
	return p
}

func (b *bench) stash(path string, at int) {
	host(b.t, "dd", "if="+path, "of="+string(b.card), "bs=1M", "conv=notrunc", fmt.Sprint("seek=", slotBAt/mib+at))
}

func (b *bench) unstash(at, size int, path string) {
	b.run(fmt.Sprintf("dd if=/dev/cellpost/b bs=1M skip=%d count=%dB status=none >%s", at, size, path))
}

// sign makes the key too, if it is new.
func (p *publisher) sign(t *testing.T, key, version, slot, name string) []byte {
	tool := []string{"env", "CELLPOST_KEY_PASSWORD=", "go", "run", "./image/bundle/cmd"}
	key, name = filepath.Join(p.dir, key+".key"), filepath.Join(p.dir, name)
	if _, err := os.Stat(key); err != nil {
		host(t, append(tool, "key", "--key", key)...)
	}
	host(t, append(tool, "sign", "--key", key, "--version", version, slot, name)...)
	content, err := os.ReadFile(name)
	must(t, err)
	return content
}

func (p *publisher) put(t *testing.T, name string, content []byte) {
	must(t, os.WriteFile(filepath.Join(p.dir, name), content, 0o600))
}

// hollowSlot can be signed, and is quick to download.
func hollowSlot(t *testing.T) string {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "slot.img")
	for _, name := range []string{"Image.gz", "initrd", "root.sqfs"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	host(t, "mke2fs", "-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal", "-d", dir, path, "3M")
	return path
}

func (b *bench) submit(kind protocol.CommandType, payload string) (id string) {
	id = b.newID()
	must(b.t, b.backend.Submit(harness.DeviceID, protocol.Command{ID: id, Type: kind, Payload: json.RawMessage(payload)}))
	return id
}

// refusal waits for a command's answer, and is empty for a result.
func (b *bench) refusal(id string, limit time.Duration) (code protocol.Code) {
	b.t.Helper()
	b.await("the answer to "+id, limit, func() bool {
		for _, report := range payloads[protocol.ErrorReport](b) {
			if report.CommandID == id {
				b.t.Log(report.Error)
				code = report.Error.Code
			}
		}
		return code != "" || slices.ContainsFunc(payloads[protocol.Result](b), func(r protocol.Result) bool { return r.CommandID == id })
	})
	return code
}

func (b *bench) awaitUpdate(version string, states ...protocol.UpdateState) (found protocol.UpdateStatus) {
	b.t.Helper()
	b.await(fmt.Sprint(version, states), trialLimit, func() bool {
		return slices.ContainsFunc(payloads[protocol.UpdateStatus](b), func(s protocol.UpdateStatus) bool {
			found = s
			return s.Version == version && slices.Contains(states, s.State)
		})
	})
	return found
}

func (b *bench) runs(slot, version string, queued int) {
	b.t.Helper()
	if cmdline, got := b.run("cat /proc/cmdline"), b.run("cat /usr/lib/cellpost/version"); !strings.Contains(cmdline, "cellpost.slot="+slot) || got != version {
		b.t.Fatalf("%s runs with %s, want %s in slot %s", got, cmdline, version, slot)
	}
	if depth := b.status().QueueDepth; depth != queued {
		b.t.Fatalf("%d messages wait, want %d", depth, queued)
	}
}

func TestUpdates(t *testing.T) {
	b := newBench(t)
	p := newPublisher(b)
	small := hollowSlot(t)
	signed := p.sign(t, "ours", "v9", small, "small")
	p.sign(t, "theirs", "v9", small, "foreign")
	p.put(t, "unsigned", bytes.Replace(signed, []byte("manifest.json.minisig"), []byte("manifest.json.comment"), 1))
	signed[bytes.LastIndex(signed, []byte{0x28, 0xb5, 0x2f, 0xfd})]++ // the start of the last zstd frame
	p.put(t, "tampered", signed)
	good := p.sign(t, "ours", "v2", buildSlot(t, "v2", nil), "good")
	failing := p.sign(t, "ours", "v3", buildSlot(t, "v3", map[string]string{"usr/bin/cellpost": "#!/bin/sh\nexit 1\n"}), "failing")
	b.stash(filepath.Join(p.dir, "good"), goodStash)
	b.stash(filepath.Join(p.dir, "failing"), failingStash)
	key, err := os.ReadFile(filepath.Join(p.dir, "ours.pub"))
	must(t, err)
	b.put("update.pub", string(key))
	b.provision("outbox.max_per_day = 1")
	b.boot()
	flashed := b.run("cat /usr/lib/cellpost/version")
	update := func(name string) string { return b.submit(protocol.CommandUpdate, `{"url":"`+p.url+name+`"}`) }

	// The daily limit holds the queue until the end.
	b.roundTrip(b.modem)
	queue := []string{"queued 1", "queued 2", "queued 3"}
	for _, text := range queue {
		must(t, b.backend.SendSMS(harness.DeviceID, text, protocol.SendSMS{To: phone, Body: text}))
	}
	received := func(text string) int {
		return len(slices.DeleteFunc(payloads[protocol.SMSReceived](b), func(sms protocol.SMSReceived) bool { return sms.Body != text }))
	}

	b.step("a tampered, an unsigned and a stranger's bundle are refused", func(t *testing.T) {
		before := b.card.fingerprint(t)
		for name, want := range map[string]protocol.Code{"tampered": protocol.CodeBadBundle, "unsigned": protocol.CodeUntrustedBundle, "foreign": protocol.CodeUntrustedBundle} {
			if code := b.refusal(update(name), commandLimit); code != want {
				t.Errorf("the %s one gets %q, want %s", name, code, want)
			}
		}
		if b.runs("a", flashed, len(queue)); b.card.fingerprint(t) != before {
			t.Error("the card has changed")
		}
	})

	b.step("a good update resumes its download and is kept", func(t *testing.T) {
		update("good")
		b.await("the download to resume", installLimit, p.stalled.Load)
		b.modem.Receive(phone, "meanwhile")
		b.await("a message during the download", commandLimit, func() bool { return received("meanwhile") > 0 })
		b.run("systemctl stop cellpost")
		b.unstash(goodStash, len(good)-mib, "$(ls /var/lib/cellpost/download-*)")
		b.run("systemctl start --no-block cellpost")
		b.status()
		began, id := time.Now(), update("good")
		if code := b.refusal(id, installLimit); code != "" {
			t.Fatal(code)
		}
		t.Logf("installed after %v", time.Since(began).Round(time.Second))
		b.awaitUpdate("v2", protocol.UpdateOnTrial, protocol.UpdateRolledBack)
		// Not config_update, which the backend would repeat after the trial.
		if said, err := b.try("cellpost config set outbox.max_per_day 0"); err == nil || !strings.Contains(said, "on trial") {
			t.Errorf("the settings may change during the trial: %s, %v", said, err)
		}
		if end := b.awaitUpdate("v2", protocol.UpdateKept, protocol.UpdateRolledBack); end.State != protocol.UpdateKept || end.CommandID != id {
			t.Fatalf("%+v, %v", end, end.Error)
		}
		b.awaitBoot()
		b.runs("b", "v2", len(queue))
		if code := b.refusal(update("small"), commandLimit); code != protocol.CodeOutdatedBundle {
			t.Errorf("an older bundle gets %q", code)
		}
	})
	if t.Failed() {
		return
	}

	b.step("one whose agent fails is rolled back", func(t *testing.T) {
		b.unstash(failingStash, len(failing), "/data/failing")
		b.run("systemd-run --quiet --unit=by-hand cellpost update /data/failing")
		b.await("the trial's boot", installLimit, func() bool { at, _ := b.machine.lastBoot(); return at > b.booted })
		b.awaitShell()
		if version := b.run("cat /usr/lib/cellpost/version"); version != "v3" {
			t.Fatalf("%s is on trial", version)
		}
		b.modem.Receive(phone, "while down")
		end := b.awaitUpdate("v3", protocol.UpdateKept, protocol.UpdateRolledBack)
		if end.State != protocol.UpdateRolledBack || end.Error.Message != "the agent does not run" {
			t.Fatalf("%+v, %v", end, end.Error)
		}
		b.awaitBoot()
		b.runs("b", "v2", len(queue))
	})

	b.step("the queue has survived", func(t *testing.T) {
		if code := b.refusal(b.submit(protocol.CommandConfigUpdate, `{"settings":{"outbox.max_per_day":0}}`), commandLimit); code != "" {
			t.Fatal(code)
		}
		b.await("the queue to drain", commandLimit, func() bool { return len(b.modem.Submissions()) > len(queue) && received("while down") > 0 })
		b.roundTrip(b.modem)
		sent := b.modem.Submissions()
		if !slices.EqualFunc(sent[1:len(sent)-1], queue, func(s modemsim.Submission, text string) bool { return s.Text == text }) {
			t.Errorf("the network took %+v", sent)
		}
		if told := payloads[protocol.UpdateStatus](b); len(told) != 3 || received("meanwhile") != 1 || received("while down") != 1 {
			t.Errorf("an event is doubled; of updates there are %+v", told)
		}
	})
}

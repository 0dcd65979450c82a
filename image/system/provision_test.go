package system

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"aead.dev/minisign"
	"golang.org/x/crypto/ssh"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/image/bundle"
	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

var must = harness.Must

type files map[string]string

// stand is a device in a temporary folder, with a folder for its FAT partition.
type stand struct {
	Device
	t         *testing.T
	fat       string
	restarted []string
}

func newStand(t *testing.T) *stand {
	dir := t.TempDir()
	s := &stand{t: t, fat: t.TempDir()}
	s.Device = Device{
		Settings: dir + "/settings/cellpost.toml", DataDir: "/var/lib/cellpost", Keys: dir + "/keys", Runtime: dir + "/run", NoData: dir + "/in-memory",
		Unblanked: t.TempDir() + "/unblanked",
		AsAgent:   func(work func() error) error { return work() },
		Restart:   func(unit string) error { s.restarted = append(s.restarted, unit); return nil },
	}
	return s
}

// boot provisions from a partition to which these were added, and reports whether it was written.
func (s *stand) boot(brought files) (written bool) {
	s.t.Helper()
	for name, content := range brought {
		must(s.t, os.WriteFile(filepath.Join(s.fat, name), []byte(content), 0o644))
	}
	must(s.t, s.Provision(Partition{Dir: s.fat, MakeWritable: func() error { written = true; return nil }}))
	return written
}

func (s *stand) read(dir string) files {
	found := files{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(s.t, err)
			found[name] = string(content)
		}
		return nil
	})
	return found
}

func (s *stand) load() *config.Config {
	s.t.Helper()
	if left := s.read(s.fat); len(left) > 0 {
		s.t.Fatalf("left on the partition: %q", left)
	}
	c, err := config.Load(s.Settings)
	must(s.t, err)
	must(s.t, c.CheckFiles())
	return c
}

func certificates(t *testing.T) files {
	b, err := broker.Start(broker.Options{Dir: t.TempDir(), ClientCerts: true})
	must(t, err)
	defer b.Stop()
	all := files{}
	for name, path := range map[string]string{"ca.pem": b.CAFile(), "gw1.pem": b.CertFile(), "gw1.key": b.KeyFile()} {
		content, err := os.ReadFile(path)
		must(t, err)
		all[name] = string(content)
	}
	return all
}

func sshKey(t *testing.T) string {
	public, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	key, err := ssh.NewPublicKey(public)
	must(t, err)
	return string(ssh.MarshalAuthorizedKey(key))
}

func TestABlankCardGetsSettingsAndItsPartitionIsNotWritten(t *testing.T) {
	s := newStand(t)
	if s.boot(nil) {
		t.Error("the partition was made writable")
	}
	if s.load().Board.Resolve().PowerKey == nil {
		t.Error("the board has no power key")
	}
}

func TestTheExampleWorksWithEveryLineSwitchedOn(t *testing.T) {
	example, err := os.ReadFile("../boot/cellpost.example.toml")
	must(t, err)
	s := newStand(t)
	if s.boot(files{settingsName: string(example)}); !strings.Contains(s.read(s.fat)[errorName], "still the example") || !config.Refused(s.Settings) {
		t.Error("the example must be refused until it is edited, and the agent must learn of that")
	}
	must(t, config.Edit(s.Settings, config.Set("device_id", "at-the-console")))
	if s.boot(nil); config.Refused(s.Settings) {
		t.Error("the refusal still shows after the settings were changed")
	}

	brought := certificates(t)
	text := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(example), "$1")
	brought[settingsName] = strings.NewReplacer(`""`, `"a secret word"`, "broker.example", "mine").Replace(text)
	s.boot(brought)
	c := s.load()
	if c.Console.Password != "" || !c.Console.Accepts("a secret word") || c.WiFi.SSID == "" || c.MQTT.KeyFile != filepath.Dir(s.Settings)+"/gw1.key" {
		t.Errorf("got %+v", c)
	}

	// Certificates need not be brought twice, and the password goes with the old file.
	s.boot(files{settingsName: "mqtt.broker = 'mqtts://new'\nmqtt.ca_file = 'ca.pem'"})
	if c := s.load(); c.MQTT.Broker != "mqtts://new:8883" || c.Console.HasPassword() {
		t.Errorf("got %+v", c)
	}
}

func TestSettingsAsEditorsSaveThem(t *testing.T) {
	const plain = "device_id = \"gw7\"\r\n"
	for _, brought := range []files{
		{settingsName: "\uFEFF" + plain},
		{settingsName: "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00"},
		{settingsName + ".txt": plain},
	} {
		s := newStand(t)
		if s.boot(brought); s.load().DeviceID != "gw7" {
			t.Errorf("%q was not taken", brought)
		}
	}
}

func TestOneMistakeKeepsEverythingAsItWas(t *testing.T) {
	const tls = "mqtt.broker = 'mqtts://b'\nmqtt.ca_file = "
	good := files{settingsName: "device_id = 'new'", "authorized_keys": sshKey(t)}
	for want, wrong := range map[string]files{
		"\ncellpost.toml:2: mqtt.brokr: ":       {settingsName: "[mqtt]\nbrokr = 'x'"},
		"cellpost.toml is empty":                {settingsName: "\x00\x00\x00"},
		"\ncellpost.toml is over 1 MiB":         {settingsName: strings.Repeat("#", 2<<20)},
		"names ca.pem, which is not":            {settingsName: tls + "'ca.pem'"},
		"cellpost.toml:2: mqtt.ca_file: ":       {settingsName: tls + "'ca.pem'", "ca.pem": "no certificate"},
		`write only its name, "ca.pem"`:         {settingsName: tls + "'/boot/firmware/ca.pem'"},
		`write only its name, "key"`:            {settingsName: tls + "'../key'"},
		"data_dir: on this card":                {settingsName: "data_dir = '/tmp/data'"},
		`UART is "/dev/serial0"`:                {settingsName: "modem.port = '/dev/ttyAMA0'"},
		"console.password":                      {settingsName: "console.password = 'short'"},
		"both cellpost.toml and cellpost.toml.": {settingsName + ".txt": "device_id = 'other'"},
		"authorized_keys: line 2 is not":        {"authorized_keys": "# mine\n-----BEGIN OPENSSH PRIVATE KEY-----\n"},
		"update.pub: it is not a minisign":      {"update.pub": sshKey(t)},
	} {
		s := newStand(t)
		s.boot(files{settingsName: "device_id = 'old'"})
		device := filepath.Dir(s.Keys)
		before, brought := s.read(device), maps.Clone(good)
		maps.Copy(brought, wrong)
		s.boot(brought)

		left := s.read(s.fat)
		if !strings.Contains(left[errorName], want) {
			t.Errorf("want %q, got %q", want, left[errorName])
		}
		must(t, os.Remove(config.RefusalPath(s.Settings))) // the one thing that must be new
		if delete(left, errorName); !maps.Equal(left, brought) || !maps.Equal(s.read(device), before) {
			t.Errorf("%s: something was taken", want)
		}
		if s.boot(nil) {
			t.Errorf("%s: the next boot writes the partition again", want)
		}
		for name := range wrong {
			must(t, os.Remove(filepath.Join(s.fat, name)))
		}
		if s.boot(good); s.load().DeviceID != "new" {
			t.Errorf("%s: once mended, it was not taken", want)
		}
	}
}

func TestNothingIsTakenIntoMemory(t *testing.T) {
	s := newStand(t)
	must(t, os.WriteFile(s.NoData, nil, 0o600))
	s.boot(files{settingsName: "device_id = 'new'"})
	if left := s.read(s.fat); left[settingsName] == "" || !strings.Contains(left[errorName], "data partition is damaged") {
		t.Errorf("the partition holds %q", left)
	}
}

func TestAnImportThatWasCutShortIsFinished(t *testing.T) {
	s := newStand(t)
	brought := certificates(t)
	brought[settingsName] = "[mqtt]\nbroker = 'mqtts://b'\nca_file = 'ca.pem'\ncert_file = 'gw1.pem'\nkey_file = 'gw1.key'"
	for name, content := range brought {
		must(t, os.WriteFile(filepath.Join(s.fat, name), []byte(content), 0o644))
	}
	cut := errors.New("cut")
	if err := s.Provision(Partition{Dir: s.fat, MakeWritable: func() error { return cut }}); !errors.Is(err, cut) {
		t.Fatal(err)
	}
	must(t, os.Remove(filepath.Join(s.fat, "ca.pem")))
	if s.boot(nil); len(s.load().Files()) != 3 {
		t.Error("certificates are missing")
	}
}

func TestKeysAreReplacedAndWithdrawn(t *testing.T) {
	s := newStand(t)
	for range 2 {
		public, _, err := minisign.GenerateKey(rand.Reader)
		must(t, err)
		text, _ := public.MarshalText()
		first, second := sshKey(t), sshKey(t)
		s.boot(files{"update.pub": string(text) + "\r\n", "authorized_keys": strings.ReplaceAll("\uFEFF"+first+"\n# old\n"+second, "\n", "\r\n")})
		s.load()
		keys := s.read(s.Keys)
		if got, err := bundle.ParseKey([]byte(keys["update/update.pub"])); err != nil || !got.Equal(public) || keys["ssh/authorized_keys"] != first+second || len(keys) != 2 {
			t.Errorf("got %q, %v", keys, err)
		}
	}
	s.boot(files{"authorized_keys": "\r\n"})
	if left := slices.Collect(maps.Keys(s.read(s.Keys))); fmt.Sprint(left) != "[update/update.pub]" {
		t.Errorf("left: %v", left)
	}
}

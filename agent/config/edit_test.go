package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/cellpost/cellpost/testrig/seeded"
)

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	const routes = "[[two_way]] # one\nkeyword = 'a'\nurl = 'http://a'\n\n[[two_way]]\nurl = 'http://b'\n"
	for _, c := range []struct {
		before string
		change Change
		after  string
	}{
		{"", Set("mqtt.broker", "mqtt://b"), "[mqtt]\nbroker = \"mqtt://b\"\n"},
		{"[MQTT] # m\n  Ack   =  'broker'  # why\n", Set("mqtt.ACK", "backend"), "[MQTT] # m\n  Ack   =  \"backend\"  # why\n"},
		{"[mqtt]\r\nack = 'broker'\r\n\r\n# o\r\n[outbox]", Set("mqtt.heartbeat", "5s"), "[mqtt]\r\nack = 'broker'\r\nheartbeat = \"5s\"\r\n\r\n# o\r\n[outbox]\r\n"},
		{"[mqtt]\n", Set("device_id", "7"), "device_id = \"7\"\n[mqtt]\n"},
		{"mqtt.ack = 'broker'\n[inbox]\n", Set("mqtt.username", `a"\b`), "mqtt.ack = 'broker'\nmqtt.username = \"a\\\"\\\\b\"\n[inbox]\n"},
		{"retry.inbound.delay = '1s'\n", Set("retry.multiplier", "1.5"), "retry.inbound.delay = '1s'\nretry.multiplier = 1.5\n"},
		{"[modem.retry]\n", Set("modem.pin", "0123"), "[modem.retry]\n\n[modem]\npin = \"0123\"\n"},
		{"mqtt = {Ack = 'broker', username = 'u'} # c\n", Set("mqtt.ack", "backend"), "mqtt = {ack = \"backend\", username = \"u\"} # c\n"},
		{"[outbox]\nallow = [\n '+1', # us\n] # c\n", Set("outbox.allow", "+49 30, +43"), "[outbox]\nallow = [\"+49 30\", \"+43\"] # c\n"},
		{"[modem]\n", Set("modem.init_commands", "AT+X=1,2"), "[modem]\ninit_commands = [\"AT+X=1,2\"]\n"},
		{"[cellular]\n", Set("cellular.roaming", "Yes"), "[cellular]\nroaming = true\n"},
		{"[mqtt]\n# keep\nack = 'broker'\n", Unset("mqtt.ack"), "[mqtt]\n# keep\n"},
		{routes, Set("two_way.1.retry_statuses", "429, 502"), strings.Replace(routes, "a'\n\n", "a'\nretry_statuses = [429, 502]\n\n", 1)},
		{routes, Unset("two_way.1"), "\n[[two_way]]\nurl = 'http://b'\n"},
		{"", Set("two_way.1.url", "http://c"), "[[two_way]]\nurl = \"http://c\"\n"},
		{"two_way = [{url = 'http://a'}]\n", Set("two_way.1.reply", "on"), "two_way = [{reply = true, url = \"http://a\"}]\n"},
		{routes, SetJSON("two_way", []byte(`[{"url":"http://c","reply":true}]`)), "\n\n[[two_way]]\nreply = true\nurl = \"http://c\"\n"},
		{"[homeassistant]\ncontacts = {Al = '+4912345'}\n", Set("homeassistant.contacts.Dr. B", "+4954321"), "[homeassistant]\ncontacts = {Al = \"+4912345\", \"Dr. B\" = \"+4954321\"}\n"},
		{"[homeassistant.contacts]\nAl = '+4912345'\nal = '+4954321'\n", Unset("homeassistant.contacts.al"), "[homeassistant.contacts]\nAl = '+4912345'\n"},

		// Repairs, also those that leave another mistake.
		{"[mqtt]\nusername = bob\nack = 3\n", Set("mqtt.username", "bob"), "[mqtt]\nusername = \"bob\"\nack = 3\n"},
		{"[mqtt]\r\nack: broker\r\n", Set("mqtt.ack", "broker"), "[mqtt]\r\nack = \"broker\"\r\n"},
		{"[modem]\nbaud = 1\nBaud = 2\n", Set("modem.baud", "9600"), "[modem]\nBaud = 9600\n"},
		{"[mqtt]\nbrokr = 'x'\n", Unset("mqtt.brokr"), "[mqtt]\n"},
		{"oops\x00\n[mqtt]\n", DropLine(1), "# oops\n[mqtt]\n"},
		{"[mqqt]\nack = 'broker'\n[inbox]\n", DropLine(1), "# [mqqt]\n# ack = 'broker'\n[inbox]\n"},
		{"[mqtt]\rack = 'broker'\r", Set("mqtt.heartbeat", "5s"), "[mqtt]\nack = 'broker'\nheartbeat = \"5s\"\n"},
	} {
		path := fileWith(t, c.before)
		if err := Edit(path, c.change); err != nil || textOf(t, path) != c.after {
			t.Errorf("%q became\n%q, %v; want\n%q", c.before, textOf(t, path), err, c.after)
		}
	}
}

func TestARefusedEditChangesNothing(t *testing.T) {
	for _, before := range []string{"[mqtt]\n", "oops\n[mqtt]\n"} {
		for want, change := range map[string]Change{
			`the nearest is "mqtt.broker"`: Set("mqtt.brokr", "x"),
			"must be a URL":                Set("mqtt.broker", "bob:4321@host"),
			"must be a whole number":       Set("modem.baud", "1\nboard.model = 'usb'"),
			"(ms, s, m or h), such as 90s": Set("mqtt.heartbeat", "60"),
			"must be 4 to 8 digits":        Set("modem.pin", "4321x"),
			"must be text":                 SetJSON("modem.pin", []byte("4321")),
			"it is a section":              Set("mqtt", "x"),
			"a new one is two_way.1":       Set("two_way.2.url", "http://a"),
			"name a route by its number":   Set("two_way.url", "http://a"),
			"no such key":                  Unset("mqtt.brokr"),
			"give it in full":              Set("wifi.password", Mask),
			"8 to 72":                      Set("console.password", "4321"),
			"8 to 63":                      Set("wifi.password", "4321"),
			"not UTF-8":                    Set("wifi.ssid", "\xff"),
			"the file has":                 DropLine(9),
		} {
			path := fileWith(t, before)
			err := Edit(path, Set("device_id", "a"), change)
			if got := strings.TrimPrefix(fmt.Sprint(err), path); !strings.Contains(got, want) || strings.Contains(got, "4321") || textOf(t, path) != before {
				t.Errorf("%q: got %v and %q, want %q", before, err, textOf(t, path), want)
			}
		}
	}
}

func TestAnyTextCanBeSetInAnyLayout(t *testing.T) {
	layouts := []string{"", "[mqtt]", "mqtt.ack = 'broker'", "mqtt = {}", "[mqtt]\r\nusername = '''\r\na'''", "[outbox]\n[MQTT]\n'USERNAME' = 'x' # c"}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Filter(func(s string) bool { return !strings.Contains(s, Mask) }).Draw(t, "name")
		text, err := Edited("c.toml", []byte("# top\n"+rapid.SampledFrom(layouts).Draw(t, "layout")), Set("mqtt.username", name))
		if err != nil {
			t.Fatal(err)
		}
		if c, err := Parse("c.toml", text); err != nil || c.MQTT.Username != name || !strings.HasPrefix(string(text), "# top") {
			t.Fatalf("%q: %v", text, err)
		}
	})
}

func TestWritersDoNotLoseEachOthersChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "c.toml")
	if err := errors.Join(Replace(path, nil), os.WriteFile(filepath.Join(filepath.Dir(path), ".c.toml8273645519283746"), nil, 0o600)); err != nil {
		t.Fatal(err) // the second is what a power cut leaves
	}
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			if err := Edit(path, Set(fmt.Sprint("homeassistant.contacts.n", i), "+4912345")); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	c, err := Load(path)
	if err != nil || len(c.HomeAssistant.Contacts) != 12 {
		t.Fatalf("%v: %s", err, textOf(t, path))
	}
	info, _ := os.Stat(path)
	if left, _ := os.ReadDir(filepath.Dir(path)); info.Mode() != 0o640 || len(left) != 1 {
		t.Errorf("mode %v, files %v", info.Mode(), left)
	}
}

func TestRootKeepsTheOwnerAndFollowsOnlyItsOwnSymlinks(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	const agent = 4242
	path := fileWith(t, "# mine\n")
	link, folderLink := filepath.Join(t.TempDir(), "link.toml"), filepath.Join(t.TempDir(), "etc")
	for _, err := range []error{os.Chown(path, agent, agent+1), os.Chmod(path, 0o660), os.Symlink(path, link), os.Symlink(filepath.Dir(path), folderLink)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := Edit(link, Set("device_id", "a")); err != nil {
		t.Fatal(err)
	}
	info, _ := os.Stat(path)
	if uid, gid := owner(info); uid != agent || gid != agent+1 || info.Mode() != 0o660 {
		t.Errorf("now %d:%d %v", uid, gid, info.Mode())
	}
	for planted, through := range map[string]string{link: link, folderLink: filepath.Join(folderLink, "c.toml")} {
		if err := os.Lchown(planted, agent, agent); err != nil {
			t.Fatal(err)
		}
		if err := Edit(through, Set("device_id", "b")); !strings.Contains(fmt.Sprint(err), "another user's symlink") {
			t.Errorf("%s gives %v", through, err)
		}
	}
	if got := textOf(t, path); got != "device_id = \"a\"\n# mine\n" {
		t.Errorf("the file is %q", got)
	}
}

func TestSalvage(t *testing.T) {
	for _, text := range []string{
		"oops\ndata_dir = '/d'\n[mqtt]\nack = 3\nusername = 'u'\n[console]\npassword_hash = 'h'",
		"data_dir = /d # here\n[mqtt\nusername = 'u'\n[console\npassword_hash = “h”",
		"Data_Dir = '/d\r\n[outbox]\r\nallow = [\r\n'1'\r\n[mqtt]\r\n[mqtt]\r\nusername = 'u'\r\n[consloe]\r\npassword_hash = 'h'",
	} {
		c, err := Salvage(fileWith(t, text))
		if err == nil || c.DataDir != "/d" || c.MQTT.Username != "u" || c.Console.PasswordHash != "h" || c.Modem.Baud != 115200 {
			t.Errorf("%q gives %+v, %v", text, c, err)
		}
	}
	if c, err := Salvage(filepath.Join(t.TempDir(), "none")); err == nil || c.DataDir != "/var/lib/cellpost" {
		t.Errorf("no file gives %+v, %v", c, err)
	}
}

func TestAClearPasswordIsHashedAndRemoved(t *testing.T) {
	const password = "correct horse"
	path := fileWith(t, "\uFEFF[console] # c\r\npassword = '"+password+"'\r\n")
	text, err := Provision(path)
	if err != nil || strings.Contains(string(text), password) || !strings.HasPrefix(string(text), "[console] # c\r\npassword_hash") {
		t.Fatalf("%q, %v", text, err)
	}
	brought, _ := Load(path)
	for _, console := range []Console{valid(t, string(text)).Console, brought.Console} {
		if !console.HasPassword() || !console.Accepts(password) || console.Accepts(password+" ") {
			t.Errorf("%+v does not take just its password", console)
		}
	}
	if (Console{}).Accepts("") {
		t.Error("no password is a password")
	}
}

func TestNoSecretIsShown(t *testing.T) {
	c, _ := Salvage(fileWith(t, `
board.power_cycle_command = ['/bin/curl', '-u', 'a:4321']
modem = {pin = '4321', init_commands = ['AT+CPIN="4321"', 'ATD*4321#', 'ATE0', 'AT+CSQ;+CPIN=4321']}
cellular.password = '4321'
wifi.password = '43214321'
console = {password = '43214321', password_hash = '4321'}
mqtt = {broker = 'mqtt://bob:4321#x@host', password = '4321'}
fallback = {url = 'https://bob:4321@host/4321?key=4321', token = '4321'}
http.token = '4321'
two_way = [{url = 'https://host/a?k=4321&s=@@SENDER@@', secret = '4321'}]
`))
	shown := fmt.Sprint(c.Show())
	for _, want := range []string{`{modem.pin "********" false}`, `"AT+CPIN********", "AT********", "ATE0"`, `{two_way.1.url "https://host/********" false}`, `"/bin/curl", "********"`, "{modem.baud 115200 true}"} {
		if !strings.Contains(shown, want) || strings.Contains(shown, "4321") {
			t.Fatalf("want %s and no 4321 in %s", want, shown)
		}
	}
	for _, key := range Keys() {
		name := key[strings.LastIndex(key, ".")+1:]
		suspect := slices.Contains([]string{"pin", "url", "broker"}, name) || strings.Contains(name, "command") || strings.Contains(name, "password") || name == "token" || name == "secret"
		if IsSecret(key) != suspect {
			t.Errorf("IsSecret(%s) is %v", key, !suspect)
		}
	}
}

func FuzzEdit(f *testing.F) {
	f.Add("[mqtt\nack = \n[[two_way]]\nurl = 'http://a'\nx = [\n", "two_way.1.url", "http://b", 1)
	f.Add("two_way = [{url = 'http://a'}]\nmqtt = {}\n", "mqtt.ack", "broker", 2)
	f.Fuzz(func(t *testing.T, text, key, value string, line int) {
		salvage("c.toml", text).Show()
		_, broken := Parse("c.toml", []byte(text))
		for _, change := range []Change{Set(key, value), SetJSON(key, []byte(value)), Unset(key), DropLine(line)} {
			if after, err := Edited("c.toml", []byte(text), change); err == nil && broken == nil {
				if _, err := Parse("c.toml", after); err != nil {
					t.Fatalf("a valid file became %q: %v", after, err)
				}
			}
		}
	})
}

func TestTheManualHasEveryKeyWithItsDefault(t *testing.T) {
	_, block, _ := strings.Cut(textOf(t, "../../docs/settings.md"), "```toml\n")
	block, _, _ = strings.Cut(block, "```")
	documented, defaults := valid(t, block), valid(t, "").Show()
	for _, s := range documented.Show() {
		i := slices.IndexFunc(defaults, func(d Setting) bool { return d.Key == s.Key })
		if s.Default || i >= 0 && defaults[i].Value != s.Value {
			t.Errorf("docs/settings.md lacks %s, or its default", s.Key)
		}
	}
}

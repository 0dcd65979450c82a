package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	_ "github.com/cellpost/cellpost/testrig/seeded"
)

func TestWhatABackendMaySet(t *testing.T) {
	const route = "[[two_way]]\nkeyword = '%s'\nurl = 'http://a'\n"
	before := "[mqtt]\nbroker = 'mqtt://a'\nusername = 'u'\npassword = 'p'\n[fallback]\ntoken = 't'\n" + fmt.Sprintf(route+route+route, "a", "b", "c") +
		"secret = 'whsec_" + strings.Repeat("A", 32) + "'\n"
	const closed, leak = "only at the gateway", "stored secret"
	for settings, want := range map[string]string{
		`{"outbox.max_per_day":5,"outbox.allow":["+49"],"mqtt.heartbeat":"5s"}`: "",
		`{"mqtt.broker":"mqtt://b","mqtt.password":"p"}`:                        "",
		`{"mqtt.broker":"mqtt://b","mqtt.password":null}`:                       "",
		`{"mqtt.broker":"mqtt://a"}`:                                            "",
		`{"two_way.1":null,"two_way.3":null,"two_way.2.url":"http://b"}`:        "",
		`{"homeassistant.contacts":{"Al":"+4912345"}}`:                          "",

		`{"board.power_cycle_command":["/bin/true"]}`: closed,
		`{"BOARD.Power_Cycle_Command":null}`:          closed,
		`{"board":{"power_cycle_command":["x"]}}`:     closed,
		`{"modem":null}`:                                 closed,
		`{"modem.init_commands":["AT"]}`:                 closed,
		`{"modem.port":"/dev/null"}`:                     closed,
		`{"console.password":"12345678"}`:                closed,
		`{"console.password_hash":null}`:                 closed,
		`{"http.token":"x"}`:                             closed,
		`{"data_dir":"/tmp"}`:                            closed,
		`{"device_id":"other"}`:                          closed,
		`{"mqtt.key_file":"k"}`:                          closed,
		`{"two_way.1.ca_file":"k"}`:                      closed,
		`{"two_way":[{"url":"http://a","CA_file":"k"}]}`: closed,
		`{"mqtt.broker":"mqtt://b"}`:                     leak,
		`{"fallback.url":"http://b"}`:                    leak,
		`{"two_way.3.url":"http://b"}`:                   leak,
		`{"two_way.03.url":"http://b"}`:                  leak,
		`{"two_way":[],"two_way.1.url":"http://b"}`:      "covers it too",
		`{"mqtt.broker":"","mqtt.password":null}`:        "no broker or fallback",
		`{"outbox.max_per_day":1.5}`:                     "whole number",
		`{"outbox.allow":[null]}`:                        "must be a list",
		`{"outbox.typo":null}`:                           "unknown key",
		`{}`:                                             "1 to 200",
	} {
		var values map[string]json.RawMessage
		if err := json.Unmarshal([]byte(settings), &values); err != nil {
			t.Fatal(err)
		}
		_, after, err := PlanRemote(fileWith(t, before), values)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %q", settings, err, want)
		}
		if strings.Contains(settings, `"two_way.1":null`) {
			if left := valid(t, string(after)).TwoWay; len(left) != 1 || left[0].Keyword != "b" || left[0].URL != "http://b" {
				t.Errorf("the routes left are %+v", left)
			}
		}
	}
}

func TestUndoSparesALaterEdit(t *testing.T) {
	const before, tried = "# c\n[outbox]\nmax_parts = 1\n[mqtt]\nusername = 'a'\n", "# c\n[outbox]\nmax_parts = 2\nttl = '1h'\n[mqtt]\nusername = 'b'\n"
	for now, want := range map[string]string{
		tried:                                   before,
		before:                                  before,
		tried + "oops":                          before,
		tried + "password = 'p'\n":              "# c\n[outbox]\nmax_parts = 1\n[mqtt]\nusername = \"a\"\npassword = 'p'\n",
		strings.Replace(tried, "'b'", "'c'", 1): strings.Replace(before, "'a'", "'c'", 1),
	} {
		path := fileWith(t, now)
		if c, err := Undo(path, []byte(before), []byte(tried)); err != nil || c.Outbox.MaxParts != 1 || textOf(t, path) != want {
			t.Errorf("%q became %q, %v", now, textOf(t, path), err)
		}
	}
}

func TestUndoGoesKeyByKeyInRoutesAndContacts(t *testing.T) {
	const file = "[homeassistant.contacts]\nAl = \"+49%d\"\nBo = \"+49%d\"\n[[two_way]]\nurl = \"http://h%d\"\nkeyword = \"k%d\"\n"
	path := fileWith(t, fmt.Sprintf(file, 2, 3, 2, 3))
	if _, err := Undo(path, fmt.Appendf(nil, file, 1, 1, 1, 1), fmt.Appendf(nil, file, 2, 1, 2, 1)); err != nil || textOf(t, path) != fmt.Sprintf(file, 1, 3, 1, 3) {
		t.Errorf("%v: %s", err, textOf(t, path))
	}
}

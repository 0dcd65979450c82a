package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cellpost/cellpost/agent/config"
	_ "github.com/cellpost/cellpost/testrig/seeded"
)

func TestUnitsAreRestartedOnlyWhenTheirSettingsChange(t *testing.T) {
	const wifi, uart = "wifi.ssid = 'barn'\n", "modem.port = '/dev/serial0'\n"
	s := newStand(t)
	s.boot(nil)
	for _, step := range []struct{ settings, restarted, files string }{
		{"", "", ""},
		{wifi, "cellpost-wifi.service", "wpa_supplicant.conf"},
		{wifi + "device_id = 'x'", "", "wpa_supplicant.conf"},
		{wifi + uart, "cellpost-console.service", "modem-on-uart wpa_supplicant.conf"},
		{wifi + uart + "broken", "cellpost-console.service", "wpa_supplicant.conf"},
		{"modem.port = '/dev/ttyS1'", "cellpost-console.service cellpost-wifi.service", "modem-on-uart"},
	} {
		s.restarted = nil
		must(t, os.WriteFile(s.Settings, []byte(step.settings), 0o600))
		must(t, s.Apply())
		names, _ := fs.Glob(os.DirFS(s.Runtime), "*")
		if strings.Join(s.restarted, " ") != step.restarted || strings.Join(names, " ") != step.files {
			t.Errorf("%q: restarted %v, and left %v", step.settings, s.restarted, names)
		}
	}
}

func TestWiFiKey(t *testing.T) {
	// A test vector of IEEE 802.11i.
	const key = "f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e"
	for password, want := range map[string]string{"password": "psk=" + key, strings.ToUpper(key): "psk=" + key, "": "key_mgmt=NONE"} {
		file, err := supplicantFile(config.WiFi{SSID: "IEEE", Password: password, Country: "DE"})
		if text := string(file); err != nil || !strings.Contains(text, "\t"+want+"\n") || !strings.HasPrefix(text, "country=DE\nnetwork={\n\tssid=49454545\n") {
			t.Errorf("%q: %s, %v", password, file, err)
		}
	}
}

func TestNoWiFiSettingAddsALine(t *testing.T) {
	shape := regexp.MustCompile(`^(country=[A-Z]{2}\n)?network=\{\n\tssid=[0-9a-f]+\n\tscan_ssid=1\n` +
		`\tkey_mgmt=(NONE|WPA-PSK WPA-PSK-SHA256\n\tieee80211w=1\n\tpsk=[0-9a-f]{64})\n\}\n$`)
	text := rapid.StringOf(rapid.RuneFrom([]rune("Aa0\"\n}=#é")))
	rapid.Check(t, func(t *rapid.T) {
		file, err := supplicantFile(config.WiFi{SSID: "x" + text.Draw(t, "ssid"), Password: text.Draw(t, "password"), Country: text.Draw(t, "country")})
		if err != nil || !shape.Match(file) {
			t.Fatalf("%s, %v", file, err)
		}
	})
}

func TestALinkInTheSettingsFolderGivesNoRights(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change its user")
	}
	const nobody = 65534
	s := newStand(t)
	s.AsAgent = asUser(nobody, nobody)
	dir := filepath.Dir(s.Keys)
	secret := filepath.Join(dir, "secret")
	must(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Mkdir(filepath.Dir(s.Settings), 0o755),
		os.WriteFile(secret, []byte("wifi.ssid = 'secret'"), 0o640), os.Symlink(secret, s.Settings)))
	if must(t, s.Apply()); len(s.restarted) > 0 {
		t.Error("root's file was read")
	}
	must(t, os.Chmod(secret, 0o644))
	if must(t, s.Apply()); len(s.restarted) != 1 {
		t.Error("a file that anyone may read was not")
	}
}

//go:build image

package imagetest

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/cellpost/cellpost/testrig/broker"
)

const password = "correct horse"

func TestAProvisionedCard(t *testing.T) {
	b := newBench(t)
	key, sshAddress := b.provisionSSH()
	b.put("ca.pem", authority(t))
	b.provision(fmt.Sprintf("console.password = %q", password), `fallback.ca_file = "ca.pem"`)
	b.put("cellpost.toml~", password) // an editor's copy, which stays in the free blocks
	host(t, "mdel", "-i", b.card.fat(), "::cellpost.toml~")
	b.boot()

	b.step("carries an SMS each way", func(*testing.T) { b.roundTrip(b.modem) })
	b.step("has taken its files from the FAT partition", b.checkImported)
	untouched := b.card.fingerprint(t)
	b.step("has no failed unit and a read-only root", b.checkSystem)
	b.step("has grown to fill the card", b.checkGrown)
	b.step("sandboxes the agent", b.checkSandbox)
	b.step("answers on the console", b.checkConsole)
	b.step("lets only the provisioned key in", func(t *testing.T) { b.checkSSH(t, sshAddress, key) })
	b.step("restarts a frozen agent", b.checkFrozenAgent)
	b.step("pulses GPIO6 for a hung modem", b.checkPowerKey)
	b.step("writes only to the data partition, through a reboot", func(t *testing.T) {
		later := b.number("date +%s --set '30 days'")
		b.run("systemctl reboot")
		b.awaitBoot()
		if b.card.fingerprint(t) != untouched {
			t.Error("something before the data partition has changed")
		}
		if now := b.number("date +%s"); now < later {
			t.Errorf("the clock has gone back %d s", later-now)
		}
		b.run("journalctl -u cellpost | grep Watchdog")
	})
	b.step("writes a report to the FAT partition", b.checkReport)

	b.step("keeps its settings when new ones are wrong", func(t *testing.T) {
		b.cut()
		b.put("cellpost.toml", "device_id = \"other\"\n[mqtt]\nbrokr = \"mqtt://elsewhere\"\n")
		b.boot()
		if text, _ := b.get("cellpost-error.txt"); !strings.Contains(text, "\ncellpost.toml:3: mqtt.brokr: ") {
			t.Errorf("the error file says %q", text)
		}
		b.roundTrip(b.modem)
	})
	b.step("does not talk to a modem for ever", b.checkWrongJumper)
	b.step("leaves the UART to a modem that is set to it", b.checkModemOnUART)
}

func (b *bench) number(command string) int {
	b.t.Helper()
	n, err := strconv.Atoi(b.run(command))
	must(b.t, err)
	return n
}

// authority returns some certificate.
func authority(t *testing.T) string {
	secure, err := broker.Start(broker.Options{Dir: t.TempDir(), TLS: true})
	must(t, err)
	defer secure.Stop()
	text, err := os.ReadFile(secure.CAFile())
	must(t, err)
	return string(text)
}

func (b *bench) checkImported(t *testing.T) {
	for _, name := range []string{"cellpost.toml", "ca.pem", "authorized_keys", "cellpost-error.txt"} {
		if text, found := b.get(name); found {
			t.Errorf("%s is on the partition: %q", name, text)
		}
	}
	if _, found := b.get("cellpost.example.toml"); !found {
		t.Error("the example is missing")
	}
	partition, err := io.ReadAll(b.card.read(t, 0, slotAt))
	must(t, err)
	if bytes.Contains(partition, []byte(password)) || strings.Contains(b.run("cat /etc/cellpost/*"), password) {
		t.Error("the password is still there in the clear")
	}
	if got := b.run("stat -c '%U %a' /etc/cellpost/{cellpost.toml,ca.pem} /data/keys/ssh/authorized_keys"); got != "cellpost 640\ncellpost 640\nroot 644" {
		t.Errorf("owners and modes:\n%s", got)
	}
}

func (b *bench) checkSystem(t *testing.T) {
	if state, err := b.try("systemctl is-system-running --wait"); err != nil {
		t.Errorf("the system is %s:\n%s", state, b.run("systemctl --failed"))
	}
	b.run("systemctl is-active systemd-timesyncd && ! systemctl is-active 'getty@*' 'serial-getty@*'")
	if out, _ := b.try("touch /etc/probe"); !strings.Contains(out, "Read-only") {
		t.Errorf("a write to the root: %q", out)
	}
	t.Log(b.run("systemd-analyze time; grep MemAvailable /proc/meminfo"))
}

func (b *bench) checkGrown(t *testing.T) {
	const room = cardBytes - dataAt
	partition, fileSystem := b.number("blockdev --getsize64 /dev/cellpost/data"), b.number("findmnt -bno SIZE /data")
	t.Logf("of %d MiB, the partition has %d and its file system %d", room/mib, partition/mib, fileSystem/mib)
	if partition != room || fileSystem < room*95/100 {
		t.Error("it has not grown")
	}
}

func (b *bench) checkSandbox(t *testing.T) {
	verdict := b.run("systemd-analyze security cellpost.service | tail -n 1")
	t.Log(verdict)
	if score, err := strconv.ParseFloat(regexp.MustCompile(`\d+\.\d`).FindString(verdict), 64); err != nil || score > 2.0 {
		t.Error("want 2.0 or better")
	}
	if user := b.run("stat -c %U /proc/$(systemctl show --value -p MainPID cellpost)"); user != "cellpost" {
		t.Errorf("the agent runs as %s", user)
	}
}

func (b *bench) checkFrozenAgent(t *testing.T) {
	const pid = "systemctl show --value -p MainPID cellpost"
	frozen, began := b.number(pid), time.Now()
	b.run(fmt.Sprint("kill -STOP ", frozen))
	b.status()
	t.Logf("it answers again after %v", time.Since(began).Round(time.Second))
	if b.number(pid) == frozen {
		t.Error("it is the same process")
	}
	b.run("journalctl -b -u cellpost | grep 'Watchdog timeout'")
	b.roundTrip(b.modem)
}

func newSSHKey(t *testing.T) ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	key, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return key
}

// provisionSSH returns the key, and the address that leads to the guest's port 22.
func (b *bench) provisionSSH() (ssh.Signer, string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.t, err)
	defer free.Close()
	b.forwards = append(b.forwards, fmt.Sprintf(",hostfwd=tcp:%s-:22", free.Addr()))
	key := newSSHKey(b.t)
	b.put("authorized_keys", string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	return key, free.Addr().String()
}

func (b *bench) checkSSH(t *testing.T, address string, key ssh.Signer) {
	login := func(methods ...ssh.AuthMethod) (*ssh.Client, error) {
		// The card has only now made its host key.
		return ssh.Dial("tcp", address, &ssh.ClientConfig{User: "root", Auth: methods, HostKeyCallback: ssh.InsecureIgnoreHostKey(), HostKeyAlgorithms: []string{ssh.KeyAlgoED25519}})
	}
	if _, err := login(ssh.PublicKeys(newSSHKey(t)), ssh.Password(password)); !strings.Contains(fmt.Sprint(err), "unable to authenticate") {
		t.Errorf("another key, and the console's password: %v", err)
	}
	client, err := login(ssh.PublicKeys(key))
	must(t, err)
	defer client.Close()
	session, err := client.NewSession()
	must(t, err)
	if out, err := session.CombinedOutput("ls /data/keys/ssh-host/*"); err != nil || filepath.Base(string(out)) != "dropbear_ed25519_host_key\n" {
		t.Errorf("the host keys: %q, %v", out, err)
	}
}

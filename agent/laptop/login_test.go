//go:build linux

package laptop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/testrig/broker"
	"github.com/cellpost/cellpost/testrig/harness"
)

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestLogin(t *testing.T) {
	t.Parallel()
	b := harness.StartBroker(t, broker.Options{ClientCerts: true, Username: "ann", Password: "s, t"})
	dead := harness.StartBroker(t, broker.Options{TLS: true})
	dead.Stop()
	watch := func(args ...string) *process {
		return cellpost(t, append([]string{"watch", "--broker", dead.URL(), "--broker", b.URL(), "--cert-file", b.CertFile(), "--key-file", b.KeyFile()}, args...)...)
	}
	asAnn := func(args ...string) *process {
		return watch(append(args, "--username", "ann", "--ca-file", b.CAFile())...)
	}
	asAnn().with("CELLPOST_PASSWORD=s, t").until("Watching").interrupt().want(0)
	for _, saved := range []string{"s, t", "\ufeffs, t\r\n\r\n", "\xff\xfes\x00,\x00 \x00t\x00\r\x00\n\x00"} {
		asAnn("--password-file", write(t, saved)).with("CELLPOST_PASSWORD=outranked").until("Watching").interrupt().want(0)
	}

	for want, p := range map[string]*process{
		"not Authorized":    asAnn().with("CELLPOST_PASSWORD=secret"),
		"unknown authority": watch(),
		"several lines":     asAnn("--password-file", write(t, "ann\nsecret\n")),
		"is empty":          asAnn("--password-file", write(t, "\n")),
		"give --username":   watch().with("CELLPOST_PASSWORD=secret"),
		"CELLPOST_PASSWORD": watch().with("CELLPOST_PASSWORD=secret"),
		"--broker must be":  cellpost(t, "fleet", "--broker", "nonsense").with("CELLPOST_PASSWORD=secret"),
		"is not encrypted":  watch("--broker", "mqtt://"+dead.Addr()),
		"must be a URL":     watch("--broker", "ann:secret@"+dead.Addr()),
		"one topic level":   watch("--device", "+"),
		"give --broker":     cellpost(t, "fleet"),
		"give --device":     cellpost(t, "send", "--broker", b.URL(), phone, "hello"),
	} {
		if said := p.want(1, want).remarks.String(); strings.Contains(said, "secret") {
			t.Errorf("the password shows: %s", said)
		}
	}
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(dir, "cellpost")))
	// Each completes "cellpost wa" and "cellpost watch --a", and then a flag's value.
	for shell, script := range map[string]string{
		"bash": `source <(cellpost completion bash)
			try() { COMP_WORDS=(cellpost "$@"); COMP_CWORD=$#; _cellpost cellpost "${@: -1}"; echo "${COMPREPLY[@]}"; }
			try wa; try watch --ac; try watch --ca-file --; try watch --ca-file = ""`,
		"zsh": `compdef() { :; }; _files() { :; }; compset() { [[ $words[CURRENT] = $~3* ]]; }; compadd() { shift; print -r -- ${(M)@:#${words[CURRENT]}*}; }
			source <(cellpost completion zsh)
			try() { words=(cellpost "$@"); CURRENT=$#words; _cellpost; }
			try wa; try watch --ac; try watch --ca-file --`,
		"fish": `cellpost completion fish | source
			complete -C 'cellpost wa'; complete -C 'cellpost watch --ac'; complete -C 'cellpost watch --ca-file --'`,
	} {
		t.Run(shell, func(t *testing.T) {
			_, err := exec.LookPath(shell)
			harness.Need(t, err == nil, shell)
			run := exec.Command(shell, "-c", script)
			run.Dir, run.Env = t.TempDir(), []string{roleVariable + "=other", "HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH")}
			said, err := run.CombinedOutput()
			if got := strings.Join(strings.Fields(string(said)), " "); err != nil || got != "watch --ack" {
				t.Errorf("%v: %s", err, said)
			}
		})
	}
}

// Listing costs little, and fails if a file or an import is missing there.
// The task cross does the compiling.
func TestOtherSystemsImportNothingOfLinux(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"windows", "darwin"} {
		list := exec.Command("go", "list", "-deps", "../cmd/cellpost")
		list.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		imports, err := list.CombinedOutput()
		if text := string(imports); err != nil || !strings.Contains(text, "agent/laptop\n") || strings.Contains(text, "cellpost/hal\n") || strings.Contains(text, "agent/store\n") {
			t.Errorf("%s: %v\n%s", system, err, imports)
		}
	}
}

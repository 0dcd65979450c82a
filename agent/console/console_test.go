package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/bcrypt"
)

const password = "open sesame"

// sound has the cheapest hash, to keep the tests quick.
var sound = sync.OnceValue(func() string {
	hash, _ := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	return fmt.Sprintf("[console]\npassword_hash = %q\n", hash)
})

// sitting is a console on virtual time, with a few verbs: look is open, and change and follow are guarded.
type sitting struct {
	*testing.T
	line     chan string
	terminal *Terminal
	leave    func()

	mu     sync.Mutex
	screen string
	ran    []string
	answer func(shown string) string // what the other end of the line makes of output
}

func settingsFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "cellpost.toml")
	write(t, path, text)
	return path
}

func write(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func sit(t *testing.T, settings string, answer func(string) string) *sitting {
	s := &sitting{T: t, line: make(chan string, 1<<16), answer: answer}
	in, cable := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer cable.Close()
		for {
			select {
			case text := <-s.line:
				for i := range len(text) { // as a UART does
					_, _ = cable.Write([]byte{text[i]})
				}
			case <-ctx.Done():
				return
			}
		}
	})
	s.terminal, _ = Open(in, s)
	running.Go(func() { (&Console{Terminal: s.terminal, Gate: &Gate{Settings: settings}, Verbs: s}).Run(ctx) })
	s.leave = func() { cancel(); running.Wait() }
	t.Cleanup(s.leave)
	synctest.Wait()
	return s
}

func (s *sitting) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.screen += string(text); len(s.screen) > 100_000 {
		panic("the console does not stop talking")
	}
	if s.answer != nil {
		s.line <- s.answer(string(text))
	}
	return len(text), nil
}

func (s *sitting) Greet(context.Context) {}

func (s *sitting) Choices([]string) []string { return []string{"look", "lookout", "change", "--all"} }

func (s *sitting) Parse(words []string) (Verb, error) {
	if !slices.Contains([]string{"look", "change", "follow"}, words[0]) {
		return Verb{}, errors.New("unknown")
	}
	return Verb{Open: words[0] == "look", Run: func(ctx context.Context) error {
		s.mu.Lock()
		s.ran = append(s.ran, strings.Join(words, "|"))
		s.mu.Unlock()
		if words[0] == "follow" {
			watching, stop := s.terminal.Watch(ctx)
			defer stop()
			<-watching.Done()
		}
		return nil
	}}, nil
}

// press returns what was shown and what was run since the last call.
func (s *sitting) press(keys string) (screen, ran string) {
	s.line <- keys
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	screen, ran = s.screen, strings.Join(s.ran, ",")
	s.screen, s.ran = "", nil
	return screen, ran
}

func (s *sitting) want(keys, shown, ran string) {
	s.Helper()
	if screen, did := s.press(keys); !strings.Contains(screen, shown) || did != ran {
		s.Fatalf("%q showed %q and ran %q; want %q and %q", keys, screen, did, shown, ran)
	}
}

func TestEditing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sit(t, settingsFile(t, sound()), nil)
		s.press("")
		for _, enter := range []string{"\r", "\n", "\r\n", "\n\r", "\r\x00"} {
			s = sit(t, settingsFile(t, sound()), nil)
			s.press("")
			if screen, ran := s.press("look" + enter + "look" + enter); ran != "look,look" || strings.Count(screen, lockedPrompt) != 2 {
				t.Fatalf("%q showed %q and ran %q", enter, screen, ran)
			}
		}
		s.want("\r\r\r", title, "")
		s.want("\x03\r\r\r", title, "")
		s.want("look six\ttwo\r", "", "look|six|two")
		s.want("lok\x1b[Do\x1b[4~ xy\x7f\bz\r", "", "look|z")
		s.want("\x1b[A\r", "", "look|z")
		s.want("\x1bOA\x1b[1~\x1b[3~l\r", "", "look|z")
		s.want("l\t\r", "", "look")
		s.want("look\t", "look lookout", "")
		s.want("\x03look c\t\r", "", "look|change")
		s.want("\x1blo\x00\xff\xc3\x04o\x1b[200~k\x1b\r", "", "look")
		s.want(`look "a  b" it's AT+X="y" '' ü`+"\r", "'' ?", `look|a  b|it's|AT+X="y"||ü`)
	})
}

func TestNoiseDoesNoHarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, source := sit(t, settingsFile(t, sound()), nil), rand.NewChaCha8([32]byte{})
		for range 40 {
			noise := make([]byte, 300)
			_, _ = source.Read(noise)
			screen, _ := s.press(string(noise) + "\x03")
			if strings.ContainsFunc(screen, func(r rune) bool { return r > '~' }) {
				t.Fatalf("not ASCII: %q", screen)
			}
			time.Sleep(time.Second)
			s.want("\r\r\rlook\r", "", "look")
		}
	})
}

func TestItDoesNotAnswerAMachineForEver(t *testing.T) {
	refuse := func(shown string) string { return strings.Repeat("\r\nERROR\r\n", strings.Count(shown, "\r")) }
	for name, answer := range map[string]func(string) string{
		"a loop":               func(shown string) string { return shown },
		"a modem":              refuse,
		"a modem that echoes":  func(shown string) string { return shown + refuse(shown) },
		"the wrong baud rate":  func(shown string) string { return strings.Repeat("x~\r", strings.Count(shown, "\r")) },
		"only line breaks":     func(shown string) string { return strings.Repeat("\r", strings.Count(shown, "\r")) },
		"an echo with no ends": func(shown string) string { return strings.NewReplacer("\r", "", "\n", "").Replace(shown) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				settings := settingsFile(t, "")
				s := sit(t, settings, answer)
				s.want("", "keeps silent", "")
				for range 100 {
					time.Sleep(3 * time.Second)
					if screen, _ := s.press("\r\nRING\r\n\r\n+CUSD: 0,\"a\n\n\n\nchange\nmy password\nmy password\n\",15\r\n"); screen != "" {
						t.Fatalf("it answered %q", screen)
					}
				}
				s.answer = nil
				time.Sleep(time.Second)
				s.want("\r\r\rlook\r", title, "look")
			})
		})
	}
}

func TestItLocksWhenNobodyIsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sit(t, settingsFile(t, sound()), nil)
		s.want("change\r", "Password: ", "")
		if screen, ran := s.press(password + "\r"); ran != "change" || strings.Contains(screen, "sesame") {
			t.Fatalf("showed %q and ran %q", screen, ran)
		}
		s.want("\r\r\r", title, "")
		time.Sleep(Idle - time.Second)
		s.want("change secret\r", unlockedPrompt, "change|secret")
		for range 5 { // as from a cable that hangs loose
			time.Sleep(Idle / 5)
			s.press("x\r\ry")
		}
		s.want("\x03\x1b[A\x1b[A\x1b[A\x1b[A\x1b[A\x1b[A\r", lockedPrompt, "")
		s.want("follow\r", "Password: ", "")
		s.want(password+"\r", "", "follow")
		time.Sleep(Idle)
		s.want("", "Locked", "")
		s.want("change\r", "Password: ", "")
	})
}

func TestCtrlCStopsOnlyTheVerb(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sit(t, settingsFile(t, sound()), nil)
		s.want("change\rop", "Password: ", "")
		s.want("\x03look\r", "Stopped.", "look")
		s.want("follow\r"+password+"\r", "", "follow")
		s.want("\x03change\r", unlockedPrompt, "change")
	})
}

func TestGuessingStaysSlowAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := settingsFile(t, sound())
		guess := func(guess, verdict string, wait time.Duration) {
			t.Helper()
			s := sit(t, settings, nil)
			defer s.leave()
			screen, _ := s.press("change\r" + guess + "\r")
			if wait > 0 {
				time.Sleep(wait - time.Millisecond)
				if more, _ := s.press(""); strings.Contains(screen+more, verdict) {
					t.Fatalf("the verdict came before %v", wait)
				}
				time.Sleep(time.Millisecond)
				screen, _ = s.press("")
			}
			if !strings.Contains(screen, verdict) {
				t.Fatalf("after %v: %q", wait, screen)
			}
		}
		for _, seconds := range []int{0, 1, 2, 4, 8, 16, 32, 60} {
			guess("a guess", "Wrong password", time.Duration(seconds)*time.Second)
		}
		guess(password, unlockedPrompt, time.Minute)
		guess(password, unlockedPrompt, 0)

		ledger := (&Gate{Settings: settings}).LedgerPath()
		if err := errors.Join(os.Remove(ledger), os.Mkdir(ledger, 0o700)); err != nil {
			t.Fatal(err)
		}
		guess("a guess", "Wrong password", unrecordedWait)
	})
}

func TestBrokenSettingsKeepTheGateShut(t *testing.T) {
	for name, text := range map[string]string{
		"another mistake": "colour = 1\n" + sound(),
		"a torn header":   strings.Replace(sound(), "]", "", 1),
		"a torn hash":     sound()[:40],
		"a misspelt key":  strings.Replace(sound(), "password_hash", "pasword", 1),
		"in the clear":    "[consol]\npassword = \"" + password + "\"\n",
		"zeros":           strings.Repeat("\x00", 100),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if screen, ran := sit(t, settingsFile(t, text), nil).press("change\rnew password\rnew password\r"); ran != "" || strings.Contains(screen, "New password") {
					t.Fatalf("showed %q and ran %q", screen, ran)
				}
				settings := settingsFile(t, sound())
				sit(t, settings, nil).leave()
				write(t, settings, text)
				sit(t, settings, nil).want("change\r"+password+"\r", "Password: ", "change")
			})
		})
	}
	synctest.Test(t, func(t *testing.T) {
		settings := settingsFile(t, sound())
		sit(t, settings, nil).leave()
		for _, emptied := range []string{"", "\uFEFF", "\uFEFF\r\n", "\xff\xfe"} { // as editors save it
			write(t, settings, emptied)
			sit(t, settings, nil).want("change\r", "Password: ", "")
		}
		_ = os.Remove(settings)
		sit(t, settings, nil).want("change\r", "Password: ", "")
	})
}

func TestAPasswordReadFromABrokenLineIsKeptForTheRepair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := settingsFile(t, strings.ReplaceAll(sound(), `"`, ""))
		sit(t, settings, nil).want("change\r"+password+"\r", "Password: ", "change")
		if kept := (&Gate{Settings: settings}).KeptHash(); bcrypt.CompareHashAndPassword([]byte(kept), []byte(password)) != nil {
			t.Fatalf("it kept %q", kept)
		}
	})
}

func TestTheFirstPasswordIsChosen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := settingsFile(t, "[console]\npassword_hash = \"\"\n[modem]\nbaud = 1\n")
		s := sit(t, settings, nil)
		s.want("change\r"+password+" \r", "ends with a space", "")
		s.want("\r", "No password was set", "")
		s.want("change\rshort\r", "8 to 72", "")
		s.want(password+"\ranother one\r", "differ", "")
		s.want(password+"\r"+password+"\r", "is set", "change")
		if text, _ := os.ReadFile(settings); strings.Contains(string(text), password) || !strings.Contains(string(text), "$2") {
			t.Fatalf("the settings are %s", text)
		}
	})
}

func FuzzDecoder(f *testing.F) {
	f.Add([]byte("a\x1b[1;5D\xc3\xbc\x1b["))
	f.Fuzz(func(t *testing.T, noise []byte) {
		var d decoder
		for _, b := range noise {
			if pressed := d.add(b); strings.Contains(string(pressed), "\x1b") && pressed != keyDelete {
				t.Fatalf("%q came through", pressed)
			}
		}
		if d.add(0x03) != keyInterrupt || d.add('a') != "a" || d.add('\n') != keyEnter {
			t.Fatal("Ctrl-C did not clear the way")
		}
	})
}

func FuzzWrapAndSplit(f *testing.F) {
	f.Add("Remedy  " + strings.Repeat("a word \x1b[2J\u009b😀 ", 20))
	f.Add(strings.Repeat(" ", 100) + strings.Repeat("x", 200) + ` "a b" 'c`)
	f.Fuzz(func(t *testing.T, line string) {
		line = strings.ReplaceAll(line, "\n", "")
		bare := strings.NewReplacer(" ", "", `"`, "", "'", "").Replace
		rows := Wrap(line)
		for _, row := range rows {
			if len(row) > Columns || strings.ContainsFunc(row, func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Fatalf("the row %q", row)
			}
		}
		if bare(strings.Join(rows, "")) != bare(ASCII(line)) || bare(strings.Join(split(line), "")) != bare(line) {
			t.Fatalf("%q became %q and %q", line, rows, split(line))
		}
	})
}

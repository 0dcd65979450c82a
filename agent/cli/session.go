package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/console"
	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/laptop"
	"github.com/cellpost/cellpost/agent/redact"
	"github.com/cellpost/cellpost/agent/render"
)

// session is where a verb runs: on the command line, or at the console.
type session struct {
	path string // of the settings
	json bool
	out  io.Writer
	// console is nil on the command line.
	console *console.Console
	// terminal is nil on the command line until a verb has a question.
	terminal  *console.Terminal
	context   func() context.Context
	interrupt context.CancelCauseFunc
}

func (s *session) run(chosen *kong.Context) error {
	if err := chosen.BindToProvider(s.context); err != nil {
		return err
	}
	return chosen.Run(s, laptop.JSON(s.json))
}

func (s *session) openTerminal() (err error) {
	if s.terminal != nil {
		return nil
	}
	if s.terminal, err = console.Open(os.Stdin, os.Stdout); err == nil {
		s.out = s.terminal
		s.terminal.OnInterrupt(s.interrupt)
	}
	return err
}

func (s *session) close() {
	if s.terminal != nil {
		s.terminal.Close()
	}
}

// settings does with what can be read of a broken file, so that the agent is still
// found. But on the command line, a file that is not there may be a slip of the hand.
func (s *session) settings() (*config.Config, error) {
	settings, err := config.Salvage(s.path)
	if err != nil && s.console == nil {
		if _, unreadable := os.ReadFile(s.path); unreadable != nil {
			return nil, err
		}
	}
	return settings, nil
}

func (s *session) agent() (control.Client, error) {
	settings, err := s.settings()
	if err != nil {
		return control.Client{}, err
	}
	return control.Client{DataDir: settings.DataDir}, nil
}

// say prints a line for people. It escapes the text, much of which comes from
// the modem, the network and strangers.
func (s *session) say(format string, args ...any) {
	if !s.json {
		fmt.Fprintln(s.out, redact.Printable(fmt.Sprintf(format, args...)))
	}
}

func (s *session) row(label, text string) { s.say("%s", labelled(label, text)) }

func labelled(label, text string) string { return fmt.Sprintf("%-8s  %s", label, text) }

// verb is how this user would type one.
func (s *session) verb(words string) string {
	if s.console == nil {
		words = "cellpost " + words
	}
	return "`" + words + "`"
}

// show prints a value as JSON, or for people.
func show[T any](s *session, value T, forPeople func(T)) error {
	return printAs(s, "  ", value, forPeople)
}

// showEach is show for one of a stream, whose JSON takes one line each.
func showEach[T any](s *session, value T, forPeople func(T)) error {
	return printAs(s, "", value, forPeople)
}

func printAs[T any](s *session, indent string, value T, forPeople func(T)) error {
	if !s.json {
		forPeople(value)
		return nil
	}
	text, err := render.JSON(value, indent)
	if err != nil {
		return err
	}
	if s.terminal != nil {
		return s.terminal.Verbatim(text)
	}
	_, err = io.WriteString(s.out, text)
	return err
}

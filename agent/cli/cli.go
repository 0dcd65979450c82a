// Package cli is the verbs, and how they print. One table serves the command line
// and the console. Every verb exits 0 if all is well, and 1 if it failed or found
// problems.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/laptop"
	"github.com/cellpost/cellpost/agent/version"
)

// verbs are those of both the command line and the console. At the console each
// needs the password, unless it is tagged open, or asks for it by itself. Only the command line's Send can
// go through a broker.
type verbs[Send any] struct {
	JSON bool `name:"json" help:"Print JSON."`

	Status   statusVerb   `cmd:"" open:"" help:"Show each problem with its remedy, and the gateway's state."`
	Doctor   doctorVerb   `cmd:"" open:"" help:"Test the chain from power to backend, and name what is broken."`
	Signal   signalVerb   `cmd:"" open:"" help:"Show a live bar of the signal, for aiming the antenna."`
	Setup    setupVerb    `cmd:"" help:"Set the gateway up by questions, testing each answer."`
	Selftest selftestVerb `cmd:"" help:"Send a test message, and follow it to delivery."`
	Send     Send         `cmd:"" help:"Send a message."`
	Queue    queueVerbs   `cmd:"" help:"Outgoing messages: list, show or cancel."`
	Dead     deadVerbs    `cmd:"" help:"What the gateway could not handle: list, retry or drop."`
	Events   eventsVerb   `cmd:"" help:"Show the latest messages, calls and other events."`
	Logs     logsVerb     `cmd:"" help:"Show the latest lines of the log."`
	USSD     ussdVerb     `cmd:"" name:"ussd" help:"Dial a code such as *100#, as for the SIM's credit."`
	Modem    modemVerbs   `cmd:"" help:"Revive the modem: reset or power-cycle."`
	AT       atVerb       `cmd:"" name:"at" help:"For experts: ask the modem an AT command."`
	Trace    traceVerb    `cmd:"" help:"For experts: watch the AT dialogue, with secrets masked."`
	Settings configVerbs  `cmd:"" name:"config" help:"The settings: show, set, unset or repair."`
	Password passwordVerb `cmd:"" asks:"" help:"Change the technician's password."`
	Report   reportVerb   `cmd:"" help:"Write a file for support, without message texts or secrets."`
	Update   updateVerb   `cmd:"" help:"Install a signed release."`
	Restart  restartVerb  `cmd:"" help:"Restart the gateway's program. No message is lost."`
	Reboot   rebootVerb   `cmd:"" help:"Restart the computer."`

	FactoryReset factoryResetVerb `cmd:"" help:"Erase all messages, settings and the password."`
}

// commandLine adds what the console must not offer.
type commandLine struct {
	Config  string           `placeholder:"FILE" default:"${config}" help:"The settings (default: ${config})."`
	Version kong.VersionFlag `help:"Print the version."`

	Run     runVerb     `cmd:"" help:"Run the gateway in the foreground."`
	Check   checkVerb   `cmd:"" help:"Check the settings."`
	Console consoleVerb `cmd:"" help:"Offer the technician's verbs at a prompt, behind a password."`
	verbs[anySendVerb]

	Watch      laptop.Watch      `cmd:"" help:"Print the gateways' events as they come, through their broker."`
	Fleet      laptop.Fleet      `cmd:"" help:"List the gateways at a broker, with number, state, signal, queue and problems."`
	Completion laptop.Completion `cmd:"" help:"Print a script that makes a shell complete these verbs."`
}

// errReported ends a verb that has said all there is to say.
var errReported = errors.New("reported")

// Main runs a command line, and returns its exit code.
func Main(args []string) int {
	var line commandLine
	parser := kong.Must(&line, kong.Name("cellpost"), kong.Description("An SMS gateway between a SIM7600 modem and MQTT."),
		kong.Vars{"config": config.DefaultPath, "version": version.String()}, kong.HelpOptions{Compact: true})
	chosen, err := laptop.Parse(parser, args)
	if err != nil {
		err = fmt.Errorf("%w; see cellpost --help", err)
	} else if err = line.run(chosen); err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "cellpost:", err)
	}
	return 1
}

func (line *commandLine) run(chosen *kong.Context) error {
	s := &session{path: line.Config, json: line.JSON, out: os.Stdout}
	// A verb that takes no context is left to be ended by a signal in the usual way.
	s.context = sync.OnceValue(func() context.Context {
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP) // it lasts as long as the process
		ctx, s.interrupt = context.WithCancelCause(ctx)
		return ctx
	})
	defer s.close()
	return s.run(chosen)
}

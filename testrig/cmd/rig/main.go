// Command rig runs the real gateway between a simulated SIM7600 and a broker,
// and shows one message going each way. On a terminal it then lets you play the phone.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/term"
)

type flags struct {
	Broker string `placeholder:"URL" help:"Use this broker, such as mqtt://user:password@host:1883, in place of the built-in one."`
	Port   int    `help:"The built-in broker's port on 127.0.0.1 (default: any that is free)."`
	Stay   bool   `help:"Take commands from standard input even if it is not a terminal."`
}

func main() {
	var f flags
	kong.Parse(&f, kong.Name("rig"), kong.Description("Run cellpost on a simulated modem."))
	if err := run(f); err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
}

func run(f flags) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	r, err := start(ctx, f)
	defer r.close()
	if err != nil {
		return err
	}
	if err := r.roundTrip(ctx); err != nil {
		return err
	}
	r.printShellLines()
	if f.Stay || term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		r.play(ctx, os.Stdin)
	} else {
		r.show.say("The rig stops here. On a terminal, or with --stay, it stays up for those lines.")
	}
	return nil
}

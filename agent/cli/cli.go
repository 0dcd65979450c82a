// Package cli is the command line: its verbs, and how they print. Every verb
// exits 0 if all is well, and 1 if it failed or found problems.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/gateway"
)

type verbs struct {
	Run    runVerb    `cmd:"" help:"Run the gateway in the foreground."`
	Check  checkVerb  `cmd:"" help:"Check the settings."`
	Status statusVerb `cmd:"" help:"Show the running gateway's state, and each problem with its remedy."`
	Dead   struct {
		List deadListVerb `cmd:"" help:"List them."`
		Drop deadDropVerb `cmd:"" help:"Delete one, or all."`
	} `cmd:"" help:"Dead letters: what the gateway could not handle."`
	Version kong.VersionFlag `help:"Print the version."`
}

// common are the flags of every verb.
type common struct {
	Config string `placeholder:"FILE" default:"${config}" help:"The settings (default: ${config})."`
	JSON   bool   `name:"json" help:"Print JSON."`
}

// errReported ends a verb that has said all there is to say.
var errReported = errors.New("reported")

// Main runs a command line, and returns its exit code.
func Main(args []string) int {
	parser := kong.Must(&verbs{}, kong.Name("cellpost"), kong.Description("An SMS gateway between a SIM7600 modem and MQTT."),
		kong.Vars{"config": config.DefaultPath, "version": gateway.Version})
	chosen, err := parser.Parse(args)
	if err != nil {
		err = fmt.Errorf("%w; see cellpost --help", err)
	} else if err = chosen.Run(); err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "cellpost:", err)
	}
	return 1
}

func (c common) agent() (control.Client, error) {
	settings, err := config.Load(c.Config)
	if err != nil {
		return control.Client{}, err
	}
	return control.Client{DataDir: settings.DataDir}, nil
}

// show prints a value as JSON, or for people.
func show[T any](c common, value T, forPeople func(T)) error {
	if !c.JSON {
		forPeople(value)
		return nil
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

type runVerb struct {
	common
	Verbose bool `help:"Log at debug level too."`
}

func (v *runVerb) Run() error {
	settings, err := config.Load(v.Config)
	if err != nil {
		return err
	}
	options := &slog.HandlerOptions{}
	if v.Verbose {
		options.Level = slog.LevelDebug
	}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if v.JSON {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	return gateway.Serve(ctx, settings, slog.New(handler))
}

type checkVerb struct{ common }

type verdict struct {
	OK     bool            `json:"ok"`
	Errors config.Mistakes `json:"errors"`
}

func (v *checkVerb) Run() error {
	settings, err := config.Load(v.Config)
	if err == nil {
		err = settings.CheckFiles()
	}
	mistakes, _ := errors.AsType[config.Mistakes](err)
	err = show(v.common, verdict{OK: err == nil, Errors: append(config.Mistakes{}, mistakes...)}, func(found verdict) {
		if found.OK {
			fmt.Printf("%s is valid. The device id is %s.\n", v.Config, settings.DeviceID)
			if settings.MQTT.Broker == "" {
				fmt.Println("It names no broker, so events will wait on disk.")
			}
		} else {
			fmt.Fprintln(os.Stderr, found.Errors)
		}
	})
	if err == nil && len(mistakes) > 0 {
		return errReported
	}
	return err
}

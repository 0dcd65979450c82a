package laptop

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/agent/version"
)

type verbs struct {
	Send       sendVerb         `cmd:"" help:"Send an SMS through a gateway."`
	Watch      Watch            `cmd:"" help:"Print the gateways' events as they come."`
	Fleet      Fleet            `cmd:"" help:"List the gateways at a broker, with number, state, signal, queue and problems."`
	Completion Completion       `cmd:"" help:"Print a script that makes a shell complete these verbs."`
	JSON       JSON             `name:"json" help:"Print JSON."`
	Version    kong.VersionFlag `help:"Print the version."`
}

// Main is the whole program where no gateway can run. It returns the exit code.
func Main(args []string) int {
	var line verbs
	parser := kong.Must(&line, kong.Name("cellpost"), kong.Vars{"version": version.String()},
		kong.Description("Reach cellpost's SMS gateways through their broker. The gateway itself runs on Linux."))
	chosen, err := Parse(parser, args)
	if err != nil {
		err = fmt.Errorf("%w; see cellpost --help", err)
	} else if err = chosen.Run(line.JSON); err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "cellpost:", err)
	return 1
}

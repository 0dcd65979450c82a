// Command cellpost-system does the image's privileged work on the agent's settings.
package main

import (
	"log"

	"github.com/alecthomas/kong"

	"github.com/cellpost/cellpost/image/system"
)

type provisionVerb struct{}

func (provisionVerb) Run(device system.Device) error {
	if err := system.WithBootPartition(device.Provision); err != nil {
		return err
	}
	return device.BlankFreeSpace(system.BootDevice)
}

type applyVerb struct{}

func (applyVerb) Run(device system.Device) error { return device.Apply() }

func main() {
	log.SetFlags(0) // the journal adds the time
	var verbs struct {
		Provision provisionVerb `cmd:"" help:"Take settings and keys from the card's FAT partition."`
		Apply     applyVerb     `cmd:"" help:"Make Wi-Fi and the console follow the settings."`
	}
	chosen := kong.Parse(&verbs, kong.Description("Run by systemd on the cellpost image."))
	device, err := system.ThisDevice()
	chosen.FatalIfErrorf(err)
	chosen.FatalIfErrorf(chosen.Run(device))
}

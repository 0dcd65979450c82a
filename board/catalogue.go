package board

import "time"

const simcom = 0x1e0e

// catalogue is built at each call, so that no two callers share a Pin.
func catalogue() []Board {
	usb := sim7600("usb")
	usb.KeyRemedy = "Check the wire from power_key_pin to the modem's PWRKEY, and power_key_active_low."

	hat := sim7600("waveshare-sim7600x")
	hat.PowerKey = &Pin{Line: 6}
	hat.FlightMode = &Pin{Line: 4}
	hat.KeyRemedy = "With the power off, move the HAT's PWR jumper from PWR-3V3 to PWR-D6."

	// The (B) HAT ties PWRKEY to ground and talks over USB alone.
	hatB := sim7600("waveshare-sim7600x-b")
	hatB.KeyRemedy = "This HAT has no power key: remove power_key_pin, and switch its supply with power_cycle_command."

	return []Board{usb, hat, hatB}
}

// sim7600 is what all boards with this module have in common.
func sim7600(model string) Board {
	return Board{
		Model:    model,
		OnPress:  600 * time.Millisecond, // the module asks for 500 ms
		OffPress: 3 * time.Second,        // at least 2.5 s
		OffWait:  30 * time.Second,       // USB is the last to go, at 28 s
		BootWait: 60 * time.Second,       // 16 s is typical
		USB: []USBLayout{
			{Vendor: simcom, Product: 0x9001, ATInterface: 2, SpareInterface: 3}, // QMI, as shipped
			{Vendor: simcom, Product: 0x9011, ATInterface: 4, SpareInterface: 5}, // RNDIS
			{Vendor: simcom, Product: 0x9018, ATInterface: 4, SpareInterface: 5}, // ECM; assumed to match RNDIS
		},
	}
}

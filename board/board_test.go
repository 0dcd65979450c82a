package board_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cellpost/cellpost/board"
)

func TestLookupKnowsOnlyTheListedModels(t *testing.T) {
	if got := board.Models(); !slices.IsSorted(got) || !slices.Contains(got, "usb") {
		t.Errorf("Models() = %q", got)
	}
	if _, ok := board.Lookup("sim800"); ok {
		t.Error("found an unknown model")
	}
}

func TestEveryBoardIsComplete(t *testing.T) {
	for _, model := range board.Models() {
		b, ok := board.Lookup(model)
		if !ok || b.Model != model || b.KeyRemedy == "" || len(b.USB) == 0 {
			t.Errorf("%s lacks a name, a remedy or USB ids: %+v", model, b)
		}
		if b.OnPress <= 0 || b.OnPress >= b.OffPress || b.OffWait < time.Second || b.BootWait < time.Second {
			t.Errorf("%s has unusable timings: %+v", model, b)
		}
	}
}

func TestChangingACopyLeavesTheCatalogueAlone(t *testing.T) {
	changed, _ := board.Lookup("waveshare-sim7600x")
	changed.PowerKey.Line, changed.FlightMode.ActiveLow, changed.USB[0].ATInterface = 17, true, 9
	b, _ := board.Lookup("waveshare-sim7600x")
	if *b.PowerKey != (board.Pin{Line: 6}) || *b.FlightMode != (board.Pin{Line: 4}) || b.USB[0].ATInterface != 2 {
		t.Errorf("got %+v, %+v, %+v", b.PowerKey, b.FlightMode, b.USB)
	}
}

func TestUdevRulesCoverEveryUSBID(t *testing.T) {
	rules, err := os.ReadFile("../systemd/78-cellpost.rules")
	if err != nil {
		t.Fatal(err)
	}
	for _, model := range board.Models() {
		b, _ := board.Lookup(model)
		for _, usb := range b.USB {
			vendor, product := fmt.Sprintf("%04x", usb.Vendor), fmt.Sprintf("%04x", usb.Product)
			if !slices.ContainsFunc(strings.Split(string(rules), "\n"), func(rule string) bool {
				return strings.Contains(rule, vendor) && strings.Contains(rule, product) && strings.Contains(rule, "cellpost_modem")
			}) {
				t.Errorf("%s: no udev rule for %s:%s", model, vendor, product)
			}
		}
	}
}

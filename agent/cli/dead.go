package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/cellpost/cellpost/agent/deadletter"
)

type deadListVerb struct{ common }

func (v *deadListVerb) Run() error {
	agent, err := v.agent()
	if err != nil {
		return err
	}
	letters, err := agent.DeadLetters()
	if err != nil {
		return err
	}
	return show(v.common, letters, func(letters []deadletter.Letter) {
		if len(letters) == 0 {
			fmt.Println("No dead letters.")
		}
		for _, letter := range letters {
			row(fmt.Sprint(letter.ID), fmt.Sprintf("%s %v", letter.At.Format(time.RFC3339), letter.Error))
			if letter.CommandID != "" {
				row("  Command", letter.CommandID)
			} else {
				row("  PDU", letter.PDU)
			}
		}
	})
}

type deadDropVerb struct {
	common
	ID  uint64 `arg:"" optional:"" help:"The letter's number in the list."`
	All bool   `help:"Every letter."`
}

type dropped struct {
	Count int `json:"dropped"`
}

func (v *deadDropVerb) Run() error {
	if v.All == (v.ID != 0) {
		return errors.New("give a letter's number, or --all")
	}
	agent, err := v.agent()
	if err != nil {
		return err
	}
	count, err := agent.DropDeadLetter(v.ID)
	if err != nil {
		return err
	}
	if count == 0 && !v.All {
		return fmt.Errorf("there is no dead letter %d", v.ID)
	}
	return show(v.common, dropped{count}, func(d dropped) { fmt.Printf("Dropped %d.\n", d.Count) })
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cellpost/cellpost/agent/config"
	"github.com/cellpost/cellpost/agent/control"
	"github.com/cellpost/cellpost/agent/update"
)

func (s *session) wouldTake(changes ...config.Change) error {
	_, err := config.Preview(s.path, changes...)
	return withoutPlace(err)
}

// withoutPlace leaves out the file and the line of a change that was never made.
func withoutPlace(err error) error {
	mistakes, are := errors.AsType[config.Mistakes](err)
	if !are {
		return err
	}
	var lines []string
	for _, m := range mistakes {
		lines = append(lines, strings.TrimPrefix(m.Key+": "+m.Message, ": "))
	}
	return errors.New(strings.Join(lines, "; "))
}

type saved struct {
	// Applied is false if the agent is not running.
	Applied bool `json:"applied"`
}

func (s *session) saveAndSay(ctx context.Context, changes ...config.Change) error {
	applied, err := s.save(ctx, changes...)
	if err != nil {
		return err
	}
	return show(s, saved{applied}, func(saved) {
		if applied {
			s.say("Saved, and in effect.")
		} else {
			s.say("Saved. It takes effect when the gateway's program starts.")
		}
	})
}

// save changes the file, and restarts the agent that ran on it, if one did.
func (s *session) save(ctx context.Context, changes ...config.Change) (applied bool, err error) {
	before, _ := config.Salvage(s.path)
	_, missing := os.Stat(s.path)
	if err := s.edit(changes...); err != nil {
		return false, err
	}
	if err := s.stillBroken(); err != nil {
		return false, fmt.Errorf("saved, but not in effect: %w", err)
	}
	if missing != nil && s.path != config.DefaultPath { // the default data_dir is another file's
		return false, nil
	}
	err = s.restart(ctx, control.Client{DataDir: before.DataDir})
	if errors.Is(err, control.ErrNotRunning) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("saved, but the restart failed: %w", err)
	}
	return true, nil
}

// edit keeps the password where mending a broken file would lose it, and so leave
// the console open.
func (s *session) edit(changes ...config.Change) error {
	if update.OnTrial() {
		return update.ErrOnTrial
	}
	if err := s.wouldTake(changes...); err != nil { // a refusal must not cost the backend its trial
		return err
	}
	if err := s.endTrial(s.context()); err != nil {
		return err
	}
	return withoutPlace(config.Rewrite(s.path, func(before []byte) ([]byte, error) {
		after, err := config.Edited(s.path, before, changes...)
		if err != nil {
			return nil, err
		}
		mended, stillBroken := config.Parse(s.path, after)
		if hash := s.gate().KeptHash(); hash != "" && stillBroken == nil && !mended.Console.HasPassword() && !s.gate().Sound() {
			return config.Edited(s.path, after, config.Set("console.password_hash", hash))
		}
		return after, nil
	}))
}

func (s *session) stillBroken() error {
	if _, err := config.Load(s.path); err != nil {
		return fmt.Errorf("the file has mistakes, which %s mends:\n%w", s.verb("config repair"), err)
	}
	return nil
}

func (s *session) restart(ctx context.Context, agent control.Client) error {
	if _, err := agent.Status(); errors.Is(err, control.ErrNotRunning) {
		return err
	}
	s.tellOfTrial(agent.DataDir)
	return s.during(ctx, "Restarting the gateway's program", agent.Restart)
}

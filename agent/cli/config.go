package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cellpost/cellpost/agent/config"
)

type configVerbs struct {
	Show   configShowVerb   `cmd:"" default:"withargs" help:"List the settings, with secrets masked."`
	Set    configSetVerb    `cmd:"" help:"Change a setting, and restart the gateway with it. No message is lost."`
	Unset  configUnsetVerb  `cmd:"" help:"Give a setting its default again."`
	Repair configRepairVerb `cmd:"" help:"Go through the mistakes in the file, and mend or remove each."`
	Drop   configDropVerb   `cmd:"" help:"Turn a broken line of the file into a comment."`
}

type configShowVerb struct {
	Key string `arg:"" optional:"" help:"A key or a section, such as mqtt."`
	All bool   `help:"Defaults too."`
}

func (v *configShowVerb) Run(s *session) error {
	settings, err := s.settings()
	if err != nil {
		return err
	}
	shown := slices.DeleteFunc(settings.Show(), func(setting config.Setting) bool {
		if v.Key != "" {
			return !strings.HasPrefix(setting.Key, strings.ToLower(v.Key))
		}
		return setting.Default && !v.All && !s.json
	})
	if len(shown) == 0 && v.Key != "" {
		return fmt.Errorf("no setting begins like that; %s lists them", s.verb("config show --all"))
	}
	err = show(s, shown, func([]config.Setting) {
		for _, setting := range shown {
			s.say("%s = %s", setting.Key, setting.Value)
		}
		if v.Key == "" && !v.All {
			s.say("All else has its default; %s lists that too.", s.verb("config show --all"))
		}
	})
	return errors.Join(err, s.stillBroken())
}

type configSetVerb struct {
	Key   string   `arg:"" help:"Such as mqtt.broker."`
	Value []string `arg:"" optional:"" help:"It is asked for if left out, and a secret is then not shown."`
}

func (v *configSetVerb) Run(ctx context.Context, s *session) error {
	key, value, given, err := v.assignment()
	if err = cmp.Or(err, s.mayChange(key), config.CheckKey(key)); err == nil && !given {
		if value, err = s.askValue(ctx, key, key); err == nil && value == "" {
			err = fmt.Errorf("nothing was changed; %s removes a setting", s.verb("config unset"))
		}
	}
	if err != nil {
		return err
	}
	return s.saveAndSay(ctx, config.Set(key, value))
}

// assignment also takes the = that the file and `config show` have after a key.
func (v *configSetVerb) assignment() (key, value string, given bool, err error) {
	key, first, joined := strings.Cut(v.Key, "=")
	words := v.Value
	switch {
	case first != "":
		value = strings.Join(append([]string{first}, words...), " ")
		if last := len(value) - 1; last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1:last]
		}
		return key, value, true, nil
	case joined || len(words) == 0:
	case words[0] == "=":
		words = words[1:]
	case strings.HasPrefix(words[0], "="):
		err = errors.New("is the = part of the value? If so, type KEY = VALUE; if not, leave it out")
	}
	return key, strings.Join(words, " "), len(words) > 0, err
}

type configUnsetVerb struct {
	Key string `arg:"" help:"Such as modem.pin, or a whole section."`
	confirmation
}

func (v *configUnsetVerb) Run(ctx context.Context, s *session) error {
	if err := s.mayChange(v.Key); err != nil {
		return err
	}
	if keys := config.Under(s.path, v.Key); len(keys) > 0 {
		if err := s.wouldTake(config.Unset(v.Key)); err != nil {
			return err
		}
		s.say("That is a whole section, with: %s.", strings.Join(keys, ", "))
		if err := v.get(ctx, s, "Erase them all?"); err != nil {
			return err
		}
	}
	return s.saveAndSay(ctx, config.Unset(v.Key))
}

// mayChange keeps the console, which may run as root, from what would run a
// program, open a way in, or write files elsewhere.
func (s *session) mayChange(key string) error {
	key = strings.ToLower(strings.TrimSpace(key))
	switch {
	case s.console == nil:
	case strings.HasPrefix(key, "console"):
		return errors.New("type `password` to change the password")
	case config.Privileged(key) || key == "data_dir":
		return errors.New("data_dir and board.power_cycle_command cannot be changed at the console, nor [board] as a whole; put a new cellpost.toml on the SD card")
	}
	return nil
}

// askValue lets Enter alone through.
func (s *session) askValue(ctx context.Context, question, key string) (string, error) {
	check := func(answer string) error {
		if answer == "" {
			return nil
		}
		return s.wouldTake(config.Set(key, answer))
	}
	if config.IsSecret(key) {
		return s.askSecret(ctx, question+" (not shown)", check)
	}
	return s.ask(ctx, question, "", check)
}

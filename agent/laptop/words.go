package laptop

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

const (
	endOfFlags = "--"
	safeForm   = `write send [FLAGS] -- NUMBER "TEXT"`
)

// Parse is parser.Parse, but keeps the text of a send from being read as a
// flag. The word after the number is text, or is refused if that is in doubt.
// So is a line that is not UTF-8, which kong would alter.
func Parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	if !utf8.ValidString(strings.Join(args, " ")) {
		return nil, errors.New("the command line is not UTF-8, and a text would be altered; check the terminal's encoding")
	}
	root := parser.Model.Node
	at := slices.IndexFunc(root.Children, func(verb *kong.Node) bool { return verb.Name == "send" })
	line := sendLine{known: slices.Concat(root.Children[at].AllFlags(false)...)}
	err := line.split(args)
	if len(line.words) < 2 || line.words[0] != "send" {
		return parser.Parse(args)
	}
	if err != nil {
		return nil, err
	}
	if line.exits {
		return nil, errors.New("nothing was sent, since --help or --version came with a message; " + safeForm)
	}
	if text := line.words[2:]; len(text) > 0 && strings.TrimSpace(strings.Join(text, "")) == "" {
		return nil, errors.New("the text is empty, so nothing was sent")
	}
	if len(line.words) == 3 && slices.Equal(args[len(args)-3:], []string{endOfFlags, line.words[1], line.words[2]}) {
		line.flags = append(line.flags, "--exact") // the safe form leaves no doubt where the number ends
	}
	return parser.Parse(slices.Concat(line.words[:1], line.flags, []string{endOfFlags}, line.words[1:]))
}

// sendLine is a command line, sorted into flags and the other words.
type sendLine struct {
	known []*kong.Flag
	flags []string // with their values
	words []string // the verb, the number and the text
	exits bool     // a flag would print something, and exit 0
}

func (l *sendLine) split(args []string) error {
	for ; len(args) > 0; args = args[1:] {
		word, textIsDue := args[0], len(l.words) == 2
		switch flag := l.find(word); {
		case textIsDue && word == "-" && (len(args) == 1 || l.find(args[1]) != nil):
			// Were it read, a stranger's "-" would send whatever a script has on its input.
			return errors.New(`send does not read standard input, so nothing was sent; give "$(cat)" as the text, or to send a dash ` + safeForm)
		case textIsDue && (flag != nil || word == endOfFlags && len(args) > 1 && l.find(args[1]) != nil):
			name, _, _ := strings.Cut(word, "=")
			return fmt.Errorf("nothing was sent, since %s after the number could be the text or not; %s", name, safeForm)
		case word == endOfFlags && (!textIsDue || len(args) > 1):
			l.words = append(l.words, args[1:]...)
			return nil
		case textIsDue || word == "-" || !strings.HasPrefix(word, "-"):
			l.words = append(l.words, word)
		case flag != nil && !flag.IsBool() && !strings.Contains(word, "=") && len(args) > 1:
			l.flags, args = append(l.flags, word, args[1]), args[1:]
		default:
			l.flags, l.exits = append(l.flags, word), l.exits || exits(word)
		}
	}
	return nil
}

// find returns the flag that a word spells, unless it is one that exits: no
// command that is meant to send has those.
func (l *sendLine) find(word string) *kong.Flag {
	name, _, _ := strings.Cut(word, "=")
	for _, flag := range l.known {
		if name == "--"+flag.Name && !exits(word) {
			return flag
		}
	}
	return nil
}

func exits(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return name == "--help" || name == "--version" || strings.HasPrefix(name, "-h")
}

package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// Mistake is one thing wrong in the file.
type Mistake struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
}

// Mistakes is the error of Load.
type Mistakes []Mistake

func (all Mistakes) Error() string {
	lines := make([]string, len(all))
	for i, m := range all {
		lines[i] = m.File
		if m.Line > 0 {
			lines[i] += fmt.Sprintf(":%d", m.Line)
		}
		if m.Key != "" {
			lines[i] += ": " + m.Key
		}
		lines[i] += ": " + m.Message
	}
	return strings.Join(lines, "\n")
}

// Load reads and checks a file. Its error is Mistakes.
func Load(path string) (*Config, error) {
	text, err := readText(path)
	if err != nil {
		if cause, is := errors.AsType[*fs.PathError](err); is {
			err = cause.Err
		}
		return nil, Mistakes{{File: path, Message: "the settings cannot be read: " + err.Error()}}
	}
	return parse(path, text)
}

func parse(path string, text []byte) (*Config, error) {
	c := checker{Config: defaults()}
	c.Path, c.lines = path, map[string]int{}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&c.Config)
	c.index(text)
	if unknown, is := errors.AsType[*toml.StrictMissingError](err); is {
		for _, each := range unknown.Errors {
			line, _ := each.Position()
			key := strings.Join(each.Key(), ".")
			c.add(line, key, fmt.Sprintf("unknown key; the nearest is %q", nearest(strings.ToLower(key), knownKeys())))
		}
	} else if err != nil {
		c.addUndecodable(err)
		return nil, c.mistakes
	}
	if c.check(); len(c.mistakes) > 0 {
		slices.SortStableFunc(c.mistakes, func(a, b Mistake) int { return a.Line - b.Line })
		return nil, c.mistakes
	}
	return &c.Config, nil
}

// checker gathers the mistakes of one file.
type checker struct {
	Config
	mistakes Mistakes
}

func (c *checker) add(line int, key, message string) {
	c.mistakes = append(c.mistakes, Mistake{File: c.Path, Line: line, Key: key, Message: message})
}

// require adds a mistake at a key's line unless ok.
func (c *checker) require(ok bool, key, message string) {
	if !ok {
		c.add(c.lines[key], key, message)
	}
}

var wanted = map[reflect.Kind]string{
	reflect.String: "text in quotes", reflect.Int: "a whole number, without quotes", reflect.Float64: "a number, without quotes",
	reflect.Bool: "true or false, without quotes", reflect.Slice: "a list in square brackets",
}

// addUndecodable says in the user's terms what a key takes.
func (c *checker) addUndecodable(err error) {
	message, line, key := strings.TrimPrefix(err.Error(), "toml: "), 0, ""
	if located, is := errors.AsType[*toml.DecodeError](err); is {
		line, _ = located.Position()
		key = strings.ToLower(strings.Join(located.Key(), "."))
	}
	if kind, known := wanted[knownKeys()[key]]; known && strings.HasPrefix(message, "cannot ") {
		message = "must be " + kind
	}
	c.add(line, key, message)
}

// index finds each key's line. Keys match in any letter case, so two that
// differ only in that are ambiguous.
func (c *checker) index(text []byte) {
	var parser unstable.Parser
	parser.Reset(text)
	table, repeatable := "", false
	line, counted := 1, 0
	for parser.NextExpression() {
		expression := parser.Expression()
		var names []string
		for keys := expression.Key(); keys.Next(); {
			names = append(names, strings.ToLower(string(keys.Node().Data)))
			if offset := int(keys.Node().Raw.Offset); offset > counted {
				line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
			}
		}
		key := strings.Join(names, ".")
		if expression.Kind != unstable.KeyValue {
			table, repeatable = key+".", expression.Kind == unstable.ArrayTable
			continue
		}
		key = table + key
		if first, twice := c.lines[key]; twice && !repeatable {
			c.add(line, key, fmt.Sprintf("it is already set on line %d", first))
		}
		c.lines[key] = line
	}
}

// knownKeys lists every dotted key and section, with the kind of its value.
func knownKeys() map[string]reflect.Kind {
	keys := map[string]reflect.Kind{}
	var walk func(prefix string, t reflect.Type)
	walk = func(prefix string, t reflect.Type) {
		for _, field := range reflect.VisibleFields(t) {
			name, inner := field.Tag.Get("toml"), field.Type
			if name == "" || name == "-" {
				continue
			}
			if inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice && inner.Elem().Kind() == reflect.Struct {
				inner = inner.Elem()
			}
			keys[prefix+name] = inner.Kind()
			if inner.Kind() == reflect.Struct {
				walk(prefix+name+".", inner)
			}
		}
	}
	walk("", reflect.TypeFor[Config]())
	return keys
}

// nearest also finds a key that is spelled right, but stands in the wrong section.
func nearest(key string, known map[string]reflect.Kind) string {
	key = key[:min(len(key), 100)]
	last := func(key string) string { return key[strings.LastIndex(key, ".")+1:] }
	distance := func(candidate string) int {
		return levenshtein.ComputeDistance(key, candidate) + 4*levenshtein.ComputeDistance(last(key), last(candidate))
	}
	return slices.MinFunc(slices.Sorted(maps.Keys(known)), func(a, b string) int { return distance(a) - distance(b) })
}

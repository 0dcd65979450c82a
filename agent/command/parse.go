package command

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/cellpost/cellpost/agent/protocol"
)

var byteOrderMark = []byte("\uFEFF")

// BadCommand is the refusal of a command that is malformed.
func BadCommand(why string) *protocol.Error {
	return &protocol.Error{Class: protocol.Terminal, Code: protocol.CodeBadCommand, Message: why}
}

// ID is a command's id on the wire: a string, or a number, which counts as its text.
type ID string

// UnmarshalJSON implements json.Unmarshaler.
func (id *ID) UnmarshalJSON(text []byte) error {
	var value string
	switch {
	case string(text) == "null":
		return nil
	case text[0] == '-' || '0' <= text[0] && text[0] <= '9':
		value = string(text)
	case json.Unmarshal(text, &value) != nil:
		return errBadID
	}
	if value == "" || len(value) > protocol.MaxCommandIDBytes || hasLoneSurrogate(text) {
		return errBadID
	}
	*id = ID(value)
	return nil
}

var errBadID = fmt.Errorf("an id must be a string of 1 to %d bytes, or a number", protocol.MaxCommandIDBytes)

// parse reads a command, and digests what it means. For an unreadable one it
// still returns the id, if that can be found.
func parse(text []byte) (command protocol.Command, meaning string, unreadable *protocol.Error) {
	text = bytes.TrimPrefix(text, byteOrderMark)
	var wire struct {
		protocol.Command
		ID ID `json:"id"`
	}
	if len(text) > protocol.MaxCommandBytes {
		unreadable = protocol.Errorf(protocol.Terminal, protocol.CodeTooLarge, "the command is over %d bytes", protocol.MaxCommandBytes)
	} else if !utf8.Valid(text) {
		unreadable = BadCommand("the command is not UTF-8")
	} else if err := json.Unmarshal(text, &wire); err != nil {
		unreadable = BadCommand(explain("the command", err))
	} else if wire.Type == "" {
		unreadable = BadCommand("the command has no type")
	}
	if unreadable != nil {
		return protocol.Command{ID: findID(text)}, "", unreadable
	}
	command = wire.Command
	command.ID, command.Type = string(wire.ID), protocol.CommandType(strings.ToLower(string(command.Type)))
	return command, digest(command), nil
}

// findID reads members until it meets the id, or the damage.
func findID(text []byte) string {
	members := json.NewDecoder(bytes.NewReader(text))
	if open, _ := members.Token(); open != json.Delim('{') {
		return ""
	}
	for members.More() {
		var value json.RawMessage
		name, err := members.Token()
		if err != nil || members.Decode(&value) != nil {
			break
		}
		if value[0] != '"' && members.InputOffset() == int64(len(text)) {
			break // a number may have lost digits, and be another command's id
		}
		var id ID
		if name, _ := name.(string); strings.EqualFold(name, "id") && utf8.Valid(value) && json.Unmarshal(value, &id) == nil {
			return string(id)
		}
	}
	return ""
}

// digest is the same whatever the order of keys, the white space and the escapes.
func digest(command protocol.Command) string {
	var payload any // arbitrary JSON, which Marshal writes with sorted keys
	decoder := json.NewDecoder(bytes.NewReader(command.Payload))
	decoder.UseNumber()
	if decoder.Decode(&payload) != nil || payload == nil {
		payload = struct{}{}
	}
	canonical, _ := json.Marshal(payload) // it has just been decoded
	sum := sha256.Sum256(append([]byte(command.Type+"\x00"), canonical...))
	return base64.RawStdEncoding.EncodeToString(sum[:16])
}

// Decode reads a command's payload into a struct, as far as it can. The fields
// named as required must be there and not null.
func Decode[T any](command protocol.Command, payload *T, required ...string) *protocol.Error {
	text := command.Payload
	if len(text) == 0 {
		text = []byte("null")
	}
	if err := json.Unmarshal(text, payload); err != nil {
		return BadCommand(explain("payload", err))
	}
	if hasLoneSurrogate(text) {
		return BadCommand("payload holds half of a surrogate pair, which is no character")
	}
	var members Fields
	_ = json.Unmarshal(text, &members) // it decoded into a struct, so it is an object or null
	for _, name := range required {
		// Names match in any letter case and the last wins, yet order has no meaning.
		given := 0
		for spelling, value := range members {
			if strings.EqualFold(spelling, name) && string(value) != "null" {
				given++
			}
		}
		if given == 0 {
			return BadCommand("payload has no " + name)
		} else if given > 1 {
			return BadCommand("payload has " + name + " more than once")
		}
	}
	return nil
}

// escapes matches every escape, so that an escaped backslash is not taken for
// the start of another; its group is a surrogate that is not in a pair.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// hasLoneSurrogate finds what encoding/json would alter in silence.
func hasLoneSurrogate(text []byte) bool {
	for _, match := range escapes.FindAllSubmatchIndex(text, -1) {
		if match[2] >= 0 {
			return true
		}
	}
	return false
}

// explain names the fault without quoting the text, which may be private.
func explain(what string, err error) string {
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return fmt.Sprintf("%s is not JSON: %v, at byte %d", what, syntax, syntax.Offset)
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		wanted := map[reflect.Kind]string{
			reflect.String: "a string", reflect.Bool: "true or false", reflect.Struct: "an object", reflect.Map: "an object",
			reflect.Int: "a whole number", reflect.Int64: "a whole number", reflect.Slice: "a list",
		}[mismatch.Type.Kind()]
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		if field == "" {
			field = what
		}
		return fmt.Sprintf("%s must be %s", field, cmp.Or(wanted, "of another type"))
	}
	if errors.Is(err, errBadID) {
		return err.Error()
	}
	// Times are the only other values that decode themselves.
	return "notBefore or expiresAt: a time must be RFC 3339 with a zone, such as 2027-01-31T08:00:00Z"
}

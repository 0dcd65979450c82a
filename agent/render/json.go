package render

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/cellpost/cellpost/agent/redact"
)

// JSON is a value for --json, on one line if indent is empty. It also escapes
// the controls that JSON allows in a string and a terminal would obey.
func JSON[T any](value T, indent string) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return redact.AsInJSON(text.String(), unicode.IsGraphic), err
}

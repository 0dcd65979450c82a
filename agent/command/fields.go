package command

import (
	"encoding/json"

	"github.com/cellpost/cellpost/agent/protocol"
)

// Fields are the members of a result.
type Fields map[string]json.RawMessage

// FieldsOf takes the JSON members of a struct.
func FieldsOf[T any](answer T) Fields {
	fields := Fields{}
	text, err := protocol.Marshal(answer)
	if err == nil {
		err = json.Unmarshal(text, &fields)
	}
	if err != nil {
		panic(err)
	}
	return fields
}

// result is a protocol.Result with the answer's fields beside its own.
type result struct {
	protocol.Result
	fields Fields
}

func (r result) MarshalJSON() ([]byte, error) {
	members := FieldsOf(r.Result)
	for name, value := range r.fields {
		if _, ours := members[name]; !ours {
			members[name] = value
		}
	}
	return protocol.Marshal(members)
}

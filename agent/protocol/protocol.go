// Package protocol holds the wire types that a gateway and its backend
// exchange over MQTT. It does no I/O and is a promised API: fields and
// constants may be added, and both sides ignore those that they do not know.
package protocol

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Version is the "v" of every envelope.
const Version = 1

// DefaultTopicPrefix is the first level of every topic, unless configured.
const DefaultTopicPrefix = "cellpost"

// Limits that both sides rely on.
const (
	MaxCommandBytes   = 64 << 10 // a larger command gets CodeTooLarge
	MaxAckBytes       = 256 << 10
	MaxCommandIDBytes = 128
	MaxRefBytes       = 4096
	EventWindow       = 64   // events published and not yet acked
	MaxOutstandingIDs = 1000 // command ids listed in a Resync
)

// Channel is the last level of a topic.
type Channel string

// The channels of one gateway.
const (
	ChannelCommands  Channel = "commands"
	ChannelAcks      Channel = "acks"
	ChannelEvents    Channel = "events"
	ChannelResync    Channel = "resync"
	ChannelHeartbeat Channel = "heartbeat"
	ChannelStatus    Channel = "status"
)

// The plain-text payloads of ChannelStatus.
const (
	Online  = "online"
	Offline = "offline"
)

// Topic names a gateway's channel. A deviceID of "+" makes a filter for all.
func Topic(prefix, deviceID string, channel Channel) string {
	return prefix + "/" + deviceID + "/" + string(channel)
}

// SplitTopic is the inverse of Topic.
func SplitTopic(prefix, topic string) (deviceID string, channel Channel, ok bool) {
	rest, ok := strings.CutPrefix(topic, prefix+"/")
	if !ok {
		return "", "", false
	}
	deviceID, last, ok := strings.Cut(rest, "/")
	return deviceID, Channel(last), ok
}

// Marshal is json.Marshal without the escaping of <, > and &, which would
// make a link in a text harder to read and dearer to carry.
func Marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

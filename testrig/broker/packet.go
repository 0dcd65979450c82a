package broker

import "github.com/eclipse/paho.mqtt.golang/packets"

// PacketKind is the type of an MQTT packet.
type PacketKind uint8

// The kinds that a test can tell apart.
const (
	Other PacketKind = iota
	Connack
	Publish
	Puback
	Subscribe
)

// Packet is what an interceptor sees of an MQTT packet. Changing it does not
// change what is forwarded.
type Packet struct {
	ToBroker bool
	Kind     PacketKind
	// Topic is that of a Publish, or the first filter of a Subscribe.
	Topic string
	// Payload is that of a Publish.
	Payload []byte
}

func describe(control packets.ControlPacket, toBroker bool) Packet {
	packet := Packet{ToBroker: toBroker}
	switch control := control.(type) {
	case *packets.ConnackPacket:
		packet.Kind = Connack
	case *packets.PublishPacket:
		packet.Kind, packet.Topic, packet.Payload = Publish, control.TopicName, control.Payload
	case *packets.PubackPacket:
		packet.Kind = Puback
	case *packets.SubscribePacket:
		packet.Kind = Subscribe
		if len(control.Topics) > 0 {
			packet.Topic = control.Topics[0]
		}
	}
	return packet
}

// pubackFor returns the PUBACK that a packet asks for, or nil.
func pubackFor(control packets.ControlPacket) []byte {
	publish, ok := control.(*packets.PublishPacket)
	if !ok || publish.Qos != 1 {
		return nil
	}
	return []byte{packets.Puback << 4, 2, byte(publish.MessageID >> 8), byte(publish.MessageID)}
}

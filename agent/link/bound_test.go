package link

import (
	"bufio"
	"bytes"
	"io"
	"testing"
	"testing/iotest"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/cellpost/cellpost/agent/protocol"
)

func boundedOver(stream io.Reader) *bounded { return &bounded{source: bufio.NewReader(stream)} }

func publishPacket(id uint16, payload []byte) []byte {
	packet := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
	packet.Qos, packet.TopicName, packet.MessageID, packet.Payload = 1, "cellpost/gw/acks", id, payload
	var wire bytes.Buffer
	_ = packet.Write(&wire) // a Buffer takes everything
	return wire.Bytes()
}

func TestAnOversizePublishIsCutAndTheNextIsWhole(t *testing.T) {
	huge := bytes.Repeat([]byte("0123456789"), 300_000)
	conn := boundedOver(iotest.HalfReader(bytes.NewReader(append(publishPacket(1, huge), publishPacket(2, []byte("good"))...))))
	next := func() *packets.PublishPacket {
		packet, err := packets.ReadPacket(conn)
		if err != nil {
			t.Fatal(err)
		}
		return packet.(*packets.PublishPacket)
	}
	if cut := next(); cut.MessageID != 1 || len(cut.Payload) <= protocol.MaxAckBytes || len(cut.Payload) > maxPacket || !bytes.HasPrefix(huge, cut.Payload) {
		t.Errorf("packet %d has %d bytes", cut.MessageID, len(cut.Payload))
	}
	if good := next(); good.MessageID != 2 || string(good.Payload) != "good" {
		t.Errorf("packet %d holds %.20q", good.MessageID, good.Payload)
	}
}

func FuzzBound(f *testing.F) {
	f.Add([]byte{0xD0, 0, 0x40, 2, 0, 1})
	f.Add([]byte{0x32, 0xFF, 0xFF, 0xFF, 0x7F, 0})
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		stream = stream[:min(len(stream), protocol.MaxAckBytes)]
		// As a payload, any bytes pass unchanged.
		packet := publishPacket(1, stream)
		if got, err := io.ReadAll(boundedOver(bytes.NewReader(packet))); err != nil || !bytes.Equal(got, packet) {
			t.Fatalf("a packet within the bound was changed (%v)", err)
		}
		// As a stream, they never announce a packet over the bound.
		conn := boundedOver(iotest.OneByteReader(bytes.NewReader(stream)))
		for total := 0; ; {
			n, err := conn.Read(make([]byte, 3))
			if total += n; conn.keep > maxPacket || total > len(stream) || n == 0 && err == nil {
				t.Fatalf("%d bytes read, %d announced", total, conn.keep)
			}
			if err != nil {
				return
			}
		}
	})
}

package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"

	"github.com/cellpost/cellpost/agent/protocol"
)

// maxPacket holds the largest ack under the longest topic.
const maxPacket = protocol.MaxAckBytes + 1<<16

// bounded cuts each incoming packet at maxPacket. paho would read 256 MB into
// memory, or else drop the connection without an ack, and the broker would send
// the same packet for ever. What is left of a PUBLISH is still over every limit,
// so it is acked and refused like any other.
type bounded struct {
	net.Conn
	source  *bufio.Reader
	header  []byte // still to hand over
	keep    int    // then so many bytes of the body
	discard int    // and so many to skip before the next packet
}

func bound(conn net.Conn) *bounded { return &bounded{Conn: conn, source: bufio.NewReader(conn)} }

func (b *bounded) Read(p []byte) (int, error) {
	if len(b.header) == 0 && b.keep == 0 {
		if err := b.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(b.header) > 0 {
		n := copy(p, b.header)
		b.header = b.header[n:]
		return n, nil
	}
	n, err := b.source.Read(p[:min(len(p), b.keep)])
	b.keep -= n
	return n, err
}

func (b *bounded) nextPacket() error {
	const longest = 1<<28 - 1 // MQTT's four length bytes
	if _, err := b.source.Discard(b.discard); err != nil {
		return err
	}
	kind, err := b.source.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(b.source)
	if err != nil {
		return err
	}
	if length > longest {
		return errors.New("the broker does not speak MQTT")
	}
	b.keep = min(int(length), maxPacket)
	b.discard = int(length) - b.keep
	b.header = binary.AppendUvarint([]byte{kind}, uint64(b.keep))
	return nil
}

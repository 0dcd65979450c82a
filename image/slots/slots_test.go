package slots

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/cellpost/cellpost/testrig/seeded"
)

// sectors is a card whose next write stops after tear bytes.
type sectors struct {
	at   map[int64][]byte
	tear int
}

func blankCard() *sectors {
	return &sectors{at: map[int64][]byte{1 << 20: make([]byte, 512), 2 << 20: make([]byte, 512)}, tear: 512}
}

func (s *sectors) ReadAt(p []byte, offset int64) (int, error) { return copy(p, s.at[offset]), nil }
func (s *sectors) Sync() error                                { return nil }
func (s *sectors) WriteAt(p []byte, offset int64) (int, error) {
	copy(s.at[offset], p[:s.tear])
	return len(p), nil
}

func environment(text string) []byte {
	data := append([]byte(text), make([]byte, 508-len(text))...)
	return append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), data...)
}

func TestItCountsAsTheBootScriptDoes(t *testing.T) {
	card := blankCard()
	if state, _ := Read(card); state != Settled(A) {
		t.Errorf("a blank card has %+v", state)
	}
	card.at[1<<20] = environment("tries=0\x00trial=none\x00seq=9\x00active=a\x00")
	card.at[2<<20] = environment("active=b\x00seq=f\x00trial=a\x00tries=1\x00")
	if state, _ := Read(card); state != (State{B, A, 1}) {
		t.Errorf("read %+v", state)
	}
	if err := Write(card, Settled(A)); err != nil {
		t.Fatal(err)
	}
	if want := environment("active=a\x00seq=10\x00trial=none\x00tries=0\x00"); !bytes.Equal(card.at[1<<20], want) {
		t.Errorf("wrote %q", card.at[1<<20])
	}
}

func TestATornWriteLeavesTheOldStateOrTheNew(t *testing.T) {
	states := rapid.SampledFrom([]State{Settled(A), Settled(B), {A, B, 1}, {A, B, 0}, {B, A, 1}, {B, A, 0}})
	rapid.Check(t, func(t *rapid.T) {
		card, before := blankCard(), Settled(A)
		for range 40 {
			next := states.Draw(t, "state")
			card.tear = rapid.OneOf(rapid.IntRange(0, 50), rapid.Just(512)).Draw(t, "tear")
			if err := Write(card, next); err != nil {
				t.Fatal(err)
			}
			after, err := Read(card)
			if err != nil || after != next && (after != before || card.tear == 512) {
				t.Fatalf("%+v, then %+v, gives %+v, %v", before, next, after, err)
			}
			before = after
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add("active=b\x00seq=f\x00trial=a\x00tries=1\x00")
	f.Fuzz(func(t *testing.T, text string) {
		if state, seq, valid := decode(environment(text[:min(len(text), 508)])); valid {
			if again, seqAgain, valid := decode(encode(state, seq)); !valid || again != state || seqAgain != seq {
				t.Errorf("%+v at %d comes back as %+v at %d", state, seq, again, seqAgain)
			}
		}
	})
}

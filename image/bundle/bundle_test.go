package bundle

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"aead.dev/minisign"
	"pgregory.net/rapid"

	"github.com/cellpost/cellpost/agent/update/handover"
	_ "github.com/cellpost/cellpost/testrig/seeded"
)

var (
	public, private, _ = minisign.GenerateKey(rand.NewChaCha8([32]byte{1}))
	stranger, _, _     = minisign.GenerateKey(rand.NewChaCha8([32]byte{2}))
	release            = Release{Version: "v2", Date: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), StoreFormat: 1}
)

func noise(size int) []byte {
	image := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{3}).Read(image)
	return image
}

func signed(t testing.TB, image io.Reader) []byte {
	var file bytes.Buffer
	if err := Write(&file, image, release, private); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// unpack also returns what came before an error.
func unpack(file []byte) (image []byte, err error) {
	r, err := Open(bytes.NewReader(file), []minisign.PublicKey{stranger, public})
	if err != nil {
		return nil, err
	}
	if r.Release != release {
		return nil, errors.New("another release")
	}
	err = r.Each(func(_ int64, piece []byte) error { image = append(image, piece...); return nil })
	return image, err
}

func TestAnImageOfAnySizeComesBack(t *testing.T) {
	for _, size := range []int{1, PieceBytes - 1, PieceBytes, PieceBytes + 1, 2 * PieceBytes} {
		image := noise(size)
		if got, err := unpack(signed(t, bytes.NewReader(image))); err != nil || !bytes.Equal(got, image) {
			t.Errorf("%d bytes come back as %d, %v", size, len(got), err)
		}
	}
}

func TestOnlyATrustedKeyOpensIt(t *testing.T) {
	file := signed(t, strings.NewReader("image"))
	for _, keys := range [][]minisign.PublicKey{nil, {stranger}} {
		if _, err := Open(bytes.NewReader(file), keys); !errors.Is(err, ErrUntrusted) {
			t.Errorf("with %d keys: %v", len(keys), err)
		}
	}
}

// wantNothingUnsigned allows success, since a change to the archive's padding is harmless.
func wantNothingUnsigned(t interface{ Fatalf(string, ...any) }, file, image []byte) {
	got, err := unpack(file)
	refused := errors.Is(err, ErrUntrusted) || errors.Is(err, ErrDamaged)
	if !bytes.HasPrefix(image, got) || !refused && (err != nil || len(got) != len(image)) {
		t.Fatalf("got %d bytes of %d, and %v", len(got), len(image), err)
	}
}

func TestAChangedOrShortBundleYieldsNothingUnsigned(t *testing.T) {
	image := append(make([]byte, PieceBytes), noise(2000)...)
	file := signed(t, bytes.NewReader(image))
	rapid.Check(t, func(t *rapid.T) {
		changed, at := bytes.Clone(file), rapid.IntRange(0, len(file)-1).Draw(t, "at")
		changed[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		wantNothingUnsigned(t, changed, image)
		wantNothingUnsigned(t, file[:at], image)
	})
}

func FuzzOpen(f *testing.F) {
	image := noise(100)
	f.Add(signed(f, bytes.NewReader(image)))
	f.Fuzz(func(t *testing.T, file []byte) { wantNothingUnsigned(t, file, image) })
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestTheLargestImageHasItsManifestInTheHeadAndNeedsLittleMemory(t *testing.T) {
	file := signed(t, io.LimitReader(zeros{}, handover.MaxBytes))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r, err := Open(bytes.NewReader(file), []minisign.PublicKey{public})
	if err != nil {
		t.Fatal(err)
	}
	size := 0
	err = r.Each(func(_ int64, piece []byte) error { size += len(piece); return nil })
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || size != handover.MaxBytes || allocated > 8<<20 {
		t.Errorf("%d bytes took %d of memory, %v", size, allocated, err)
	}
}

func TestAKeyIsReadAsEditorsSaveIt(t *testing.T) {
	text, _ := public.MarshalText()
	for _, saved := range []string{string(text), public.String(), "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n") + "\r\n\r\n", "\n" + string(text) + " \n"} {
		if key, err := ParseKey([]byte(saved)); err != nil || !key.Equal(public) {
			t.Errorf("%q: %v", saved, err)
		}
	}
	secret, _ := private.MarshalText()
	if _, err := ParseKey(secret); err == nil {
		t.Error("a secret key passes for a public one")
	}
}

package inflate

import (
	"bytes"
	"cmp"
	"compress/flate"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func deflate(text []byte, level, flushEvery int) []byte {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, level)
	for ; len(text) > flushEvery; text = text[flushEvery:] {
		_, _ = w.Write(text[:flushEvery])
		_ = w.Flush()
	}
	_, _ = w.Write(text)
	_ = w.Close()
	return out.Bytes()
}

// sample has letters so skewed that some need the longest codes, and matches of every length and distance.
func sample(seed uint64, size int) (text []byte) {
	r := rand.New(rand.NewPCG(seed, 0))
	for skew := 1 + r.Float64()*40; len(text) < size; {
		if len(text) == 0 || r.IntN(4) > 0 {
			text = append(text, byte(r.ExpFloat64()*skew))
			continue
		}
		for back, n := 1+r.IntN(min(len(text), 1<<r.IntN(16))), r.IntN(1<<r.IntN(10)); n > 0; n-- {
			text = append(text, text[len(text)-back])
		}
	}
	return text[:size]
}

func TestDecodeUndoesTheStandardLibraryAndRefusesAnotherLength(t *testing.T) {
	var d Decoder
	rapid.Check(t, func(t *rapid.T) {
		text := sample(rapid.Uint64().Draw(t, "seed"), rapid.SampledFrom([]int{0, 1, 40, 3000, 200_000}).Draw(t, "size"))
		packed := deflate(text, rapid.IntRange(-2, 9).Draw(t, "level"), rapid.SampledFrom([]int{700, 1 << 20}).Draw(t, "flush"))
		room := make([]byte, len(text)+1)
		out := room[:len(text):len(text)]
		if !d.Decode(out, packed) || !bytes.Equal(out, text) {
			t.Fatal("the text has not come back")
		}
		if d.Decode(room[:len(text)+1], packed) || len(text) > 0 && d.Decode(out[:len(text)-1], packed) || d.Decode(out, packed[:len(packed)-1]) {
			t.Fatal("it has taken a stream of another length")
		}
	})
}

// FuzzDecode lets Decode take more than the standard library does, which refuses a code with room to spare.
func FuzzDecode(f *testing.F) {
	for level := -2; level <= 9; level++ {
		f.Add(deflate(sample(uint64(level), 30*(level+3)), level, 200))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		want, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
		var d Decoder
		got := make([]byte, len(want))
		if decoded := d.Decode(got, packed); err == nil && !decoded || decoded && !bytes.Equal(got, want) {
			t.Fatalf("got %v and %q, and the standard library %v and %q", decoded, got, err, want)
		}
	})
}

package piece

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func partsOf(width, parity int) (parts []class.Part) {
	for i := range width + parity {
		parts = append(parts, class.PartOf(width, i))
	}
	return parts
}

// multiply is that of GF(256) with the polynomial 0x11d, written out.
func multiply(a, b byte) (product byte) {
	for ; b > 0; b >>= 1 {
		product ^= a * (b & 1)
		a = a<<1 ^ 0x1d*(a>>7)
	}
	return product
}

// Parts are stored, so no change of the library may change them.
func TestParityIsTheCauchyCode(t *testing.T) {
	for _, k := range class.Widths {
		parts := Cut([]byte("tidemark")[:k], partsOf(k, class.MaxParity))
		for row := k; row < k+class.MaxParity; row++ {
			var want byte
			for column := range k {
				inverse := byte(1)
				for multiply(inverse, byte(row^column)) != 1 {
					inverse++
				}
				want ^= multiply(inverse, "tidemark"[column])
			}
			if parts[row][0] != want {
				t.Errorf("part %d of width %d: got %x, want %x", row, k, parts[row], want)
			}
		}
	}
	if got := fmt.Sprintf("%q", Cut([]byte("abcdefghij"), partsOf(4, 0))); got != `["abc" "def" "ghi" "j\x00\x00"]` {
		t.Errorf("got %s", got)
	}
}

var noise = func() []byte {
	data := make([]byte, 9*FrameBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func TestAnObjectIsReadFromAnyPiecesThatSuffice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := max(rapid.SampledFrom([]int{0, BlockBytes, 4 * BlockBytes, 5 * BlockBytes, 8 * FrameBytes}).Draw(t, "blocks")+rapid.IntRange(-9, 9).Draw(t, "more"), 1)
		parts := slices.Concat([]class.Part{class.Copy}, partsOf(4, 2), partsOf(8, 2))
		object, pieces := noise[:size], Cut(noise[:size], parts)
		r, working := &Reader[int]{Size: int64(size)}, []class.Piece{}
		fails := rapid.SliceOfN(rapid.SampledFrom([]bool{false, false, true}), len(parts), len(parts)).Draw(t, "fails")
		for i, part := range parts {
			if rapid.IntRange(0, 9).Draw(t, "known") < 8 && (i > 0 || rapid.IntRange(0, 3).Draw(t, "copy") == 3) {
				if r.Sources = append(r.Sources, Source[int]{part, i}); !fails[i] {
					working = append(working, class.Piece{Store: uint64(i), Part: part})
				}
			}
		}
		r.Fetch = func(requests []Request[int]) (answers [][]byte) {
			for _, q := range requests {
				if answers = append(answers, nil); !fails[q.Where] {
					answers[len(answers)-1] = pieces[q.Where][q.Offset:][:q.Length]
				}
			}
			return answers
		}
		offset := rapid.IntRange(0, size-1).Draw(t, "offset")
		buf := make([]byte, rapid.IntRange(1, size-offset).Draw(t, "length"))
		err := r.ReadAt(buf, int64(offset))
		if class.Level(working) < 0 && errors.Is(err, ErrTooFew) {
			return
		}
		if err != nil || !bytes.Equal(buf, object[offset:][:len(buf)]) {
			t.Fatalf("wrong bytes, or %v", err)
		}
		wanted := rapid.IntRange(0, len(parts)-1).Draw(t, "wanted")
		var made []byte
		for len(made) < len(pieces[wanted]) && class.Level(working) >= 0 {
			more, err := r.Make(parts[wanted], int64(len(made)))
			if made = append(made, more...); err != nil || !bytes.HasPrefix(pieces[wanted], made) {
				t.Fatalf("part %v is made wrongly, or %v", parts[wanted], err)
			}
		}
	})
}

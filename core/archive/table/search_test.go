package table_test

import (
	"bytes"
	"cmp"
	"flag"
	"log"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/wire"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// oneFile is an archive that has these bytes under every name.
type oneFile []byte

type openFile struct{ *bytes.Reader }

func (f oneFile) Open(string) (archive.Object, error) { return openFile{bytes.NewReader(f)}, nil }
func (oneFile) Revalidate(string)                     {}
func (openFile) Close() error                         { return nil }
func (f openFile) Size() (int64, error)               { return f.Reader.Size(), nil }

// smallKnobs has sizes from the least to the least times 2 to this power.
type smallKnobs struct {
	env.Luck
	draw func() int
}

func (k smallKnobs) Knob(_ string, usual, least int) int { return min(least<<k.draw(), usual) }

// scraps make up both payloads and patterns, so that they often meet. Some fold to ASCII, fold to another length, or are not UTF-8.
var scraps = []string{
	"kiss", "KISS", "disk7", "Disks", "\u212aiss", "ki\u017fs", "k", "s", "S", " ", " ", "-", "_", "=", "48213", "4821", "\n", "@", "`", "[", "{",
	"é", "É", "ß", "ẞ", "σ", "ς", "Σ", "ı", "İ", "i", "\ufffd", "\xff", "\xc5", "\xbf", "\xe2\x84", "\x00",
}

var beyondASCII = regexp.MustCompile(`[[:^ascii:]]`)

func drawText(t *rapid.T, most int) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(scraps), 0, most).Draw(t, "scraps"), "")
}

func drawPattern(t *rapid.T, payloads []string, depth int) string {
	inner := func() string { return drawPattern(t, payloads, depth-1) }
	literal := func(text string) string { return regexp.QuoteMeta(strings.ToValidUTF8(text, "\ufffd")) }
	switch kind := rapid.IntRange(0, min(2+10*depth, 11)).Draw(t, "kind"); kind {
	case 0:
		return literal(drawText(t, 3))
	case 1:
		text := rapid.SampledFrom(payloads).Draw(t, "payload")
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		return literal(text[from:rapid.IntRange(from, len(text)).Draw(t, "to")])
	case 2:
		return rapid.SampledFrom([]string{`\b`, `\B`, `^`, `$`, `(?m:^)`, `(?m:$)`, `(?s:.)`, `.`, `[kK]`, `[s-u]`, `\d`, `[^k]`, `[ſs]`, `\W`}).Draw(t, "atom")
	case 3, 4:
		return inner() + inner() + inner()
	case 5:
		return "(" + inner() + "|" + inner() + ")"
	case 6, 7:
		return "(?i:" + inner() + ")"
	case 8, 9:
		return `\b` + inner() + `\b`
	default:
		return "(?:" + inner() + ")" + rapid.SampledFrom([]string{"?", "*", "+", "{2}", "{0,2}"}).Draw(t, "repeat")
	}
}

type searched struct {
	file     oneFile
	record   manifest.File
	payloads []string
}

func drawFile(t *rapid.T) (s searched) {
	var events event.Records
	ascii := rapid.Bool().Draw(t, "ASCII") // Only that is searched by an automaton.
	for i := range rapid.IntRange(1, 60).Draw(t, "events") {
		text := drawText(t, 5)
		if ascii {
			text = beyondASCII.ReplaceAllString(text, "")
		}
		s.payloads = append(s.payloads, text)
		events = events.Append(event.Key{Time: uint64(i)}, []byte(s.payloads[i]))
	}
	knobs := smallKnobs{draw: func() int { return rapid.IntRange(0, 4).Draw(t, "knob") }}
	packing := table.NewPacking(knobs, wire.Layout(rapid.IntRange(0, 2).Draw(t, "layout")), 1<<20)
	var out bytes.Buffer
	record, err := packing.Encode(&out, manifest.Life{}, table.InMemory(events))
	if err != nil {
		t.Fatal(err)
	}
	record.Span = event.Span{End: uint64(len(s.payloads))}
	s.file, s.record = out.Bytes(), record
	return s
}

// search returns the times of the events that pass, and how many bytes of events were unpacked.
func (s searched) search(pattern string, bufferBytes int) (found []uint64, unpacked int, _ error) {
	filter, err := query.NewFilter(pattern)
	if err != nil {
		return nil, 0, err
	}
	r, search := table.NewReader(s.file, s.record, event.Always, bufferBytes), filter.Search(func() bool { return true })
	defer r.Close()
	for r.Filter = filter; ; {
		part, err := r.Fetch(&table.Buffers{})
		if part == nil {
			return found, unpacked, err
		}
		records, err := part.Unpack(search)
		if err != nil {
			return found, unpacked, err
		}
		for record := range records.All() {
			found = append(found, record.Time())
		}
		if unpacked += part.Bytes; part.Short() {
			r.Rewind(part)
		}
	}
}

func (s searched) matching(pattern string) (times []uint64) {
	compiled := regexp.MustCompile(pattern)
	for i, payload := range s.payloads {
		if compiled.MatchString(payload) {
			times = append(times, uint64(i))
		}
	}
	return times
}

func TestNeitherIndexNorCluesChangeAnAnswer(t *testing.T) {
	t.Parallel()
	spared := 0
	rapid.Check(t, func(t *rapid.T) {
		s := drawFile(t)
		_, all, _ := s.search("", 1<<20)
		for range 30 {
			pattern := drawPattern(t, s.payloads, 2)
			got, unpacked, err := s.search(pattern, rapid.SampledFrom([]int{1, 100, 1 << 20}).Draw(t, "buffer"))
			if want := s.matching(pattern); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q in %q: got %v, %v; want %v", pattern, s.payloads, got, err, want)
			}
			if unpacked < all && len(got) > 0 {
				spared++
			}
		}
	})
	if spared == 0 {
		t.Error("the index has never ruled out a block of a search that found something")
	}
}

func TestADamagedFileGivesTheRightAnswerOrAnError(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		s := drawFile(t)
		pattern := drawPattern(t, s.payloads, 1)
		for range 20 {
			at, bit := rapid.IntRange(0, len(s.file)-1).Draw(t, "at"), byte(1)<<rapid.IntRange(0, 7).Draw(t, "bit")
			s.file[at] ^= bit
			got, _, err := s.search(pattern, 100)
			s.file[at] ^= bit
			want := s.matching(pattern)
			if table.Spoiled(err) {
				want = want[:min(len(got), len(want))]
			} else if err != nil {
				t.Fatalf("this is not reported as damage: %v", err)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%q with byte %d flipped: got %v, %v; want %v", pattern, at, got, err, want)
			}
		}
	})
}

package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const exampleFile = "rack7/fans/1800000030.2.1799999000000000005.8.112.vlen.h5"

// chronoLog has lines as ChronoLog 3.3 writes them, and the records that say the same.
var chronoLog = map[string]Record{
	`{"op":"open","writer":"2","time":1799999000000000900}`: {Op: OpOpen, Writer: "2", Time: 1799999000000000900, Seq: 1},
	`{"op":"publish","chronicle":"rack7","story":"fans","file":"` + exampleFile +
		`","start":1800000030000000000,"end":1800000060000000000,"events":240}`: {
		Op: OpPublish, Chronicle: new("rack7"), Story: new("fans"), File: exampleFile,
		Start: new(uint64(1800000030000000000)), End: 1800000060000000000, Events: 240, Seq: 2,
	},
	`{"op":"delete","chronicle":"rack7","story":"fans","writer_start":1799999000000000005,"up_to_incarnation":8}`: {
		Op: OpDelete, Chronicle: new("rack7"), Story: new("fans"), WriterStart: 1799999000000000005, UpToIncarnation: 8, Seq: 3,
	},
	`{"op":"delete","chronicle":"rack7","whole_chronicle":true,"writer_start":1799999000000000005,"up_to_incarnation":9}`: {
		Op: OpDelete, Chronicle: new("rack7"), WholeChronicle: true, WriterStart: 1799999000000000005, UpToIncarnation: 9, Seq: 4,
	},
}

func TestOurLinesAreChronoLogsWithMoreFields(t *testing.T) {
	for theirs, r := range chronoLog {
		line := r.Line()
		if !strings.HasPrefix(string(line), strings.TrimSuffix(theirs, "}")+`,"seq":`) || !json.Valid(line) {
			t.Errorf("got %s, want the fields of %s", line, theirs)
		}
		if parsed, err := Parse(line); err != nil || !reflect.DeepEqual(parsed, r) {
			t.Errorf("%s: got %+v and %v", line, parsed, err)
		}
	}
}

func TestChronoLogsLinesAreForeignAndNotDamaged(t *testing.T) {
	for line := range chronoLog {
		if _, err := Parse([]byte(line + "\n")); !errors.Is(err, ErrForeign) || errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

// To ChronoLog, a delete without its incarnation covers every earlier file.
func TestFieldsThatChronoLogNeedsAreWrittenWhenZero(t *testing.T) {
	for _, c := range []struct {
		record Record
		want   []string
	}{
		{Record{Op: OpPublish, Chronicle: new(""), Story: new(""), Start: new(uint64(0))}, []string{`"chronicle":""`, `"story":""`, `"start":0`}},
		{Record{Op: OpDelete, Chronicle: new("c"), WholeChronicle: true, WriterStart: 5}, []string{`"up_to_incarnation":0`}},
	} {
		for _, field := range c.want {
			if line := c.record.Line(); !strings.Contains(string(line), field) || !json.Valid(line) {
				t.Errorf("%s lacks %s", line, field)
			}
		}
	}
}

func TestAnyNameSurvivesALine(t *testing.T) {
	names := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"a\nb", "\x00", `","crc":1}` + "\n", "\u2028<&>"}))
	rapid.Check(t, func(t *rapid.T) {
		r := publish("s", 1, rapid.Uint64Range(0, math.MaxInt64-30).Draw(t, "time"))
		r.Chronicle, r.Story, r.Seq = new(names.Draw(t, "chronicle")), new(names.Draw(t, "story")), 2
		r.File = Life{Chronicle: *r.Chronicle, Story: *r.Story}.Dir() + "/file"
		line := r.Line()
		if bytes.IndexAny(line, "\n\x00") != len(line)-1 {
			t.Fatalf("%q is not one line of text", line)
		}
		if parsed, err := Parse(line); err != nil || !reflect.DeepEqual(parsed, r) {
			t.Fatalf("got %+v and %v", parsed, err)
		}
	})
}

func TestEveryFlippedBitAndEveryCutIsDamage(t *testing.T) {
	for _, line := range linesOf(publish("s", 1, 10)) {
		for bit := range 8 * len(line) {
			flipped := slices.Clone(line)
			flipped[bit/8] ^= 1 << (bit % 8)
			for _, spoilt := range [][]byte{flipped, line[:bit/8]} {
				if _, err := Parse(spoilt); !errors.Is(err, ErrDamaged) {
					t.Fatalf("%q: got %v", spoilt, err)
				}
			}
		}
	}
}

func TestARecordMustBeWhole(t *testing.T) {
	for name, change := range map[string]func(*Record){
		"no chronicle":          func(r *Record) { r.Chronicle = nil },
		"no story":              func(r *Record) { r.Story = nil },
		"no file":               func(r *Record) { r.File = "" },
		"times reversed":        func(r *Record) { r.First = r.Last + 1 },
		"a time with no next":   func(r *Record) { r.Last = math.MaxUint64 },
		"first in its log":      func(r *Record) { r.Seq = 1 },
		"an open further down":  func(r *Record) { r.Op = OpOpen },
		"an unknown op":         func(r *Record) { r.Op = "compact" },
		"a delete of nothing":   func(r *Record) { r.Op, r.Story = OpDelete, nil },
		"a delete of both":      func(r *Record) { r.Op, r.WholeChronicle = OpDelete, true },
		"a way out of the root": func(r *Record) { r.File = "../s/f" },
		"a way up and back":     func(r *Record) { r.File = "c/s/../t/f" },
		"an absolute path":      func(r *Record) { r.File = "/c/s/f" },
	} {
		r := publish("s", 1, 10)
		r.Seq = 2
		change(&r)
		if _, err := Parse(r.Line()); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRaiseNeverLowers(t *testing.T) {
	p := Positions{"1": 5, "2": 5}
	if p.Raise(Positions{"1": 4, "2": 6, "3": 1}); !maps.Equal(p, Positions{"1": 5, "2": 6, "3": 1}) {
		t.Errorf("got %v", p)
	}
}

// FuzzParse also gives the line a checksum, which chance would never find.
func FuzzParse(f *testing.F) {
	for line, r := range chronoLog {
		f.Add([]byte(line))
		start, _, _ := bytes.Cut(r.Line(), []byte(checksumKey))
		f.Add(start)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, line := range [][]byte{data, appendChecksum(slices.Clone(data))} {
			r, err := Parse(line)
			if err != nil {
				if errors.Is(err, ErrDamaged) == errors.Is(err, ErrForeign) {
					t.Fatal(err)
				}
				continue
			}
			NewIndex(cluster, 0).Add(News{Log: "1", Records: []Record{r}})
			if again, err := Parse(r.Line()); err != nil || !reflect.DeepEqual(again, r) {
				t.Fatalf("%+v comes back as %+v and %v", r, again, err)
			}
		}
	})
}

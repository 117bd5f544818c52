package admin

import (
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestShortfallsOfAClassAreNamed(t *testing.T) {
	for _, c := range []struct{ class, mode, stores, want string }{
		{"2", "", "A B", ""},
		{"A+B,A", "", "A B", ""}, // the first slot must give way
		{"3", "", "A B", "no file can have 3 copies"},
		{"2A", "", "A B", "suit only 1 of 2 copies, so the rest go to any store"},
		{"2A", "strict", "A B", "the rest are not made"},
		{"@4+2", "", "A A A A A A A", "takes 8 stores to encode, and the cluster has 7 in use, so new files are kept as 3 copies"},
		{"@4+2", "", "A A A A A A A A", ""},
	} {
		parsed, err := class.Parse(c.class, c.mode)
		check(t, err)
		var stores []class.Labels
		for text := range strings.FieldsSeq(c.stores) {
			labels, err := class.ParseLabels(text)
			check(t, err)
			stores = append(stores, labels)
		}
		if got := shortfall(parsed, stores); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAMarkedDiskIsSafeToPullOnlyWhenNothingNeedsIt(t *testing.T) {
	for _, c := range []struct {
		name   string
		survey *wire.Survey
		pieces uint64
		want   bool
	}{
		{"all is repaired", &wire.Survey{}, 5, true},
		{"repair waits for maintenance", &wire.Survey{Pause: "maintenance"}, 5, true},
		{"the planner is new", &wire.Survey{Pause: "maintenance,delayed"}, 5, false},
		{"an object lacks a piece", &wire.Survey{Undergoal: 1}, 5, false},
		{"an object lacks a piece, and the disk is empty", &wire.Survey{Undergoal: 1}, 0, true},
	} {
		disks := []*wire.StoreDisk{{Marked: true, Pieces: c.pieces}, {Pieces: c.pieces}}
		c.survey.Stores = []*wire.Survey_Store{{Connected: true, Entry: &wire.StoreEntry{Disks: disks}}}
		if got := StoresOf(c.survey)[0].Disks; got[0].SafeToPull != c.want || got[1].SafeToPull {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

package event

import (
	"slices"
	"testing"
)

// deferringRun announces each event by its key, and counts the payloads that all such runs hold.
type deferringRun struct {
	rest           Records
	due, has       bool
	held, mostHeld *int
}

func (r *deferringRun) Next() (Block, error) {
	if r.has {
		r.has, *r.held = false, *r.held-1
	}
	if len(r.rest) == 0 {
		return Block{}, nil
	}
	first := r.rest.First()
	if r.due = !r.due; r.due {
		return Block{Records: Records{}.Append(first.Key(), nil), KeyOnly: true}, nil
	}
	r.rest, r.has, *r.held = r.rest[len(first):], true, *r.held+1
	*r.mostHeld = max(*r.mostHeld, *r.held)
	return Block{Records: Records(first)}, nil
}

func TestAMergeAsksForADeferredEventOnlyWhenItIsDue(t *testing.T) {
	var held, mostHeld int
	var sources []Source
	// The digits are the keys. Two runs have the same event at 4, and two have different ones at 6.
	for _, payloads := range [][]string{{"3", "4", "9"}, {"1", "6b"}, {"2", "4", "7"}, {"5", "6a", "8"}} {
		run := &deferringRun{held: &held, mostHeld: &mostHeld}
		for _, payload := range payloads {
			run.rest = run.rest.Append(Key{Client: uint64(payload[0])}, []byte(payload))
		}
		sources = append(sources, Source{Span: Always, Run: run})
	}
	var got []string
	for m := NewMerger(sources); ; {
		s, err := m.NextStretch(1<<20, 100)
		if err != nil || s.Count == 0 {
			break
		}
		got = append(got, string(s.Records.First().Payload()))
	}
	if want := []string{"1", "2", "3", "4", "5", "6a", "6b", "7", "8", "9"}; !slices.Equal(got, want) || mostHeld != 2 {
		t.Errorf("got %q, with up to %d payloads held", got, mostHeld)
	}
}

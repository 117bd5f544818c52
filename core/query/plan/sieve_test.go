package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
)

func sieveOf(t *testing.T, around Around, where ...string) *Sieve {
	t.Helper()
	s, err := NewSieve(query.Query{Grep: "hit", Conditions: query.Conditions{Where: where}}, around, func() bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// sift passes one batch of a story through a sieve, as a follower does.
func sift(t *testing.T, s *Sieve, story Story, payloads ...string) (kept []string) {
	t.Helper()
	var block event.Block
	for _, payload := range payloads {
		block.Records = block.Records.Append(event.Key{}, []byte(payload))
	}
	s.Renumber()
	block, err := s.Sift(block, func(uint32) Story { return story })
	if err != nil {
		t.Fatal(err)
	}
	for r := range block.Records.All() {
		kept = append(kept, string(r.Payload()))
	}
	return kept
}

func TestASieveStaysSmallWhileStoriesComeAndGo(t *testing.T) {
	lasting, line := Story{Name: "lasting", Incarnation: 1}, strings.Repeat("x", 1000)
	for _, around := range []Around{{}, {After: 1}, {Before: 1}} {
		s, prunings := sieveOf(t, around), 0
		sift(t, s, lasting, "early")
		for i := range uint64(5000) {
			job := Story{Name: fmt.Sprint("job", i%1000), Incarnation: 2 + i}
			sift(t, s, job, line)
			if s.Crowded() {
				prunings++
				s.Prune(func(story Story) bool { _, lives := story.Among([]Story{job, lasting}); return lives })
			}
			if s.size() > 2*slackBytes || len(s.judged) > 1 {
				t.Fatalf("%+v: after %d stories the sieve has %d bytes, and has judged %d", around, i, s.size(), len(s.judged))
			}
		}
		if want := []string{"early", "hit"}[1-around.Before:]; !slices.Equal(sift(t, s, lasting, "hit"), want) || prunings > 100 {
			t.Errorf("%+v: after %d prunings a story that lives does not give %q", around, prunings, want)
		}
	}
}

func TestEventsFromBeforeAChangeOfLabelsAreNoNeighboursOfMuchLaterOnes(t *testing.T) {
	s, in := sieveOf(t, Around{Before: 2}, "rack=r1"), func(rack string) Story { return NewStory("c", "s", map[string]string{"rack": rack}) }
	got := slices.Concat(sift(t, s, in("r1"), "1"), sift(t, s, in("r2"), "2 hit", "3"), sift(t, s, in("r1"), "4", "5 hit"))
	if !slices.Equal(got, []string{"4", "5 hit"}) {
		t.Errorf("got %q", got)
	}
}

package client_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/query"
)

// write appends payloads to a story of the chronicle c, and gives it the labels that follow its name, as in "web rack=r1".
func write(t *testing.T, c *client.Client, story string, payloads ...string) {
	t.Helper()
	name, label, _ := strings.Cut(story, " ")
	s := acquire(t, c, "c", name)
	if key, value, has := strings.Cut(label, "="); has {
		check(t, c.SetLabels(t.Context(), "c", name, map[string]string{key: value}))
	}
	for _, payload := range payloads {
		_, err := s.AppendAsync(t.Context(), []byte(payload))
		check(t, err)
	}
	check(t, s.Release(t.Context()))
}

func TestALabelTakesThePlaceOfAFieldInThePayload(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	write(t, c, "a rack=r1", "a1 rack=r2", "a2")
	write(t, c, "b rack=r2", "b1 rack=r1")
	write(t, c, "plain", "p1 rack=r1", "p2 rack=r2")
	write(t, c, "rack=r1,row=3", "named")
	q := client.Query{Chronicle: "c", Where: []string{"rack=r1"}}
	wantStrings(t, payloads(t, c.Replay(t.Context(), q)), "a1 rack=r2", "a2", "p1 rack=r1", "named")
	wantStrings(t, payloads(t, c.Playback(t.Context(), q, 3)), "a2", "p1 rack=r1", "named")
	if h := c.Replay(t.Context(), q).Histogram(time.Time{}); fmt.Sprint(h.Stories) != "map[a:2 plain:1 rack=r1,row=3:1]" {
		t.Errorf("the histogram has %v", h.Stories)
	}
	counts, err := c.Count(t.Context(), client.Query{Chronicle: "c"}, client.CountOptions{By: []string{"rack"}})
	if rows := counts.Rows; err != nil || fmt.Sprint(len(rows), rows[0].Values, rows[0].Events, rows[1].Values, rows[1].Events) != "2 [r1] 4 [r2] 2" {
		t.Errorf("%v, %v", counts, err)
	}
}

func TestAFollowerJudgesLaterStoriesByTheirLabels(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"old", "old rack=r2"} { // With the first, the players can do all of the backlog.
		c := serve(t).connect(t)
		write(t, c, "plain", "p1 rack=r1", "p2 rack=r1")
		write(t, c, first, "o1 rack=r2", "o2 rack=r2")
		var got []string
		for batch, err := range c.Changes(t.Context(), client.Query{Chronicle: "c", Where: []string{"rack=r1"}}, client.ChangeOptions{Follow: true, Newest: new(1)}) {
			check(t, err)
			for _, e := range batch.Events {
				got = append(got, string(e.Data))
			}
			if batch.Current && len(got) == 1 && first != "" {
				first = ""
				write(t, c, "other rack=r2", "x rack=r1")
				write(t, c, "new rack=r1", "n1")
			}
			if len(got) > 1 {
				break
			}
		}
		wantStrings(t, got, "p2 rack=r1", "n1")
	}
}

func TestAFollowerJudgesAStoryThatIsMadeAgainByItsNewLabels(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	write(t, c, "s rack=r1", "first")
	var got []string
	lives := map[client.Life]bool{}
	for batch, err := range c.Changes(t.Context(), client.Query{Chronicle: "c", Where: []string{"rack=r1"}}, client.ChangeOptions{Follow: true}) {
		check(t, err)
		for i, life := range batch.Lives() {
			got, lives[life] = append(got, string(batch.Events[i].Data)), true
		}
		if len(got) == 1 && batch.Current {
			got = append(got, "destroyed")
			check(t, c.DestroyStory(t.Context(), "c", "s", client.DestroyOptions{}))
			write(t, c, "s rack=r2", "of another rack")
			write(t, c, "t rack=r1", "last")
		}
		if len(got) > 2 {
			break
		}
	}
	wantStrings(t, got, "first", "destroyed", "last")
	if len(lives) != 2 {
		t.Errorf("the events are of %v", lives)
	}
}

func TestAStoryThatIsLabelledBeforeAReadersCutIsJudgedByItsLabels(t *testing.T) {
	t.Parallel()
	for _, o := range []client.ChangeOptions{{}, {Newest: new(5)}} {
		for _, story := range []string{"new", "empty"} {
			c := serve(t).connect(t)
			write(t, c, "plain", "p1 rack=r1", "p2 rack=r2")
			write(t, c, "empty")
			got, err := c.ChangesAround(t.Context(), client.Query{Chronicle: "c", Where: []string{"rack=r1"}}, o, func() {
				write(t, c, story+" rack=r1", "n1", "n2 rack=r2")
			})
			check(t, err)
			wantStrings(t, got, "p1 rack=r1", "n1", "n2 rack=r2")
		}
	}
}

// Such a reader first ends the answer that its cursor was in, and then takes another cut.
func TestAReaderThatGoesOnInABacklogJudgesLaterStoriesByTheirLabels(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	write(t, c, "plain", slices.Repeat([]string{"rack=r1 " + strings.Repeat("x", 100<<10)}, 100)...)
	q, events, last := client.Query{Chronicle: "c", Where: []string{"rack=r1"}}, 0, ""
	var o client.ChangeOptions
	for batch, err := range c.Changes(t.Context(), q, o) {
		check(t, err)
		o.After, events = batch.Cursor, len(batch.Events)
		break
	}
	written := false
	for batch, err := range c.Changes(t.Context(), q, o) {
		check(t, err)
		for _, e := range batch.Events {
			events, last = events+1, e.Story
		}
		if !written {
			write(t, c, "new rack=r1", "n1")
			written = true
		}
	}
	if events != 101 || last != "new" {
		t.Errorf("%d events, of which the last is of %s", events, last)
	}
}

func TestAReaderWithAConditionBeginsOnAnAbsentChronicle(t *testing.T) {
	t.Parallel()
	q := client.Query{Chronicle: "c", Stories: []string{"s"}, Where: []string{"rack=r1"}}
	for _, err := range serve(t).connect(t).Changes(t.Context(), q, client.ChangeOptions{}) {
		check(t, err)
	}
}

func TestAFollowerGetsTheNeighboursOfItsMatches(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	write(t, c, "s", "1 hit", "2", "3", "4 hit")
	var got []string
	for e := range c.Tail(t.Context(), client.Query{Chronicle: "c", Grep: "hit", Before: 1, After: 1}, 1).All() {
		got = append(got, fmt.Sprint(string(e.Data), " ", e.Context, e.AfterGap))
		if len(got) == 2 {
			write(t, c, "s", "5", "6", "7", "8 hit")
		}
		if len(got) == 5 {
			break
		}
	}
	wantStrings(t, got, "3 true true", "4 hit false false", "5 true false", "7 true true", "8 hit false false")
}

func TestTooManyGroupsAreRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	ids := make([]string, query.MaxGroups+1)
	for i := range ids {
		ids[i] = fmt.Sprint("id=", i)
	}
	write(t, c, "s", ids...)
	for range 2 { // On the keeper, and then in the archive.
		_, err := c.Count(t.Context(), client.Query{Chronicle: "c"}, client.CountOptions{By: []string{"id"}})
		wantError(t, err, client.ErrInvalidArgument)
		if !strings.Contains(err.Error(), "the limit is 100000") {
			t.Error(err)
		}
		counts, err := c.Count(t.Context(), client.Query{Chronicle: "c", Where: []string{"id>0"}}, client.CountOptions{By: []string{"id"}})
		if err != nil || len(counts.Rows) != query.MaxGroups {
			t.Errorf("%d rows, %v", len(counts.Rows), err)
		}
		check(t, c.Flush(t.Context()))
	}
}

func TestAFollowerJudgesEachEventByLabelsThatAreNoOlder(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	write(t, c, "s rack=r1", "first")
	var got []string
	r := c.Follow(t.Context(), client.Query{Chronicle: "c", Where: []string{"rack=~r[13]"}, Labels: true})
	for e := range r.All() {
		got = append(got, string(e.Data)+" "+r.Labels()["rack"])
		switch string(e.Data) {
		case "first":
			write(t, c, "s rack=r2", "left out")
			write(t, c, "t rack=r1", "other")
		case "other":
			write(t, c, "s rack=r3", "last")
		default:
			r.Close()
		}
	}
	wantStrings(t, got, "first r1", "other r1", "last r3")
}

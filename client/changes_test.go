package client_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

func TestAFollowerHasHeartbeatsWhateverItWaitsFor(t *testing.T) {
	client.ShortenHeartbeat(t)
	s := serve(t)
	c := s.connect(t)
	s.stop()
	beats := 0
	for batch, err := range c.Changes(t.Context(), client.Query{Chronicle: "c", Where: []string{"job=7"}}, client.ChangeOptions{Follow: true}) {
		check(t, err)
		if batch.State != client.Partial || batch.Current || batch.Cursor != "" {
			t.Fatalf("before any answer, a follower gets %+v", batch)
		}
		if beats++; beats == 3 {
			break
		}
	}
}

func TestAFollowerDropsTheStoriesThatHaveBeenDestroyed(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	write(t, c, "lasting", "first")
	r := c.Follow(t.Context(), client.Query{Chronicle: "c"})
	defer r.Close()
	const jobs = 30
	for i := range jobs {
		if !r.Next() {
			t.Fatal(r.Err())
		}
		if i > 0 {
			check(t, c.DestroyStory(t.Context(), "c", r.Event().Story, client.DestroyOptions{}))
		}
		write(t, c, fmt.Sprint("job", i), "line")
	}
	if stories := r.Stories(); len(stories) >= jobs || !slices.Contains(stories, "lasting") {
		t.Errorf("the follower has %q", stories)
	}
}

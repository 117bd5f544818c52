package client_test

import (
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

func TestADrainedKeeperLeavesItsEventsBehind(t *testing.T) {
	c := serve(t, "serve.keepers=2").connect(t)
	stories := []*client.Story{acquire(t, c, "c", "s"), acquire(t, c, "c", "s")} // one on each keeper
	for _, s := range stories {
		check(t, s.Append(t.Context(), []byte("before")))
	}
	keepers := func() []client.Member {
		members, err := c.Status(t.Context())
		check(t, err)
		return slices.DeleteFunc(members, func(m client.Member) bool { return m.Role != "keeper" })
	}
	first, second := keepers()[0].ID, keepers()[1].ID
	wantError(t, c.ForgetKeeper(t.Context(), first), client.ErrInvalidArgument)
	wantError(t, c.AcceptLoss(t.Context(), first), client.ErrInvalidArgument)
	check(t, c.DrainKeeper(t.Context(), first))
	wantError(t, c.DrainKeeper(t.Context(), second), client.ErrInvalidArgument)
	wantStrings(t, []string{keepers()[0].Stage, keepers()[1].Stage}, "drained", "serving")

	for _, s := range stories {
		check(t, s.Append(t.Context(), []byte("after")))
	}
	wantStrings(t, payloads(t, c.Replay(t.Context(), client.Query{Chronicle: "c"})), "before", "before", "after", "after")
}

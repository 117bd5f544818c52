package web

import (
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/client"
)

// states are in order, from best to worst.
var states = []string{"complete", "degraded", "partial", "failed"}

// An outcome says how far an answer can be trusted: as far as the worst replay that went into it.
type outcome struct {
	State   string   `json:"state"`
	Reasons []string `json:"reasons"`
}

// note takes in a replay that is over. It returns the replay's error if there is
// nothing to answer with, and otherwise marks the answer as failed.
func (o *outcome) note(r *client.Replay, hasEvents bool) error {
	state, reasons := r.State().String(), r.Reasons()
	switch err := r.Err(); {
	case err == nil, errors.Is(err, client.ErrPartial):
	case !hasEvents:
		return err
	default:
		state, reasons = "failed", append(reasons, err.Error())
	}
	if slices.Index(states, state) > slices.Index(states, o.State) {
		o.State = state
	}
	o.Reasons = append(append([]string{}, o.Reasons...), reasons...)
	slices.Sort(o.Reasons)
	o.Reasons = slices.Compact(o.Reasons)
	return nil
}

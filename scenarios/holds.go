package scenarios

import (
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
)

// CheckHolds fails when a destroy passes over a hold without force, or is refused for one that nobody has.
const CheckHolds Check = "destroyed only when free"

// hold is one client's claim on a story, as the client saw it.
type hold struct {
	acquire *Operation
	// letGo is the tick at which the client began to release it or died, and released when it had done so.
	letGo, released int64
}

// handle is a story that a client has acquired, with what its writer must report.
type handle struct {
	*session.Writer
	hold *hold

	appended, durable uint64
	unreported        bool // an async append has failed since the last Sync
}

// CheckReported fails when Sync, Release or Progress says other than the appends' own outcomes.
const CheckReported Check = "failures are reported"

// note takes in the outcome of the writer's next append.
func (h *handle) note(failure error, async bool) {
	if failure == nil && h.durable == h.appended {
		h.durable++
	}
	h.appended, h.unreported = h.appended+1, h.unreported || async && failure != nil
}

// checkProgress is for a writer that has just been synced.
func (h *handle) checkProgress() error {
	if durable, _ := h.Progress(); durable != h.durable {
		return violation(CheckReported, "the first %d appends have succeeded, and Progress says %d after %v", h.durable, durable, h.hold.acquire)
	}
	return nil
}

// checkReport is given the result of a call that reports the failures of these writers.
func checkReport(call string, result error, writers ...*handle) error {
	failed := slices.ContainsFunc(writers, func(h *handle) bool { return h.unreported })
	for _, h := range writers {
		h.unreported = false
	}
	if failed != (result != nil) {
		return violation(CheckReported, "%s returns %v, and that an async append has failed before it is %v", call, result, failed)
	}
	return nil
}

func (cl *cluster) checkHolds() error {
	for _, d := range cl.history.Operations {
		refused := errors.Is(d.Err, errs.Acquired)
		switch {
		case !d.destroys(), d.Call <= cl.history.inherited:
		case refused && (d.Force || !slices.ContainsFunc(cl.holds, func(h *hold) bool { return cl.mayHinder(h, d) })):
			return violation(CheckHolds, "there is force, or no hold, and yet: %v", d)
		case d.Err == nil && !d.Force:
			if i := slices.IndexFunc(cl.holds, func(h *hold) bool { return cl.mustHinder(h, d) }); i >= 0 {
				return violation(CheckHolds, "the first still holds the story that the second destroys without force:\n\t%v\n\t%v", cl.holds[i].acquire, d)
			}
		}
	}
	return nil
}

// leaseIsSafe reports whether nothing can have kept a client from the catalog, from its acquire until a destroy has ended.
func (cl *cluster) leaseIsSafe(h *hold, destroy *Operation) bool {
	return !cl.troubled(h.acquire.Began, destroy.Ended, "visor", clientHost(h.acquire.Client))
}

func (cl *cluster) mayHinder(h *hold, destroy *Operation) bool {
	a := h.acquire
	covered := a.Story == destroy.Story || destroy.Op == DestroyChronicle && a.Story.Chronicle == destroy.Story.Chronicle
	return covered && a.Call < destroy.Return && (h.released > destroy.Call || !cl.leaseIsSafe(h, destroy))
}

func (cl *cluster) mustHinder(h *hold, destroy *Operation) bool {
	a := h.acquire
	endsIt := func(o *Operation) bool {
		return o != destroy && o.destroys() && o.Force && o.Story == a.Story && o.Call < destroy.Return && (o.Return > a.Call || o.doubtful())
	}
	return a.Story == destroy.Story && a.Err == nil && a.Return < destroy.Call && h.letGo > destroy.Return &&
		cl.leaseIsSafe(h, destroy) && !slices.ContainsFunc(cl.history.Operations, endsIt)
}

package scenarios

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// checkCauses makes sure that something explains each error and each replay that is not complete,
// and that a partial replay lacks only what that has taken.
func (cl *cluster) checkCauses() error {
	for _, o := range cl.history.Operations {
		// The auditor's operations are tried until they succeed, and the check of liveness sees to that.
		if o.Client < 0 || o.Client >= len(cl.Clients) || o.Return == never || o.Call <= cl.history.inherited {
			continue
		}
		if !cl.explainsError(o) {
			return violation(CheckError, "nothing explains the error of %v", o)
		}
		if x := cl.expiryBefore(o); x != nil {
			return violation(CheckReported, "the second is acknowledged, although the first has long expired its time:\n\t%v\n\t%v", x, o)
		}
		for _, reason := range o.Reasons {
			if !cl.explainsState(o, reason) {
				return violation(CheckError, "nothing explains %q in %v", reason, o)
			}
		}
		if o.State != wire.State_COMPLETE && len(o.Reasons) == 0 {
			return violation(CheckError, "no reason is given for %v", o)
		}
	}
	for _, l := range cl.history.lives() {
		for _, o := range l.reads {
			if err := cl.checkPartial(l, o); err != nil {
				return err
			}
		}
	}
	return nil
}

// expiryBefore returns an expiry of which every keeper must have heard, and for which an append should have been refused.
func (cl *cluster) expiryBefore(o *Operation) *Operation {
	if o.Op != Append || o.Err != nil {
		return nil
	}
	for _, x := range cl.history.Operations {
		if x.Op == Expire && x.Incarnation == o.Incarnation && o.Event.Time() < x.Floor && x.Ended+3*sec < o.Began && !cl.troubled(x.Ended, o.Ended, "visor", "keeper") {
			return x
		}
	}
	return nil
}

// hindered reports whether a part that the operation depends on was in trouble.
func (cl *cluster) hindered(o *Operation) bool {
	parts := []string{clientHost(o.Client), "visor", "keeper"}
	switch {
	case o.reads():
		parts = append(parts, "player", inArchive)
	case o.Op == Flush:
		parts = append(parts, "grapher", inArchive)
	}
	return cl.troubled(o.Began, o.Ended, parts...)
}

func (cl *cluster) explainsError(o *Operation) bool {
	k := cl.Shape.Keeper
	switch code := errs.CodeOf(o.Err); {
	case o.Err == nil, code == errs.NotExist, code == errs.Exists, code == errs.Acquired:
		return true // the model, and the check of holds, see to these
	case o.Op == Append && errors.Is(o.Err, session.ErrExpired):
		return cl.everTakes(Retain) || cl.everTakes(Create) || cl.Earlier != nil
	case o.Op == Append && code == errs.InvalidArgument:
		ahead := time.Duration(int64(o.Event.Time()) - sim.Epoch - int64(o.Began))
		return ahead >= k.MaxFuture || cl.troubled(o.Began, o.Ended, inClocks) || cl.everSuffers(faults.ClockDrift)
	case o.Op == Append && code == errs.RateLimited:
		return cl.everTakes(Limit)
	case o.Op == Append && code == errs.Busy && (k.WALCap > 0 || k.MemoryCap < settings.MiB):
		return true
	case o.reads() && strings.Contains(o.Err.Error(), "disk does not answer") && cl.Shape.Stores > 0 && cl.Shape.RetryFor < rpc.CallTimeout:
		return true // One page may take hundreds of tiny objects, and longer than this client waits.
	case o.reads() && strings.Contains(o.Err.Error(), "the lease has lapsed") && cl.evictsReaders() && cl.Shape.RetryFor < rpc.CallTimeout:
		return true // A WAL that stays full evicts each of this client's few tries.
	case errs.Transient(o.Err), code == errs.Partial:
		return cl.hindered(o)
	default:
		return o.Dark || len(cl.history.absences) > 0
	}
}

func (cl *cluster) explainsState(o *Operation, reason string) bool {
	switch {
	case cl.hindered(o), errors.Is(o.Err, errs.NotExist):
		return true
	case strings.Contains(reason, "the pin on"):
		return cl.evictsReaders()
	case strings.Contains(reason, "no cut held"):
		return cl.Shape.Keeper.BarrierTime < settings.DefaultKeeper().BarrierTime
	case strings.Contains(reason, "merged"):
		return cl.Shape.Grapher.CompactInterval < settings.DefaultGrapher().CompactInterval || cl.everTakes(Compact)
	case strings.Contains(reason, "expired"), strings.Contains(reason, "its player could not go on"): // A client tries another for a partial result.
		return cl.expiresDuring(o)
	default:
		return false
	}
}

// evictsReaders reports whether a keeper has had to do that, to make room in its WAL.
func (cl *cluster) evictsReaders() bool {
	return cl.world.Stats().Probes["keeper evicts readers from a full WAL"] > 0
}

func (cl *cluster) expiresDuring(o *Operation) bool {
	return slices.ContainsFunc(cl.history.Operations, func(x *Operation) bool {
		return x.Op == Expire && x.Story.Chronicle == o.Story.Chronicle && o.Call < x.Call && x.Call < o.Return
	})
}

func (c Case) everTakes(op Op) bool {
	return slices.ContainsFunc(slices.Concat(c.Clients...), func(s Step) bool { return s.Op == op && (op != Create || s.Span > 0) })
}

func (c Case) everSuffers(kind faults.Kind) bool {
	return slices.ContainsFunc(c.Faults, func(f faults.Fault) bool { return f.Kind == kind })
}

// checkPartial holds a partial replay, for which only keepers are to blame, to the events that a sound keeper has acknowledged.
func (cl *cluster) checkPartial(l *life, o *Operation) error {
	if o.Op != Replay || o.Err != nil || o.State != wire.State_PARTIAL || o.Client >= len(cl.Clients) || cl.expiresDuring(o) ||
		cl.troubled(o.Began, o.Ended, clientHost(o.Client), "visor", "player", inArchive) {
		return nil
	}
	for _, m := range cl.machinesOf("keeper") {
		if cl.troubled(o.Began, o.Ended, m.host.Name()) {
			continue
		}
		log := cl.watcher.logOf(m.host)
		before, _ := slices.BinarySearch(log.ackedAt, o.Began+1) // An import may bring it the same event later.
		for _, batch := range log.acked[:before] {
			for r := range batch.Records().All() {
				e := l.byRecord[string(r)]
				if e != nil && e.acked < o.Call && o.covers(r) && !o.has(r) {
					return violation(CheckLost, "%s is sound and has acknowledged the first, and the second lacks its event:\n\t%v\n\t%v", m.host.Name(), e.append, o)
				}
			}
		}
	}
	return nil
}

package curator

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
)

// leftovers is the account of retired files until they are removed. It does no I/O,
// and time is an input.
//
// A merge's inputs may go only once its record is durable, and to have read the record
// does not prove that: its sync may have failed, or its writer died before the sync.
// It is proven if this process wrote it, or another record follows it in its log.
// Whoever merges a file whose record may be the last names that record's inputs again.
// So a record that is proven also proves those of its own inputs.
type leftovers []*leftover

type leftover struct {
	manifest.Retired
	since   env.Instant
	proven  bool
	removed bool // once
}

func (l *leftovers) add(retired []manifest.Retired, now env.Instant) {
	for _, r := range retired {
		*l = append(*l, &leftover{Retired: r, since: now, proven: r.By == manifest.Position{}}) // an expiry is in the catalog
	}
}

// prove marks those whose replacement is known to last.
func (l leftovers) prove(durable func(manifest.Position) bool) {
	gone := map[manifest.Position]bool{} // the records of files that are proven to be retired
	for again := true; again; {
		again = false
		for _, each := range l {
			each.proven = each.proven || durable(each.By) || gone[each.By] || gone[each.Position]
			if each.proven && !gone[each.Position] {
				gone[each.Position], again = true, true
			}
		}
	}
}

// overdue returns those that have had their grace, and are proven or are not.
func (l leftovers) overdue(now env.Instant, grace time.Duration, proven bool) leftovers {
	return slices.DeleteFunc(slices.Clone(l), func(each *leftover) bool { return each.proven != proven || now.Sub(each.since) < grace })
}

// replacedBy returns the inputs of one record.
func (l leftovers) replacedBy(record manifest.Position) (refs []manifest.Ref) {
	for _, each := range l {
		if each.By == record {
			refs = append(refs, each.Ref)
		}
	}
	return refs
}

func (l leftovers) retired() []manifest.Retired {
	retired := make([]manifest.Retired, len(l))
	for i, each := range l {
		retired[i] = each.Retired
	}
	return retired
}

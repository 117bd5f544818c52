package rebuild

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// An archive that is not mounted, or that has been put back from an older copy, agrees with
// itself. Only its witnesses know better: keepers and the catalog know how long each log
// has been, and a WAL still has the newest batches that a grapher has confirmed.

// witnessed returns the positions that are known to have been reached since an epoch began.
func (r *rebuilder) witnessed() manifest.Positions {
	known := manifest.Positions{}
	known.Raise(r.told)
	known.Raise(manifest.Positions(r.listed))
	for _, w := range r.wrecks {
		known.Raise(w.Positions)
	}
	if epoch := r.inventory.GetEpoch(); epoch.GetNumber() > 0 {
		known.Raise(manifest.Positions{manifest.BaseLog(epoch.Number): epoch.BaseRecords})
	}
	maps.DeleteFunc(known, func(log string, _ uint64) bool { return manifest.EpochOf(log) < r.index.Epoch })
	return known
}

// lostRecords names the logs that end before a known position, unless the files that their
// lost records spoke of seem to be there.
func (f facts) lostRecords(known, listed manifest.Positions, p plan) (losses []Finding) {
	if f.endsLost && f.inventory != nil { // then the inventory's list of stores shows whether all files are there
		return nil
	}
	// Files can stand in for records only in an archive that has got as far as those. One
	// from before there were marks and lists of logs has at least an inventory. Stores have no list.
	unlisted := f.inventory != nil && (f.markless || f.inStores)
	// A grapher that stamps its inventory marks the directory before it begins a log. So this one was emptied under a grapher.
	refilled := unlisted && !f.inStores && f.inventory.Stamp != nil && f.logs == 0
	seen, lost, gotSoFar := f.index.Seen(), 0, len(listed) > 0 || unlisted || f.logs > 0 || f.endsLost
	for _, log := range ordered.Keys(known) {
		if seen[log] >= known[log] || f.damaged[log] { // a damaged line is a record that is there
			continue
		}
		base := log == manifest.BaseLog(f.inventory.GetEpoch().GetNumber()) // which is written before its inventory
		gotSoFar = gotSoFar && (base || len(listed) == 0 && !refilled || listed[log] >= known[log])
		lost += f.unexplained(log, max(seen[log], 1), known[log])
		cause := fmt.Sprintf("it had %d records and has %d, and too few files are there for the others", known[log], seen[log])
		losses = append(losses, Finding{Missing, manifest.Path(log), cause})
	}
	spare := p.unrecorded()
	// Merges and expiries leave far fewer files than records, so a whole manifest cannot be counted against them.
	explained := spare >= lost || f.wholeManifestLost(known) && (spare > 0 || p.allHaveFloors())
	if lost == 0 || gotSoFar && explained && !f.emptied {
		return nil
	}
	return losses
}

// unexplained counts a log's records after one and up to another, but for those of files
// that are known to have been merged since.
func (f facts) unexplained(log string, after, upTo uint64) int {
	merged := map[uint64]bool{}
	for _, r := range f.retired {
		if r.Log == log && r.Seq > after && r.Seq <= upTo {
			merged[r.Seq] = true
		}
	}
	return int(upTo-after) - len(merged)
}

// wholeManifestLost tells an archive without logs from an older one, which has an earlier epoch's.
func (f facts) wholeManifestLost(known manifest.Positions) bool {
	newest := manifest.Contents{Logs: ordered.Keys(known)}.Epoch()
	return f.logs == 0 && (f.inventory == nil || f.inventory.Epoch.GetNumber() >= newest)
}

// unrecorded counts the sound files that had no record.
func (p plan) unrecorded() (count int) {
	for _, files := range p.files {
		for _, f := range files {
			if f.Position == (manifest.Position{}) {
				count++
			}
		}
	}
	return count
}

// allHaveFloors reports whether every story may have lost all its files to an expiry.
func (p plan) allHaveFloors() bool {
	return !slices.ContainsFunc(p.roll.Stories, func(s *wire.Inventory_Story) bool { return s.Floor == 0 })
}

// lostStories names those that had a file by the inventory, and have none. One with a floor may have expired.
func (f facts) lostStories(p plan) (losses []Finding) {
	kept := censusOf(f.inventory, 0)
	for _, s := range p.roll.Stories {
		life := manifest.LifeOf(s)
		if kept.stories[life].GetFiled() && s.Floor == 0 && len(p.files[s.Incarnation]) == 0 {
			losses = append(losses, Finding{Missing, life.Dir(), "the inventory says that the story had files, and no sound one is there"})
		}
	}
	return losses
}

// lostBatches names the stories of which a WAL has confirmed batches that no file can have,
// and returns those batches to be salvaged.
func (r *rebuilder) lostBatches(p plan) (losses []Finding, batches []*keeper.Unconfirmed) {
	living := censusOf(p.roll, 0)
	for _, w := range r.wrecks {
		for _, u := range w.Stories {
			life := lifeOf(u)
			story, files := living.stories[life], p.files[life.Incarnation]
			if story == nil {
				continue
			}
			lacking := u.Confirmed(coverageOf(files, story.Floor).lacks)
			if lacking.Events == 0 {
				continue
			}
			cause := fmt.Sprintf("%s has %d events that were archived, and no file has them", w.Name, lacking.Events)
			if r.uninformed() { // and then they must not come back
				cause += "; they may have been destroyed, or have expired"
			} else {
				batches = append(batches, lacking)
			}
			losses = append(losses, Finding{Missing, life.Dir(), cause})
		}
	}
	return losses, batches
}

// dropHusks takes out the stories that are known only from batches that have been confirmed and
// are in no file. Most likely they were destroyed.
func (r *rebuilder) dropHusks(p *plan) {
	if !r.uninformed() {
		return
	}
	awaited, chronicles := map[manifest.Life]bool{}, map[string]bool{}
	for _, w := range r.wrecks {
		for _, u := range w.Stories {
			awaited[lifeOf(u)] = awaited[lifeOf(u)] || u.Events > 0
		}
	}
	ruined := func(life manifest.Life) bool {
		return slices.ContainsFunc(p.ruins, func(r ruin) bool { return r.Life == life })
	}
	p.roll.Stories = slices.DeleteFunc(p.roll.Stories, func(s *wire.Inventory_Story) bool {
		life := manifest.LifeOf(s)
		unconfirmed, held := awaited[life]
		husk := held && !unconfirmed && len(p.files[s.Incarnation]) == 0 && s.Floor == 0 && !ruined(life)
		chronicles[s.Chronicle] = chronicles[s.Chronicle] || !husk
		return husk
	})
	p.roll.Chronicles = slices.DeleteFunc(p.roll.Chronicles, func(c *wire.Inventory_Chronicle) bool { return !chronicles[c.Name] })
}

// coverage is the times at which a story's files may have events, or need have none.
type coverage struct {
	floor uint64
	spans []event.Span // in order, and apart
}

// coverageOf takes files in the order of their starts.
func coverageOf(files []File, floor uint64) coverage {
	c := coverage{floor: floor}
	for _, f := range files {
		if last := len(c.spans) - 1; last >= 0 && f.Span.Start <= c.spans[last].End {
			c.spans[last].End = max(c.spans[last].End, f.Span.End)
		} else {
			c.spans = append(c.spans, f.Span)
		}
	}
	return c
}

// lacks reports whether the first or the last of some events, which have this span, is in no file.
func (c coverage) lacks(span event.Span) bool {
	return slices.ContainsFunc([]uint64{span.Start, span.End - 1}, func(t uint64) bool {
		i := sort.Search(len(c.spans), func(i int) bool { return c.spans[i].End > t })
		return t >= c.floor && (i == len(c.spans) || c.spans[i].Start > t)
	})
}

package visor

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// With stores, the catalog has the end of each manifest log. It is too small for all, so
// logs are trimmed to what the two newest checkpoints both cover. Either of those, and the
// logs, then have the whole manifest.
const (
	headPrefix       = "head/"       // LogHead, by the log's name
	recordPrefix     = "record/"     // a line, by the log's name and its number
	checkpointPrefix = "checkpoint/" // CheckpointEntry
)

func (t *txn) recordKey(log string, seq uint64) string {
	radix := t.sizes().recordRadix
	digits := strconv.FormatUint(seq, radix)
	return recordPrefix + log + "/" + strings.Repeat("0", len(strconv.FormatUint(math.MaxUint64, radix))-len(digits)) + digits
}

func headOf(t *txn, log string) *wire.LogHead {
	if base := baseHead(t.root); base.GetName() == log {
		return base
	}
	return cmp.Or(get[wire.LogHead](t, headPrefix+log), &wire.LogHead{Name: log})
}

// baseHead returns the head of the epoch's base log, or nil. Its records have only ever been in checkpoints.
func baseHead(root *wire.CatalogRoot) *wire.LogHead {
	records := root.Epoch.GetBaseRecords()
	if records == 0 {
		return nil
	}
	return &wire.LogHead{Name: manifest.BaseLog(root.Epoch.Number), Records: records, Trimmed: records, Cleared: records}
}

func headsOf(t *txn) []*wire.LogHead {
	heads := all[wire.LogHead](t, headPrefix)
	if base := baseHead(t.root); base != nil {
		heads = append(heads, base)
	}
	return heads
}

// restartManifest replaces the manifest with the checkpoint that a founding has written.
func restartManifest(t *txn) {
	t.remove(env.DeletePrefix, headPrefix)
	t.remove(env.DeletePrefix, recordPrefix)
	for item := range t.items(checkpointPrefix) {
		t.remove(env.Delete, item.Key)
	}
	base := baseHead(t.root)
	name := path.Base(manifest.BaseCheckpoint(t.root.Epoch).Path())
	t.put(checkpointPrefix+name, &wire.CheckpointEntry{Name: name, Covers: manifest.Positions{base.GetName(): base.GetRecords()}}, 0)
}

// errOutdated is the answer to a grapher that has slept through a founding.
var errOutdated = errs.New(errs.WrongCluster, "the archive has been rebuilt since this grapher started; restart it")

// checkDiscard refuses a delete of what a founding may have listed, or may write again. The
// process is 0 unless a writer is clearing away its own failed write.
func checkDiscard(t *txn, process uint64) error {
	epoch := t.root.Epoch
	switch {
	case process < epoch.GetAfterProcess() && (process != 0 || epoch.Founding):
		return errOutdated
	case epoch.GetFounding() && get[wire.Founding](t, foundingKey).GetKind() == wire.Founding_RESTORE:
		return errs.New(errs.InvalidArgument, "a restore is unfinished, and its next run writes the same objects")
	default:
		return nil
	}
}

func (v *Visor) listManifest(*wire.Empty) (*wire.ManifestReply, error) {
	return view(v, func(t *txn) (*wire.ManifestReply, error) {
		reply := &wire.ManifestReply{Logs: headsOf(t)}
		for item := range t.items(checkpointPrefix) {
			reply.Checkpoints = append(reply.Checkpoints, item.Key[len(checkpointPrefix):])
		}
		return reply, nil
	})
}

// appendRecords may be repeated. A log has one writer, who sends nothing else under those numbers.
func (v *Visor) appendRecords(request *wire.AppendRecordsRequest) (*wire.Empty, error) {
	return change(v, func(t *txn) (*wire.Empty, error) {
		head := headOf(t, request.Log)
		switch {
		case request.Cluster != t.root.Cluster:
			return nil, errs.New(errs.WrongCluster, "the log is of another catalog")
		case manifest.EpochOf(request.Log) < t.root.Epoch.GetNumber():
			return nil, errOutdated
		case head.Records < request.After || len(request.Lines) > 2:
			return nil, errs.New(errs.InvalidArgument, "log %s has %d records, and cannot take %d after %d", head.Name, head.Records, len(request.Lines), request.After)
		case head.Records > request.After:
			return &wire.Empty{}, nil
		}
		for _, line := range request.Lines {
			head.Records++
			t.writes = append(t.writes, env.Write{Op: env.Put, Key: t.recordKey(head.Name, head.Records), Value: line})
		}
		t.put(headPrefix+head.Name, head, 0)
		return &wire.Empty{}, nil
	})
}

func (v *Visor) readRecords(request *wire.ReadRecordsRequest) (*wire.ReadRecordsReply, []byte, error) {
	var lines []byte
	reply, err := view(v, func(t *txn) (*wire.ReadRecordsReply, error) {
		items := t.page(recordPrefix+request.Log+"/", t.recordKey(request.Log, request.After), t.sizes().recordsPage)
		lines = nil
		for _, item := range items {
			lines = append(lines, item.Value...)
		}
		// Read last, this tells of any trimming that has thinned out the lines.
		return &wire.ReadRecordsReply{Head: headOf(t, request.Log), More: len(items) == t.sizes().recordsPage}, nil
	})
	return reply, lines, err
}

// addCheckpoint takes as many changes as the trimming needs. With one for each checkpoint,
// the first few logs would use up its room every time, and the rest would grow for ever.
func (v *Visor) addCheckpoint(entry *wire.CheckpointEntry) (*wire.Empty, error) {
	defer v.promptPlanner()
	done, err := change(v, func(t *txn) (bool, error) {
		if len(manifest.ContentsOf([]string{entry.Name}).Of(t.root.Epoch.GetNumber()).Checkpoints) == 0 && t.root.Epoch != nil {
			return false, errOutdated
		}
		kept, heads := all[wire.CheckpointEntry](t, checkpointPrefix), headsOf(t)
		if !slices.ContainsFunc(kept, func(c *wire.CheckpointEntry) bool { return c.Name == entry.Name }) {
			kept = keepCheckpoint(t, kept, entry, heads)
		}
		return trim(t, heads, kept), nil
	})
	for err == nil && !done {
		done, err = change(v, func(t *txn) (bool, error) {
			return trim(t, all[wire.LogHead](t, headPrefix), all[wire.CheckpointEntry](t, checkpointPrefix)), nil
		})
	}
	return &wire.Empty{}, err
}

// keepCheckpoint returns the two furthest, and discards the other. One that is no further
// than those is not taken, so a late copy of a request brings none back that was discarded.
func keepCheckpoint(t *txn, kept []*wire.CheckpointEntry, entry *wire.CheckpointEntry, heads []*wire.LogHead) []*wire.CheckpointEntry {
	reach := func(c *wire.CheckpointEntry) (records uint64) {
		for _, n := range c.Covers {
			records += n
		}
		return records
	}
	slices.SortStableFunc(kept, func(a, b *wire.CheckpointEntry) int { return cmp.Compare(reach(a), reach(b)) })
	gap := slices.ContainsFunc(heads, func(head *wire.LogHead) bool { return entry.Covers[head.Name] < head.Trimmed })
	if gap || len(kept) > 0 && reach(entry) <= reach(kept[len(kept)-1]) {
		bury(t, manifest.Dir, entry.Name)
		return kept
	}
	t.put(checkpointPrefix+entry.Name, entry, 0)
	if len(kept) == 2 {
		t.remove(env.Delete, checkpointPrefix+kept[0].Name)
		bury(t, manifest.Dir, kept[0].Name)
		kept = kept[1:]
	}
	return append(kept, entry)
}

// trim does as much as one change has room for, and reports whether that is sure to be all.
// Keys go by their prefixes, and so in blocks of a power of the radix.
func trim(t *txn, heads []*wire.LogHead, kept []*wire.CheckpointEntry) (done bool) {
	const room = env.MaxWrites - 2 // for a head, and the root
	if len(kept) != 2 {
		return true
	}
	radix := uint64(t.sizes().recordRadix)
	for _, head := range heads {
		upTo := min(kept[0].Covers[head.Name], kept[1].Covers[head.Name])
		if upTo <= head.Cleared || len(t.writes) >= room {
			continue
		}
		for head.Trimmed = max(head.Trimmed, upTo); head.Cleared < upTo && len(t.writes) < room; {
			first, block, digits := head.Cleared+1, uint64(1), 0
			for first%(radix*block) == 0 && first+radix*block-1 <= upTo {
				block, digits = radix*block, digits+1
			}
			key := t.recordKey(head.Name, first)
			t.remove(env.DeletePrefix, key[:len(key)-digits])
			head.Cleared += block
		}
		t.put(headPrefix+head.Name, head, 0)
	}
	return len(t.writes) < room
}

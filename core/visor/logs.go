package visor

import (
	"cmp"
	"strconv"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

func groupKey(group uint32) string { return numberKey(groupPrefix, uint64(group)) }

func groupEntry(t *txn, group uint32) *wire.GroupEntry {
	entry, epoch := get[wire.GroupEntry](t, groupKey(group)), t.root.Epoch.GetNumber()
	if entry != nil && entry.Epoch == epoch {
		return entry
	}
	return &wire.GroupEntry{Epoch: epoch, DropsSwept: entry.GetDropsSwept(), Inquiry: entry.GetInquiry()}
}

// checkProcess refuses a grapher of an earlier epoch, whose records nobody would read.
func checkProcess(t *txn, process uint64) error {
	if process != 0 && process <= t.root.Epoch.GetAfterProcess() {
		return errOutdated
	}
	return nil
}

// openLog gives a grapher a manifest log that no other process will write. One
// that is starting also gets its identity, and the last log if that was closed.
func (v *Visor) openLog(request *wire.OpenLogRequest) (*wire.Log, error) {
	return change(v, func(t *txn) (*wire.Log, error) {
		if err := cmp.Or(checkNoFounding(t), checkProcess(t, request.Process), checkBackEnd(t, request.InStores)); err != nil {
			return nil, err
		}
		group := groupEntry(t, request.Group)
		log := &wire.Log{Cluster: t.root.Cluster, Group: request.Group, Process: request.Process, DropsSwept: group.DropsSwept, Changes: inventoryHead(t.root).Changes}
		if request.Process == 0 {
			log.Reach = knownReach(t)
			// File names and receipts depend on this never repeating, whatever the clock does.
			t.root.Process = max(t.root.Process+1, uint64(max(request.Now, 0)))
			group.Process, log.Process = t.root.Process, t.root.Process
		}
		switch inquiry := t.root.Inquiry.GetId(); {
		case request.InStores, group.Inquiry != inquiry:
			// A catalog that has gone back has forgotten some logs, and with stores it has lost their
			// records too. No log may get two writers, and no position may come to mean another record.
			t.next(&group.Logs)
			group.Inquiry = inquiry
		case group.Closed && request.Process == 0:
			log.Records, log.Bytes = group.ClosedRecords, group.ClosedBytes
		default:
			group.Logs++
		}
		group.Closed = false
		log.Name = manifest.LogName(group.Epoch, request.Group, group.Logs-1)
		t.put(groupKey(request.Group), group, 0)
		return log, nil
	})
}

// knownReach adds the ends of the logs that were closed, which no heartbeat may have told of.
func knownReach(t *txn) *wire.Reach {
	reach := reachOf(t)
	for item := range t.items(groupPrefix) {
		group, _ := strconv.ParseUint(item.Key[len(groupPrefix):], 16, 32) // groupKey has made it
		if entry := decode[wire.GroupEntry](t, item); entry.GetClosed() && entry.ClosedRecords > 0 && entry.Epoch == reach.Epoch {
			name := manifest.LogName(entry.Epoch, uint32(group), entry.Logs-1)
			reach.Extend(&wire.Reach{Logs: []*wire.Reach_Log{{Name: name, Records: entry.ClosedRecords, Bytes: entry.ClosedBytes}}})
		}
	}
	return reach
}

// closeLog lets the group's next grapher continue the log. Not if a drop is yet
// to be swept, though: that grapher's delete record, as ChronoLog reads it, would
// cover the files of a later incarnation that this one has published.
func (v *Visor) closeLog(log *wire.Log) (*wire.Empty, error) {
	return change(v, func(t *txn) (*wire.Empty, error) {
		group := groupEntry(t, log.Group)
		newest := log.Process == group.Process && log.Name == manifest.LogName(group.Epoch, log.Group, group.Logs-1)
		if newest && log.Cluster == t.root.Cluster && log.DropsSwept == t.root.Drops {
			group.Closed, group.ClosedRecords, group.ClosedBytes = true, log.Records, log.Bytes
			group.DropsSwept = log.DropsSwept
			t.put(groupKey(log.Group), group, 0)
		}
		return &wire.Empty{}, nil
	})
}

package metrics

import (
	"strconv"

	"github.com/tidemark-log/tidemark/core/wire"
)

// Stores is what a visor knows of a cluster's stores.
type Stores struct {
	// Known is how many the catalog has.
	Known int
	// Survey is nil unless the visor runs the planner.
	Survey *wire.Survey
}

func (out samples) addStore(s *wire.Status) {
	out.with("name", "store").addRole("store", s)
	if s == nil {
		return
	}
	out.gauge("store_pieces", float64(s.Files), "Copies and parts on the store's disks.")
	out.gauge("store_stored_bytes", float64(s.StoredBytes), "Size of the store's pieces.")
	out.counter("store_pulled_bytes_total", float64(s.PulledBytes), "Size of what the store has pulled from others on the planner's orders.")
	out.counter("store_failed_writes_total", float64(s.FailedWrites), "Tries to write a piece that have failed.")
	out.counter("store_scrubbed_bytes_total", float64(s.ScrubbedBytes), "Size of what the store has read to check it.")
	out.counter("store_damaged_pieces_total", float64(s.DamagedPieces), "Pieces that the store has found damaged.")
}

func (out samples) addStores(stores Stores, err error) {
	if err != nil || stores.Known == 0 {
		return
	}
	out.gauge("cluster_stores", float64(stores.Known), "Stores that the catalog knows.")
	out.gauge("planner_up", oneIf(stores.Survey != nil), "Whether this visor runs the planner.")
	if stores.Survey == nil {
		return
	}
	out.addRepair(stores.Survey)
	for _, s := range stores.Survey.Stores {
		store := out.with("id", memberID(s.Entry.GetId())).with("address", s.Entry.GetAddress())
		store.gauge("planner_store_maintenance", oneIf(s.Maintenance), "Whether the store is in maintenance.")
		store.gauge("planner_store_up", oneIf(s.Connected), "Whether the store is connected to the planner.")
		if !s.Connected {
			continue
		}
		var used, total int64
		for _, d := range s.Entry.GetDisks() {
			used, total = used+d.Used, total+d.Total
		}
		store.gauge("planner_store_used_bytes", float64(used), "What the pieces on a connected store take.")
		store.gauge("planner_store_size_bytes", float64(total), "What the pieces on a connected store take, and what is free.")
	}
}

func (out samples) addRepair(s *wire.Survey) {
	out.gauge("repair_objects", float64(s.Objects), "Objects that the planner knows.")
	for state, count := range map[string]uint64{"missing": s.Missing, "endangered": s.Endangered, "undergoal": s.Undergoal} {
		out.with("state", state).gauge("repair_objects_at_risk", float64(count), "Objects that are missing, endangered, or under their class's level. The last include the endangered.")
	}
	out.gauge("repair_objects_off_class", float64(s.OffClass), "Objects that differ from their class in any way.")
	out.gauge("repair_objects_unencoded", float64(s.Unencoded), "Objects kept as copies, for want of stores for their parts.")
	for i, length := range s.Queues {
		out.with("queue", strconv.Itoa(i+1)).gauge("repair_queue_length", float64(length), "Objects waiting in each of the nine queues. The first is the most urgent.")
	}
	out.gauge("repair_paused", oneIf(s.Pause != ""), "Whether repair is paused. tidemark status says why.")
	out.gauge("repair_running_transfers", float64(s.Transfers), "Transfers under way.")
	out.gauge("repair_running_deletions", float64(s.Deletions), "Deletions under way.")
	out.counter("repair_transfers_total", float64(s.Transferred), "Pieces made on this planner's orders.")
	out.counter("repair_transferred_bytes_total", float64(s.TransferredBytes), "Size of the pieces made on this planner's orders.")
}

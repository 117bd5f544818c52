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

var (
	storePieces   = gauge("store_pieces", "Copies and parts on the store's disks.")
	storeBytes    = gauge("store_stored_bytes", "Size of the store's pieces.")
	storePulled   = counter("store_pulled_bytes_total", "Size of what the store has pulled from others on the planner's orders.")
	storeFailures = counter("store_failed_writes_total", "Tries to write a piece that have failed.")
	storeScrubbed = counter("store_scrubbed_bytes_total", "Size of what the store has read to check it.")
	storeDamaged  = counter("store_damaged_pieces_total", "Pieces that the store has found damaged.")

	clusterStores = gauge("cluster_stores", "Stores that the catalog knows.")
	plannerUp     = gauge("planner_up", "Whether this visor runs the planner.")

	plannerStoreUp     = gauge("planner_store_up", "Whether the store is connected to the planner.", "id", "address")
	plannerMaintenance = gauge("planner_store_maintenance", "Whether the store is in maintenance.", "id", "address")
	plannerUsed        = gauge("planner_store_used_bytes", "What the pieces on a connected store take.", "id", "address")
	plannerTotal       = gauge("planner_store_size_bytes", "What the pieces on a connected store take, and what is free.", "id", "address")

	repairObjects     = gauge("repair_objects", "Objects that the planner knows.")
	repairAtRisk      = gauge("repair_objects_at_risk", "Objects that are missing, endangered, or under their class's level. The last include the endangered.", "state")
	repairOffClass    = gauge("repair_objects_off_class", "Objects that differ from their class in any way.")
	repairUnencoded   = gauge("repair_objects_unencoded", "Objects kept as copies, for want of stores for their parts.")
	repairQueue       = gauge("repair_queue_length", "Objects waiting in each of the nine queues. The first is the most urgent.", "queue")
	repairPaused      = gauge("repair_paused", "Whether repair is paused. tidemark status says why.")
	repairTransfers   = gauge("repair_running_transfers", "Transfers under way.")
	repairDeletions   = gauge("repair_running_deletions", "Deletions under way.")
	repairTransferred = counter("repair_transfers_total", "Pieces made on this planner's orders.")
	repairBytes       = counter("repair_transferred_bytes_total", "Size of the pieces made on this planner's orders.")
)

func (out samples) addStore(s *wire.Status) {
	const role = "store"
	out.add(roleUp, oneIf(s != nil), role, role)
	if s == nil {
		return
	}
	out.add(roleFailing, oneIf(s.Problem != ""), role, role)
	out.add(storePieces, float64(s.Files))
	out.add(storeBytes, float64(s.StoredBytes))
	out.add(storePulled, float64(s.PulledBytes))
	out.add(storeFailures, float64(s.FailedWrites))
	out.add(storeScrubbed, float64(s.ScrubbedBytes))
	out.add(storeDamaged, float64(s.DamagedPieces))
}

func (out samples) addStores(stores Stores, err error) {
	if err != nil || stores.Known == 0 {
		return
	}
	out.add(clusterStores, float64(stores.Known))
	out.add(plannerUp, oneIf(stores.Survey != nil))
	if stores.Survey == nil {
		return
	}
	out.addRepair(stores.Survey)
	for _, s := range stores.Survey.Stores {
		id, address := memberID(s.Entry.GetId()), s.Entry.GetAddress()
		out.add(plannerMaintenance, oneIf(s.Maintenance), id, address)
		out.add(plannerStoreUp, oneIf(s.Connected), id, address)
		if !s.Connected {
			continue
		}
		var used, total int64
		for _, d := range s.Entry.GetDisks() {
			used, total = used+d.Used, total+d.Total
		}
		out.add(plannerUsed, float64(used), id, address)
		out.add(plannerTotal, float64(total), id, address)
	}
}

func (out samples) addRepair(s *wire.Survey) {
	out.add(repairObjects, float64(s.Objects))
	out.add(repairAtRisk, float64(s.Missing), "missing")
	out.add(repairAtRisk, float64(s.Endangered), "endangered")
	out.add(repairAtRisk, float64(s.Undergoal), "undergoal")
	out.add(repairOffClass, float64(s.OffClass))
	out.add(repairUnencoded, float64(s.Unencoded))
	for i, length := range s.Queues {
		out.add(repairQueue, float64(length), strconv.Itoa(i+1))
	}
	out.add(repairPaused, oneIf(s.Pause != ""))
	out.add(repairTransfers, float64(s.Transfers))
	out.add(repairDeletions, float64(s.Deletions))
	out.add(repairTransferred, float64(s.Transferred))
	out.add(repairBytes, float64(s.TransferredBytes))
}

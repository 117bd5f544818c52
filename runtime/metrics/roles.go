package metrics

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/wire"
)

var (
	roleUp      = gauge("role_up", "Whether the role answered this scrape.", "role", "name")
	roleFailing = gauge("role_failing", "Whether the role has a problem, which tidemark status names.", "role", "name")

	keeperInfo        = gauge("keeper_info", "Always 1. The id is the one that the keeper commands take.", "name", "id")
	keeperStories     = gauge("keeper_stories", "Stories of which the keeper holds chunks.", "name")
	keeperHeldBytes   = gauge("keeper_held_bytes", "Size of the batches that the keeper has not freed.", "name")
	keeperHeldChunks  = gauge("keeper_held_chunks", "Chunks that the keeper has not freed.", "name")
	keeperWAL         = gauge("keeper_wal_bytes", "Size of the write-ahead log.", "name")
	keeperWALCap      = gauge("keeper_wal_cap_bytes", "Size of the write-ahead log at which appends are pushed back.", "name")
	keeperOldest      = gauge("keeper_oldest_chunk_age_seconds", "How long the oldest chunk has been held.", "name")
	keeperLag         = gauge("keeper_watermark_lag_seconds", "How long the oldest chunk that is not confirmed has been held.", "name")
	keeperEvents      = counter("keeper_appended_events_total", "Events that the keeper has committed.", "name")
	keeperBytes       = counter("keeper_appended_bytes_total", "Size of the batches that the keeper has committed.", "name")
	keeperRateLimited = counter("keeper_rate_limited_appends_total", "Batches that the keeper has pushed back for a chronicle's limits.", "name")
	keeperRefusals    = counter("keeper_refused_appends_total", "Batches that the keeper has refused or pushed back.", "name")
	keeperFailures    = counter("keeper_failed_deliveries_total", "Tries to hand a chunk to a grapher that have failed.", "name")

	grapherStories  = gauge("grapher_stories", "Stories that the grapher keeps track of.", "name")
	grapherHeld     = gauge("grapher_held_bytes", "Size of the events in the grapher's memory.", "name")
	grapherPulled   = counter("grapher_pulled_bytes_total", "Size of the chunks that the grapher has pulled.", "name")
	grapherFiles    = counter("grapher_files_total", "Files that the grapher has written.", "name")
	grapherFailures = counter("grapher_failed_writes_total", "Tries to write to the archive that have failed.", "name")
	grapherMerged   = counter("grapher_compacted_files_total", "Files that the grapher has merged into larger ones.", "name")
	grapherRemoved  = counter("grapher_removed_files_total", "Files that the grapher has removed, since they were merged or had expired.", "name")

	playerRunning = gauge("player_running_replays", "Replays that the player is serving.", "name")
	playerReplays = counter("player_replays_total", "Replays that have run to their end, by state.", "name", "state")
)

func roleName(role wire.Role) string { return strings.ToLower(role.String()) }

func memberID(id uint64) string { return fmt.Sprintf("%x", id) }

func (out samples) addRoles(roles []Role) {
	for _, r := range roles {
		out.add(roleUp, oneIf(r.Status != nil), roleName(r.Kind), r.Name)
		if r.Status == nil {
			continue
		}
		out.add(roleFailing, oneIf(r.Status.Problem != ""), roleName(r.Kind), r.Name)
		switch r.Kind {
		case wire.Role_KEEPER:
			out.addKeeper(r.Name, r.Status)
		case wire.Role_GRAPHER:
			out.addGrapher(r.Name, r.Status)
		case wire.Role_PLAYER:
			out.addPlayer(r.Name, r.Status)
		}
	}
}

func (out samples) addKeeper(name string, s *wire.Status) {
	out.add(keeperInfo, 1, name, memberID(s.Keeper))
	out.add(keeperStories, float64(s.Stories), name)
	out.add(keeperHeldBytes, float64(s.HeldBytes), name)
	out.add(keeperHeldChunks, float64(s.HeldChunks), name)
	out.add(keeperWAL, float64(s.WalBytes), name)
	out.add(keeperWALCap, float64(s.WalCapBytes), name)
	out.add(keeperOldest, time.Duration(s.OldestAgeNs).Seconds(), name)
	out.add(keeperLag, time.Duration(s.WatermarkLagNs).Seconds(), name)
	out.add(keeperEvents, float64(s.AppendedEvents), name)
	out.add(keeperBytes, float64(s.AppendedBytes), name)
	out.add(keeperRateLimited, float64(s.RateLimitedAppends), name)
	out.add(keeperRefusals, float64(s.RefusedAppends), name)
	out.add(keeperFailures, float64(s.FailedDeliveries), name)
}

func (out samples) addGrapher(name string, s *wire.Status) {
	out.add(grapherStories, float64(s.Stories), name)
	out.add(grapherHeld, float64(s.HeldBytes), name)
	out.add(grapherPulled, float64(s.PulledBytes), name)
	out.add(grapherFiles, float64(s.Files), name)
	out.add(grapherFailures, float64(s.FailedWrites), name)
	out.add(grapherMerged, float64(s.CompactedFiles), name)
	out.add(grapherRemoved, float64(s.RemovedFiles), name)
}

func (out samples) addPlayer(name string, s *wire.Status) {
	out.add(playerRunning, float64(s.Replays), name)
	out.add(playerReplays, float64(s.CompleteReplays), name, "complete")
	out.add(playerReplays, float64(s.DegradedReplays), name, "degraded")
	out.add(playerReplays, float64(s.PartialReplays), name, "partial")
}

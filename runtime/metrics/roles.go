package metrics

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/wire"
)

func roleName(role wire.Role) string { return strings.ToLower(role.String()) }

func memberID(id uint64) string { return fmt.Sprintf("%x", id) }

func (out samples) addRoles(roles []Role) {
	for _, r := range roles {
		named := out.with("name", r.Name)
		named.addRole(roleName(r.Kind), r.Status)
		if r.Status == nil {
			continue
		}
		switch r.Kind {
		case wire.Role_KEEPER:
			named.addKeeper(r.Status)
		case wire.Role_GRAPHER:
			named.addGrapher(r.Status)
		case wire.Role_PLAYER:
			named.addPlayer(r.Status)
		}
	}
}

// addRole adds what every role has. The status is nil if the role did not answer.
func (out samples) addRole(role string, s *wire.Status) {
	out.with("role", role).gauge("role_up", oneIf(s != nil), "Whether the role answered this scrape.")
	if s != nil {
		out.with("role", role).gauge("role_failing", oneIf(s.Problem != ""), "Whether the role has a problem, which tidemark status names.")
	}
}

func (out samples) addKeeper(s *wire.Status) {
	out.with("id", memberID(s.Keeper)).gauge("keeper_info", 1, "Always 1. The id is the one that the keeper commands take.")
	out.gauge("keeper_stories", float64(s.Stories), "Stories of which the keeper holds chunks.")
	out.gauge("keeper_held_bytes", float64(s.HeldBytes), "Size of the batches that the keeper has not freed.")
	out.gauge("keeper_held_chunks", float64(s.HeldChunks), "Chunks that the keeper has not freed.")
	out.gauge("keeper_wal_bytes", float64(s.WalBytes), "Size of the write-ahead log.")
	out.gauge("keeper_wal_cap_bytes", float64(s.WalCapBytes), "Size of the write-ahead log at which appends are pushed back.")
	out.gauge("keeper_oldest_chunk_age_seconds", time.Duration(s.OldestAgeNs).Seconds(), "How long the oldest chunk has been held.")
	out.gauge("keeper_watermark_lag_seconds", time.Duration(s.WatermarkLagNs).Seconds(), "How long the oldest chunk that is not confirmed has been held.")
	out.counter("keeper_appended_events_total", float64(s.AppendedEvents), "Events that the keeper has committed.")
	out.counter("keeper_appended_bytes_total", float64(s.AppendedBytes), "Size of the batches that the keeper has committed.")
	out.counter("keeper_rate_limited_appends_total", float64(s.RateLimitedAppends), "Batches that the keeper has pushed back for a chronicle's limits.")
	out.counter("keeper_refused_appends_total", float64(s.RefusedAppends), "Batches that the keeper has refused or pushed back.")
	out.counter("keeper_failed_deliveries_total", float64(s.FailedDeliveries), "Tries to hand a chunk to a grapher that have failed.")
}

func (out samples) addGrapher(s *wire.Status) {
	out.gauge("grapher_stories", float64(s.Stories), "Stories that the grapher keeps track of.")
	out.gauge("grapher_held_bytes", float64(s.HeldBytes), "Size of the events in the grapher's memory.")
	out.counter("grapher_pulled_bytes_total", float64(s.PulledBytes), "Size of the chunks that the grapher has pulled.")
	out.counter("grapher_files_total", float64(s.Files), "Files that the grapher has written.")
	out.counter("grapher_failed_writes_total", float64(s.FailedWrites), "Tries to write to the archive that have failed.")
	out.counter("grapher_compacted_files_total", float64(s.CompactedFiles), "Files that the grapher has merged into larger ones.")
	out.counter("grapher_removed_files_total", float64(s.RemovedFiles), "Files that the grapher has removed, since they were merged or had expired.")
}

func (out samples) addPlayer(s *wire.Status) {
	out.gauge("player_running_replays", float64(s.Replays), "Replays that the player is serving.")
	for state, count := range map[string]uint64{"complete": s.CompleteReplays, "degraded": s.DegradedReplays, "partial": s.PartialReplays} {
		out.with("state", state).counter("player_replays_total", float64(count), "Replays that have run to their end, by state.")
	}
}

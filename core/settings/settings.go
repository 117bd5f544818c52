// Package settings has each role's settings and their defaults. A field's tag
// is its key in the configuration, and the key's suffix is its unit there:
// _secs for a time.Duration, _mb for Bytes. Fields without a tag are tuning
// that only the simulator varies.
//
// This package is implementation and may change.
package settings

import "time"

// Bytes is a size.
type Bytes int64

// Units of Bytes.
const (
	KiB Bytes = 1 << 10
	MiB Bytes = 1 << 20
)

// Visor configures the role that keeps the catalog.
type Visor struct {
	// KeeperCopies is how many keepers must have an event before it is
	// acknowledged.
	KeeperCopies int `key:"keeper_copies"`
	// ClientLease is how long a silent client goes on holding its stories.
	ClientLease time.Duration `key:"client_lease_secs"`
	// CatalogQuota bounds an embedded catalog, and with it the loads and destroys that any catalog remembers.
	CatalogQuota Bytes `key:"catalog_quota_mb"`
	// Fleeting is true for a visor that runs for one command.
	Fleeting bool

	Planner Planner // for the visor that leads, if the archive is in stores
}

// Keeper configures the role that takes appends.
type Keeper struct {
	Group uint32 `key:"recording_group"`
	// Window is the span of event time in one chunk.
	Window time.Duration `key:"story_chunk_duration_secs"`
	// Acceptance is how long a chunk stays open after its window has ended.
	Acceptance time.Duration `key:"acceptance_window_secs"`
	// ResendTimeout is how long a receipt may go unconfirmed.
	ResendTimeout time.Duration `key:"watermark_resend_timeout_secs"`
	// VisibilityDelay is how long a confirmed chunk is still served.
	VisibilityDelay time.Duration `key:"archive_visibility_delay_secs"`
	// RetentionCap is the held size above which the keeper warns; 0 is off.
	RetentionCap Bytes `key:"retention_cap_mb"`
	// ShutdownTimeout bounds the drain at a stop; 0 does not wait.
	ShutdownTimeout time.Duration `key:"shutdown_confirm_timeout_secs"`
	// TailCapacity is how many of a story's newest events stay in memory.
	TailCapacity int   `key:"tail_capacity"`
	MemoryCap    Bytes `key:"memory_cap_mb"`
	// WALCap is the WAL's size at which appends are pushed back; 0 means 80%
	// of the disk that it has or could have.
	WALCap Bytes `key:"wal_cap_mb"`
	// MaxFuture is how far ahead of the keeper's clock an event may be.
	MaxFuture time.Duration `key:"max_future_secs"`

	ChunkBytes   Bytes         // a chunk seals at this size
	SegmentBytes Bytes         // the largest size of a WAL file
	BarrierTime  time.Duration // how long a cut may keep a batch from committing
	PageBytes    Bytes         // an answer to a player or follower ends at this size
	PageEvents   int           // or at this count
}

// Grapher configures the role that writes the archive.
type Grapher struct {
	Group uint32 `key:"recording_group"`
	// Window is the span of event time in one file.
	Window time.Duration `key:"story_chunk_duration_secs"`
	// Acceptance is how long a window is left unwritten after it has ended.
	Acceptance     time.Duration `key:"acceptance_window_secs"`
	ReportInterval time.Duration `key:"watermark_report_interval_secs"`
	MemoryCap      Bytes         `key:"memory_cap_mb"`
	// CompactInterval is how often files are merged, expired and removed.
	CompactInterval time.Duration `key:"compaction_interval_secs"`
	// CompactBytes is the size up to which files are merged; 0 is off.
	CompactBytes Bytes `key:"compaction_file_mb"`
	// RemovalGrace is how long a file stays once it has been merged or has expired.
	RemovalGrace time.Duration `key:"removal_grace_secs"`

	FileBytes         Bytes // a window is written early at this size
	CompactFanIn      int   // so many small files are worth a merge
	CheckpointRecords int   // the fewest records between two checkpoints
}

// Player configures the role that serves replays.
type Player struct {
	Group uint32 `key:"recording_group"`
	// ScanInterval is how often an idle player reads the manifest.
	ScanInterval time.Duration `key:"archive_scan_interval_secs"`
	// ArchiveWindow is the span of a file in ChronoLog's flat layout, by which a
	// replay in place looks files up by name; 0 is off. No daemon uses it.
	ArchiveWindow time.Duration `key:"archive_window_secs"`
	// KeeperTimeout is how long a replay waits for a keeper, or for a file
	// that must exist, before it goes on without.
	KeeperTimeout time.Duration `key:"keeper_timeout_secs"`
	MemoryCap     Bytes         `key:"memory_cap_mb"`

	OpenFiles  int   // for all replays together; 0 is no bound
	PageBytes  Bytes // an answer to a client ends at this size
	PageEvents int   // or at this count
}

const (
	defaultGroup      = 1
	defaultMemoryCap  = 256 * MiB
	defaultPageBytes  = 512 * KiB
	defaultPageEvents = 262144
)

// DefaultVisor returns the visor's defaults.
func DefaultVisor() Visor {
	return Visor{KeeperCopies: 1, ClientLease: 10 * time.Second, CatalogQuota: 2048 * MiB, Planner: DefaultPlanner()}
}

// DefaultKeeper returns the keeper's defaults.
func DefaultKeeper() Keeper {
	return Keeper{
		Group:           defaultGroup,
		Window:          10 * time.Second,
		Acceptance:      15 * time.Second,
		ResendTimeout:   300 * time.Second,
		VisibilityDelay: 10 * time.Second,
		RetentionCap:    4096 * MiB,
		ShutdownTimeout: 150 * time.Second,
		TailCapacity:    65536,
		MemoryCap:       defaultMemoryCap,
		MaxFuture:       600 * time.Second,
		ChunkBytes:      4 * MiB,
		SegmentBytes:    32 * MiB,
		BarrierTime:     50 * time.Millisecond,
		PageBytes:       defaultPageBytes,
		PageEvents:      defaultPageEvents,
	}
}

// DefaultGrapher returns the grapher's defaults.
func DefaultGrapher() Grapher {
	return Grapher{
		Group:             defaultGroup,
		Window:            30 * time.Second,
		Acceptance:        60 * time.Second,
		ReportInterval:    time.Second,
		MemoryCap:         defaultMemoryCap,
		CompactInterval:   time.Minute,
		CompactBytes:      256 * MiB,
		RemovalGrace:      10 * time.Minute,
		FileBytes:         32 * MiB,
		CompactFanIn:      16,
		CheckpointRecords: 4096,
	}
}

// DefaultPlayer returns the player's defaults.
func DefaultPlayer() Player {
	return Player{
		Group:         defaultGroup,
		ScanInterval:  5 * time.Second,
		ArchiveWindow: 30 * time.Second,
		KeeperTimeout: 5 * time.Second,
		MemoryCap:     defaultMemoryCap,
		PageBytes:     defaultPageBytes,
		PageEvents:    defaultPageEvents,
	}
}

package wire

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
)

// Methods of any visor, for a cluster whose archive is in stores.
var (
	FindPlanner   = define[FindPlannerRequest, FindPlannerReply](80, "FindPlanner")
	Discard       = define[Tombstone, Empty](81, "Discard")
	SetClass      = define[SetClassRequest, Empty](82, "SetClass")
	ListClasses   = define[Empty, Classes](83, "ListClasses")
	Tend          = define[TendRequest, Empty](84, "Tend")
	ListManifest  = define[Empty, ManifestReply](85, "ListManifest")
	AppendRecords = define[AppendRecordsRequest, Empty](86, "AppendRecords")
	ReadRecords   = define[ReadRecordsRequest, ReadRecordsReply](87, "ReadRecords")
	AddCheckpoint = define[CheckpointEntry, Empty](88, "AddCheckpoint")
	Inherit       = define[InheritRequest, Empty](160, "Inherit")
)

// Methods of the visor that runs the planner. Any other answers ErrNotPlanner.
var (
	Register   = define[RegisterRequest, Token](90, "Register")
	Attend     = define[AttendRequest, AttendReply](91, "Attend")
	Place      = define[PlaceRequest, PlaceReply](92, "Place")
	Locate     = define[LocateRequest, LocateReply](93, "Locate")
	TakeSurvey = define[Empty, Survey](94, "TakeSurvey")
	// Learn has the planner read the catalog's news before it answers.
	Learn = define[Empty, Empty](95, "Learn")
	// ListObjects is for commands that work on the whole archive.
	ListObjects = define[ListObjectsRequest, ListObjectsReply](161, "ListObjects")
)

// ErrNotPlanner is the answer of a visor that does not lead, and stands for there being none.
var ErrNotPlanner = errs.New(errs.Busy, "no visor is known to run the planner just now; one does as soon as a store has started")

// Methods of a store.
var (
	WritePiece = define[WritePieceRequest, Empty](100, "WritePiece")
	ReadPiece  = define[ReadPieceRequest, ReadPieceReply](101, "ReadPiece")
	// ListPieces is Locate for those who cannot reach a planner, of the store's own pieces.
	ListPieces = define[LocateRequest, LocateReply](102, "ListPieces")
	// Summon has the store attend now, since there are orders for it.
	Summon = define[Empty, Empty](103, "Summon")
)

// Times that stores and the planner count on.
const (
	// AttendInterval is the longest that a store leaves between two reports.
	AttendInterval = 2 * time.Second
	// SessionTime is how long a planner goes on counting the pieces of a silent store.
	SessionTime = 3 * AttendInterval
)

// MaxTombstoneNames bounds one Tombstone.
const MaxTombstoneNames = 1024

// DefaultClass is that of a chronicle when nobody has chosen any.
const DefaultClass = "2"

// SetMaintenanceFrom copies the fields that are an operator's to set, and not the store's.
func (e *StoreEntry) SetMaintenanceFrom(other *StoreEntry) {
	e.Maintenance, e.MaintenanceUntil, e.MaintenanceSteps = other.GetMaintenance(), other.GetMaintenanceUntil(), other.GetMaintenanceSteps()
	e.MaintenanceNs = other.GetMaintenanceNs()
}

// DiskAt returns the disk that the entry, which may be nil, has at a path, or nil.
func (e *StoreEntry) DiskAt(path string) *StoreDisk {
	for _, d := range slices.Concat(e.GetDisks(), e.GetAbsent()) {
		if d.Path == path {
			return d
		}
	}
	return nil
}

// Inherit makes what a store says of itself into its entry in the catalog, given the one
// before, which may be nil.
func (e *StoreEntry) Inherit(before *StoreEntry) {
	e.SetMaintenanceFrom(before)
	for _, d := range e.Absent {
		d.Id = before.DiskAt(d.Path).GetId()
	}
	e.Absent = slices.DeleteFunc(e.Absent, func(d *StoreDisk) bool { return d.Id == 0 })
}

// HostPort returns the store's address as operators give it.
func (e *StoreEntry) HostPort() string {
	hostPort, _, _ := strings.Cut(e.Address, "/")
	return hostPort
}

// Label names the store in a message.
func (e *StoreEntry) Label() string { return fmt.Sprintf("store %x at %s", e.Id, e.HostPort()) }

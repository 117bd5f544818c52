package wire

import "github.com/tidemark-log/tidemark/core/rpc"

// Methods about archive files that cannot be read.
var (
	// ReportDamage has a visor record the files.
	ReportDamage = define[DamagedFiles, Empty](140, "ReportDamage")
	// ListDamage has a visor return the recorded files that are still damaged.
	ListDamage = define[Empty, DamagedFiles](141, "ListDamage")
	// Recheck has a player look at the files again.
	Recheck = define[DamagedFiles, RecheckReply](142, "Recheck")
	// FindUnknown has the planner return some of the objects of which it has never heard.
	FindUnknown = define[Objects, Objects](143, "FindUnknown")
)

const (
	// MaxDamagedFiles bounds how many the catalog keeps. A lost mount may hide millions.
	MaxDamagedFiles = 32
	// RecheckTime is how long a player holds back its answer to Recheck while it reads.
	RecheckTime = rpc.CallTimeout / 2
)

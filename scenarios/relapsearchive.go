package scenarios

import (
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// otherArchive is what some roles find at the archive's path when they start.
type otherArchive struct {
	*sim.Disk
	roles []string
}

func (cl *cluster) relapseArchive(f faults.Fault) {
	c, files := choice(f.Count), cl.machine(filesHost)
	damage := func(do func()) {
		cl.archiveDamaged = true
		if c.among(2) == 0 {
			files.PowerCut()
			cl.restart("grapher", "player")
		}
		do()
	}
	switch f.Kind {
	case faults.ArchiveRollback:
		snapshot := files.disk.Snapshot()
		cl.world.After(f.For, func() { damage(func() { files.disk.Restore(snapshot) }) })
	case faults.ArchiveEmptied:
		cl.archiveEmptied = true
		damage(files.disk.Wipe)
	case faults.ArchiveCutShort:
		damage(func() { cutArchiveShort(files.disk, c) })
	default:
		cl.coverArchive(f)
	}
}

func cutArchiveShort(d *sim.Disk, c choice) {
	suffix := []string{".log", ".log", ".h5"}[c.among(3)]
	files := slices.DeleteFunc(filesUnder(d.FS(), "."), func(file string) bool { return !strings.HasSuffix(file, suffix) })
	if len(files) == 0 {
		return
	}
	file := files[c.among(len(files))]
	content := string(contentOf(d.Durable(), file))
	kept := content[:c.among(len(content)+1)]
	if suffix == ".log" && c.among(2) == 0 { // at the end of a record, which leaves no trace in the log
		kept = kept[:strings.LastIndexByte(kept, '\n')+1]
	}
	_ = d.Truncate(file, int64(len(kept))) // a file that is not durable yet is spared
}

// coverArchive has the graphers, the players or both start on another directory, which they must leave as it is.
func (cl *cluster) coverArchive(f faults.Fault) {
	if cl.otherArchive != nil {
		return
	}
	c := choice(f.Count)
	other := &otherArchive{cl.machine(filesHost).host.NewDisk(), [][]string{{"grapher"}, {"player"}, {"grapher", "player"}}[c.among(3)]}
	if f.Kind == faults.ArchiveSwapped {
		cl.fillWithStranger(other.Disk)
	}
	// Until the catalog knows of any directory, the first that a grapher gets is the archive.
	known := cl.root().GetReach().GetMarked() || len(cl.root().GetReach().GetLogs()) > 0
	rollbacks := len(cl.history.rollbacks)
	other.FailIf(func(op sim.Op, name string) (error, bool) {
		switch {
		case !slices.Contains([]sim.Op{sim.OpCreate, sim.OpEdit, sim.OpMkdir, sim.OpRename, sim.OpRemove}, op):
		case known && len(cl.history.rollbacks) == rollbacks && len(cl.history.absences) == 0:
			cl.world.Fail(violation(CheckDisks, "there is a %s of %s in what stands in for the archive", op, name))
		default:
			cl.archiveDamaged = true
		}
		return nil, false
	})
	cl.otherArchive = other
	cl.restart(other.roles...)
	cl.world.After(f.For, func() {
		cl.otherArchive = nil
		cl.restart(other.roles...)
	})
}

// fillWithStranger makes the beginning of another cluster's archive.
func (cl *cluster) fillWithStranger(d *sim.Disk) {
	a := archive.Directory{FS: d.FS()}
	cl.world.Fail(archive.WriteMark(a, &wire.ArchiveMark{Cluster: cl.world.Rand().Uint64() | 1}, archive.FileName{}))
}

// archiveFor returns the disk that a process finds at the archive's path.
func (cl *cluster) archiveFor(p *sim.Process) *sim.Disk {
	if role, _ := roleOf(p.Host().Name()); cl.otherArchive != nil && slices.Contains(cl.otherArchive.roles, role) {
		return cl.otherArchive.Disk
	}
	return cl.archive()
}

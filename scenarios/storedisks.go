package scenarios

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// CheckDisks fails when a store writes to a disk that is not its own, or counts on one that hangs.
const CheckDisks Check = "only on its own disks"

// place is the path of one of a store's disks.
type place struct {
	store  *machine
	number int
}

func (p place) path() string { return fmt.Sprint("disk", p.number) }

// standIn is what is at a place while the disk is away.
type standIn struct {
	*sim.Disk
	known   bool // the catalog remembered the disk when that went
	adopted bool // the store has rightly taken this for a new disk
}

// diskAt returns a store's disk as its process finds it: whichever is in that place just now.
func (s *shelves) diskAt(at place, p *sim.Process) store.Disk {
	mounts := map[*sim.Disk]env.FS{}
	return store.Disk{Path: at.path(), Open: func() (env.FS, error) {
		d, other := at.store.disks()[at.number], s.standIns[at]
		if other != nil {
			d = other.Disk
		}
		if mounts[d] == nil {
			mounts[d] = watchedDisk{p.Mount(d), s, storedPiece{host: at.store, disk: d}}
		}
		return mounts[d], nil
	}}
}

func (s *shelves) remembers(at place) bool {
	return s.entryOf(s.storeID(at.store.index+1)).DiskAt(at.path()) != nil
}

// cover puts an empty directory, or another disk, in a disk's place.
func (s *shelves) cover(at place, f faults.Fault) {
	other := &standIn{Disk: at.store.host.NewDisk(), known: s.remembers(at)}
	if f.Kind == faults.StoreSwapped {
		other.Restore(s.stranger())
	}
	other.FailIf(func(op sim.Op, name string) (error, bool) {
		switch {
		case other.adopted || !slices.Contains([]sim.Op{sim.OpCreate, sim.OpEdit, sim.OpMkdir, sim.OpRename, sim.OpRemove}, op):
		case other.known && s.remembers(at) && len(s.history.absences)+len(s.history.rollbacks) == 0:
			s.world.Fail(violation(CheckDisks, "%s does a %s of %s on what stands in for its %s", at.store.host.Name(), op, name, at.path()))
		default:
			other.adopted = true
			s.noteStoreDamage() // it will go again
		}
		return nil, false
	})
	s.standIns[at] = other
}

func (s *shelves) uncover(at place) {
	other := s.standIns[at]
	s.noteLoss(piecesOn(at.store, other.Disk))
	other.Wipe()
	delete(s.standIns, at)
}

// wipeForeignDisks empties those that a store set up while the visors had another catalog.
func (s *shelves) wipeForeignDisks() {
	if len(s.history.absences) == 0 {
		return
	}
	for _, m := range s.stores {
		for _, d := range m.disks() {
			if cluster := identityOf(d).Cluster; cluster != 0 && cluster != s.root().GetCluster() {
				d.Wipe()
			}
		}
	}
}

// identityOf returns what a store has written on a disk about it, or zeros.
func identityOf(d *sim.Disk) (identity struct{ ID, Cluster uint64 }) {
	_ = json.Unmarshal(contentOf(d.FS(), store.IdentityName), &identity)
	return identity
}

// hangNoticedIn is how long a store that is otherwise well may take to give up a disk that hangs.
const hangNoticedIn = 50 * sec

// checkHangs judges a frame that a visor has read from a store.
func (s *shelves) checkHangs(from *sim.Process, e *rpc.Envelope) error {
	for _, h := range s.hangs {
		since := h.from
		for _, f := range s.Faults {
			if f.Kind != faults.StoreHang {
				since = max(since, f.At+f.For)
			}
		}
		if now := s.world.Now(); from.Host() != h.store.host || now < since+hangNoticedIn || now >= h.until {
			continue
		}
		if report, ok := wire.Attend.RequestIn(e); ok && (len(report.Disks) == len(h.store.disks()) || report.Problem == "") {
			return violation(CheckDisks, "a disk of %s has hung since %v, and the store does not say so", from.Name(), h.from)
		}
	}
	return nil
}

var replaceAdvice = regexp.MustCompile(`gone for good run 'tidemark store replace (\w+) (\w+)'`)

// replaceDisks takes the step that the cluster's status names for each disk that is gone for good.
func replaceDisks(s *session.Session) error {
	report, err := health.Examine(s)
	if err != nil {
		return err
	}
	for _, problem := range report.Problems {
		for _, words := range replaceAdvice.FindAllStringSubmatch(problem.Text, -1) {
			id, _ := strconv.ParseUint(words[1], 16, 64) // the visor refuses a bad one
			if err := s.Tend(&wire.TendRequest{Store: id, Step: wire.TendRequest_REPLACE, Paths: words[2:]}); err != nil {
				return err
			}
		}
	}
	return nil
}

var litteredDisk = regexp.MustCompile(`at (store\d+): .*the disk disk(\d) is out of use: it has "[^"]*" and no`)

// emptyLitteredDisks clears away what a write under way has left on a disk that was emptied at that instant.
func (c *client) emptyLitteredDisks(problem string) {
	if words := litteredDisk.FindStringSubmatch(problem); words != nil && c.storeDamage > 0 {
		number, _ := strconv.Atoi(words[2]) // it is one digit
		c.machine(words[1]).disks()[number].Wipe()
	}
}

// checkHealthy makes sure that no alarm about a disk or a file has outlasted its cause.
func (c *client) checkHealthy() error {
	report, err := health.Examine(c.session)
	if err != nil {
		return violation(CheckLive, "the cluster's health is unknown: %v", err)
	}
	for _, s := range report.Survey.GetStores() {
		if s.Maintenance && s.Entry.MaintenanceUntil != 0 {
			return violation(CheckLive, "the maintenance of %s has not ended", s.Entry.Address)
		}
	}
	for _, problem := range report.Problems {
		if problem.Kind == health.Disk || problem.Kind == health.File {
			c.emptyLitteredDisks(problem.Text)
			return violation(CheckLive, "status still says: %s", problem.Text)
		}
	}
	return nil
}

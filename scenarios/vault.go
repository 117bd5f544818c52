package scenarios

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/sim"
)

// Backups is a series of runs of the backup, on a host apart from the cluster.
type Backups struct {
	Keep time.Duration
	Runs []BackupRun
}

// BackupRun is one of them, with what befalls its host before it and meanwhile.
type BackupRun struct {
	// After is the pause since the run before.
	After time.Duration
	// Harm is done to the file in the backup that Choice picks.
	Harm   Harm  `json:",omitempty"`
	Choice int64 `json:",omitempty"`
	// Leap moves the host's date, and with Reboot its uptime begins again.
	Leap   time.Duration `json:",omitempty"`
	Reboot bool          `json:",omitempty"`
	// Mishap, if any, comes at the run's call to its disk with that number.
	Mishap     Mishap `json:",omitempty"`
	Call       int    `json:",omitempty"`
	AcceptLoss bool   `json:",omitempty"`
}

// Harm is a kind of damage to a file.
type Harm string

// The harms.
const (
	Flip     Harm = "flip"
	Lose     Harm = "lose"
	CutShort Harm = "cut-short"
)

// Mishap is a way for a call to a disk to go wrong.
type Mishap string

// The mishaps.
const (
	PowerFails     Mishap = "power fails"
	ProcessDies    Mishap = "process dies"
	CallFails      Mishap = "call fails"
	CallFailsAfter Mishap = "call fails after its effect"
)

var mishaps = []Mishap{PowerFails, ProcessDies, CallFails, CallFailsAfter}

const (
	vaultHost = "vault"
	// backupsOneIn is how many cases there are for one that has backups.
	backupsOneIn = 20
)

// drawBackups has dice of its own, so that the rest of a case does not depend on it.
func drawBackups(seed uint64) (b Backups) {
	const runs, year, mostCalls = 7, 365 * 24 * time.Hour, 400
	d := diceFor(seed, "backups")
	if !d.oneIn(backupsOneIn) {
		return b
	}
	b.Keep = oneOf(d, 0, 2*sec, 5*sec, backup.DefaultKeep)
	for range runs {
		run := BackupRun{After: oneOf(d, 50*ms, 300*ms, sec, 3*sec), Reboot: d.oneIn(3), Leap: oneOf(d, 0, 0, 0, year), AcceptLoss: d.oneIn(8)}
		if d.oneIn(2) {
			run.Harm, run.Choice = oneOf(d, Flip, Lose, CutShort), d.Int64()
		}
		if d.oneIn(2) {
			run.Mishap, run.Call = oneOf(d, mishaps...), d.IntN(mostCalls)
		}
		b.Runs = append(b.Runs, run)
	}
	b.Runs[d.IntN(runs)].Leap = time.Hour // which, unlike a year, could be a pause between runs
	return b
}

// vault is the host that takes the backups.
type vault struct {
	*cluster
	host    *sim.Host
	disk    *sim.Disk
	process *sim.Process // nil between runs
	keep    time.Duration
	waiting []BackupRun

	boots    int
	bootedAt time.Duration

	result   backup.Result
	err      error
	promises []promise
	harmed   map[string]bool // since the last run that has succeeded
	givenUp  map[string]bool // were harmed before a run that accepted losses
}

var errCutOff = errors.New("the run has not ended")

func newVault(cl *cluster) *vault {
	host := cl.world.NewHost(vaultHost)
	return &vault{cluster: cl, host: host, disk: host.NewDisk(), keep: backup.DefaultKeep, harmed: map[string]bool{}, givenUp: map[string]bool{}}
}

// startBackups sets off the case's, and returns nil if it has none.
func (cl *cluster) startBackups() *vault {
	if len(cl.Backups.Runs) == 0 {
		return nil
	}
	v := newVault(cl)
	v.keep, v.waiting = cl.Backups.Keep, cl.Backups.Runs
	v.schedule()
	return v
}

func (v *vault) schedule() {
	if len(v.waiting) == 0 {
		return
	}
	v.world.After(v.waiting[0].After, func() {
		if len(v.waiting) > 0 {
			run := v.waiting[0]
			v.waiting = v.waiting[1:]
			v.start(run)
			v.process.OnExit(v.schedule)
		}
	})
}

// start begins a run. However it ends, what would survive a power cut is checked.
func (v *vault) start(run BackupRun) {
	v.prepare(run)
	began := v.history.tick()
	options := backup.Options{
		Patience: v.Shape.RetryFor, Keep: &v.keep, AcceptLoss: run.AcceptLoss,
		Uptime: func() (string, time.Duration) { return strconv.Itoa(v.boots), v.world.Now() - v.bootedAt },
	}
	v.result, v.err = backup.Result{}, errCutOff
	startedAt := v.world.Now()
	v.process = v.host.Start(vaultHost, func(p *sim.Process) {
		v.result, v.err = backup.Take(p, v.newSession(p), p.Mount(v.disk), options)
		p.Crash()
	})
	v.process.OnExit(func() {
		v.process = nil
		v.note(began, startedAt)
		v.world.Fail(v.check())
	})
}

func (v *vault) prepare(run BackupRun) {
	// Three harms can take a run's two records and the mark that speaks of it.
	const mostHarms = 2
	if run.Harm != "" && len(v.promises) > 0 && len(v.harmed) < mostHarms {
		files := filesUnder(v.disk.FS(), ".")
		v.harm(run.Harm, files[uint64(run.Choice)%uint64(len(files))], uint64(run.Choice)/uint64(len(files)))
	}
	for file := range v.harmed {
		if run.AcceptLoss {
			v.givenUp[file] = true
		}
	}
	if run.Leap != 0 {
		v.host.StepClock(run.Leap)
	}
	if run.Reboot {
		v.boots, v.bootedAt = v.boots+1, v.world.Now()
	}
	arrange(run.Mishap, run.Call, v.world, v.host, v.disk, func() *sim.Process { return v.process })
}

// harm damages a file for good.
func (v *vault) harm(kind Harm, file string, choice uint64) {
	v.world.Tracef("%s in the backup suffers: %s", file, kind)
	disk := v.disk.FS()
	v.harmed[file] = true
	// A power cut in the middle of a rename may have left the file under two names.
	for _, other := range filesUnder(disk, ".") {
		before := contentOf(disk, other)
		defer func() {
			if !bytes.Equal(before, contentOf(disk, other)) {
				v.harmed[other] = true
			}
		}()
	}
	v.world.Fail(kind.befall(v.disk, file, choice))
}

// arrange has a mishap, if any, come at one of the next calls to a disk.
func arrange(mishap Mishap, call int, world *sim.World, host *sim.Host, disk *sim.Disk, process func() *sim.Process) {
	disk.FailIf(func(sim.Op, string) (error, bool) {
		call--
		switch p := process(); {
		case call != -1 || mishap == "":
		case mishap == PowerFails:
			world.After(0, host.PowerCut)
		case mishap == ProcessDies && p != nil:
			world.After(0, p.Crash)
		default:
			return env.ErrNoSpace, mishap == CallFailsAfter
		}
		return nil, false
	})
}

// finish wants one more run to succeed on a cluster that has come to rest, after the step
// that its error may call for. The vault may be nil.
func (v *vault) finish() error {
	if v == nil || v.beyondRepair() {
		return nil
	}
	v.waiting = nil
	if err := v.await(); err != nil {
		return err
	}
	v.Shape.RetryFor = 2 * time.Minute // for a visor that is gone for good, and for what NFS hides
	if len(v.forgotten) > 0 {          // one that still runs has yet to hear of that, and to leave
		if err := v.world.RunFor(time.Minute); err != nil {
			return err
		}
	}
	v.start(BackupRun{})
	err := v.await()
	_, lostHere := errors.AsType[*backup.HistoryError](v.err)
	_, lostThere := errors.AsType[*backup.SourceError](v.err)
	mayBeForgotten := len(v.history.rollbacks) > 0 && len(v.drops) > 0 // A run cannot tell that such a story was destroyed.
	hasCause := lostHere && len(v.harmed)+len(v.givenUp) > 0 || lostThere && (v.keeperDamage+len(v.forgotten) > 0 || mayBeForgotten)
	if err == nil && hasCause {
		v.start(BackupRun{AcceptLoss: true})
		err = v.await()
	}
	if err == nil && v.err == nil && len(v.result.GivenUp) > 0 { // The next run removes what only those runs had.
		v.start(BackupRun{})
		err = v.await()
	}
	if err != nil {
		return err
	}
	return v.checkTidy()
}

func (v *vault) await() error {
	err := v.world.Run(v.world.Now()+restTime, func() bool { return v.process == nil })
	if errors.Is(err, sim.ErrLimit) {
		return violation(CheckLive, "a backup does not end")
	}
	return err
}

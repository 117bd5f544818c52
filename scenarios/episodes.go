package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Faults and steps that are drawn one by one seldom line up. An episode is a chain of them on
// one host or one story, with a client of its own, beside the rest of a case's workload.

// episodeOneIn is how many cases there are for one with an episode.
const episodeOneIn = 6

// aside is the story of the episodes. Most workloads leave it alone.
const aside = 3

// drawEpisode has dice of its own, so that the rest of a case is the same with it and without.
func (c *Case) drawEpisode(w workload) {
	w.dice = diceFor(c.Seed, "episode")
	episodes := []func(workload) []Step{
		c.forgetSeat, c.forgetLoneSeat, c.forgetLoad, c.departBehindCache, c.forgetRetention, c.rollBackTogether, c.damageSoleCopy, c.drainBehindCache,
		c.restartAfterTrim, c.failThenSucceed, c.buryNeedle, c.crowdWithLargeEvents, c.appendBelowFloor, c.garbleCatalog,
	}
	odds := episodeOneIn
	if c.Shape.Stores > 0 {
		episodes, odds = []func(workload) []Step{c.forgetClass, c.rollBackRunningStore, c.rollBackRunningStore, c.maintainInLeap, c.failCommits, c.raiseClass, c.trimLongLog}, episodeOneIn/2
	}
	var episode func(workload) []Step
	switch {
	case w.oneIn(odds):
		episode = oneOf(w.dice, episodes...)
	case c.Shape.Stores == 0 && len(c.Faults) > 1 && c.plain() && w.oneIn(100):
		episode = c.stopInAHurry
	case c.Shape.Stores == 0 && w.oneIn(30):
		episode = oneOf(w.dice, c.splitOneKey, c.rollBackBehindArchive)
	default:
		return
	}
	steps := episode(w) // It may add clients of its own.
	c.Clients = append(c.Clients, append(steps, Step{Op: ReleaseAll}))
}

// rollBackBehindArchive puts the catalog back along with a WAL whose later batches are all in the archive. A cursor begins after that.
func (c *Case) rollBackBehindArchive(w workload) (steps []Step) {
	f := w.drawRollback(8*sec, withWALBits)
	f.At += w.span()
	c.alone(f)
	c.Shape.Visor.KeeperCopies, c.Shape.Keeper.VisibilityDelay = 1, 0
	for story := range Stories {
		steps = append(steps, Step{At: f.At + sec, Op: Append, Story: story, Bytes: 8}, Step{Op: Flush, Story: story})
	}
	for story := range Stories {
		steps = append(steps, Step{At: f.At + f.For + 8*sec, Op: Consume, Story: story})
	}
	return steps
}

// splitOneKey has a file's blocks end between events that differ only in their payloads.
func (c *Case) splitOneKey(w workload) (steps []Step) {
	c.Knobs["bytes of payloads in a chunk"], c.Knobs["bytes that are worth passing"] = 0, 0
	at := w.drawInstant()
	for _, size := range []int{0, 40} {
		steps = append(steps, Step{At: at, Op: Load, Story: aside, Time: new(at), Count: 3, Bytes: size})
	}
	return append(steps, Step{Op: Flush, Story: aside}, Step{Op: Compact, Story: aside}, Step{At: at + 10*sec, Op: Replay, Story: aside})
}

// stopInAHurry has every keeper stop cleanly, with no time to archive an event that is then replayed.
func (c *Case) stopInAHurry(w workload) []Step {
	at := sec + w.drawInstant()
	c.keepSoleCopies()
	c.Faults, c.Shape.Doomed, c.Shape.Keeper.ShutdownTimeout = nil, "", 0
	for _, keeper := range numbered("keeper", c.Shape.Keepers) {
		c.Faults = append(c.Faults, faults.Fault{Kind: faults.Terminate, Host: keeper, At: at, For: 3 * sec})
	}
	return []Step{{Op: Append, Story: aside, Bytes: 8}, {At: at + sec, Op: Replay, Story: aside}}
}

// alone makes a fault the only one, so that the checks excuse nothing.
func (c *Case) alone(f faults.Fault) { c.Faults, c.Shape.Doomed = faults.Schedule{f}, "" }

// keepSoleCopies has an event stay on one keeper, and nowhere else, for most of a run.
func (c *Case) keepSoleCopies() {
	k := &c.Shape.Keeper
	c.Shape.Visor.KeeperCopies, k.Window, k.ChunkBytes = 1, restTime/4, settings.DefaultKeeper().ChunkBytes
}

// drawRollback returns one of the catalog, in which the given variants are on and the others off.
func (w workload) drawRollback(length time.Duration, variants int64) faults.Fault {
	kind := oneOf(w.dice, faults.CatalogRecovered, faults.CatalogRollback)
	return faults.Fault{Kind: kind, At: sec + w.drawInstant()/2, For: length, Count: variants | w.Int64N(rollbackChoices)}
}

// forgetSeat has the catalog forget that a writer has acquired a story. The writer appends before that, or only afterwards.
func (c *Case) forgetSeat(w workload) []Step {
	f := w.drawRollback(2*sec, 0)
	c.alone(f)
	c.keepSoleCopies()
	c.Shape.Visor.ClientLease = time.Minute // A renewal would tell the writer.
	mended := f.At + f.For + 8*sec
	for _, keeper := range numbered("keeper", c.Shape.Keepers) { // Then no keeper can have the writer's stamp checked.
		for _, visor := range numbered("visor", c.Shape.Visors) {
			c.Faults = append(c.Faults, faults.Fault{Kind: faults.Block, Host: keeper, Peer: visor, At: mended - 10*ms, For: 2 * sec})
		}
	}
	if w.oneIn(3) {
		c.alone(f)
	}
	return []Step{
		{Op: Create, Story: aside}, {At: f.At + sec/2, Op: Acquire, Story: aside},
		{At: oneOf(w.dice, 0, mended, mended), Op: Append, Story: aside, Bytes: 8}, {At: mended, Op: Replay, Story: aside},
	}
}

// forgetLoneSeat has the catalog forget an acquire of which only the writer knows. It appends once the members have vouched for the catalog.
func (c *Case) forgetLoneSeat(w workload) []Step {
	f := w.drawRollback(60*ms, 0)
	f.Kind, f.At = faults.CatalogRollback, w.span()+sec+sec/2
	c.alone(f)
	c.keepSoleCopies()
	return []Step{
		{Op: Create, Story: aside}, {At: f.At, Op: Acquire, Story: aside},
		{At: f.At + sec/3, Op: Append, Story: aside, Bytes: 8}, {Op: Replay, Story: aside},
	}
}

// forgetLoad has the catalog forget the first run of a load, which is then repeated.
func (c *Case) forgetLoad(w workload) []Step {
	f := w.drawRollback(2*sec, 0)
	c.alone(f)
	load := Step{Op: Load, Story: aside, Count: 3, Bytes: 8}
	first, again := load, load
	first.At, again.At = f.At+sec/2, f.At+f.For+8*sec
	return []Step{{Op: Acquire, Story: aside}, first, again}
}

// forgetRetention has the catalog forget that a story was to be kept for good, most often while no grapher could note that.
func (c *Case) forgetRetention(w workload) []Step {
	f := w.drawRollback(4*sec, oneOf[int64](w.dice, 0, withoutGraphersBits, withoutGraphersBits))
	c.alone(f)
	c.Shape.drawCurator(w.dice, sec)
	if w.oneIn(2) { // The story is new, and was not to have its chronicle's retention.
		return []Step{
			{Op: Create, Story: aside}, {Op: Retain, Story: aside, Span: f.At + f.For, Force: true}, {Op: Destroy, Story: aside, Force: true},
			{At: f.At + sec/2, Op: Create, Story: aside, Span: 24 * time.Hour}, {Op: Append, Story: aside, Bytes: 8},
			{At: 2*(f.At+f.For) + 5*sec, Op: Flush, Story: aside}, {Op: Compact, Story: aside},
		}
	}
	return []Step{
		{Op: Append, Story: aside, Bytes: 8}, {Op: Retain, Story: aside, Span: f.At + f.For}, {Op: Flush, Story: aside},
		{At: f.At + sec/2, Op: Retain, Story: aside, Span: 24 * time.Hour},
		{At: f.At + f.For + 10*sec, Op: Replay, Story: aside},
	}
}

// garbleCatalog has stories read and written while many of the catalog's entries have a flipped bit.
func (c *Case) garbleCatalog(w workload) (steps []Step) {
	f := faults.Fault{Kind: faults.CatalogDamaged, At: 2 * sec, For: w.span(), Count: w.Int64N(1 << 40)}
	c.alone(f)
	for _, at := range []time.Duration{0, f.At + sec} {
		for story := range Stories {
			steps = append(steps, Step{At: at, Op: Append, Story: story, Bytes: 8}, Step{Op: Replay, Story: story}, Step{Op: Release, Story: story})
		}
	}
	return steps
}

// forgetClass has the catalog forget a change of class.
func (c *Case) forgetClass(w workload) []Step {
	f := w.drawRollback(5*sec, 0)
	c.alone(f)
	return []Step{{At: f.At + sec/2, Op: SetClass, Story: aside, Class: "2"}, {Op: Append, Story: aside, Bytes: 8}}
}

// rollBackTogether puts the catalog back along with a WAL, long enough after an append for the archive to have heard of it.
func (c *Case) rollBackTogether(w workload) (steps []Step) {
	f := w.drawRollback(8*sec, withWALBits)
	c.alone(f)
	c.keepSoleCopies()
	for story := range Stories {
		steps = append(steps, Step{At: f.At + sec, Op: Append, Story: story, Bytes: 8})
	}
	return steps
}

// damageSoleCopy spoils a WAL that has events which nothing else has.
func (c *Case) damageSoleCopy(w workload) (steps []Step) {
	c.alone(faults.Fault{Kind: faults.WALCutShort, Host: fmt.Sprint("keeper", 1+w.IntN(3)), At: w.span() + 3*sec, Count: w.Int64N(1 << 40)})
	c.keepSoleCopies()
	c.Shape.Keeper.SegmentBytes = settings.KiB
	for story := range Stories {
		steps = append(steps, Step{Op: Append, Story: story, Bytes: 300})
	}
	return steps
}

// drainBehindCache replays right after each keeper but one has left, while NFS may still hide their last files.
func (c *Case) drainBehindCache(w workload) []Step {
	c.keepSoleCopies()
	c.hideNewFiles(w)
	steps := []Step{{Op: Append, Story: aside, Bytes: 8}, {Op: Replay, Story: aside}}
	for _, keeper := range w.Perm(3)[:2] {
		steps = append(steps, Step{At: sec, Op: Drain, Keeper: 1 + keeper}, Step{Op: Replay, Story: aside})
	}
	return steps
}

// departBehindCache has each keeper but one leave for good. It replays once a visor has merged their records, while NFS may still hide their last files.
func (c *Case) departBehindCache(w workload) []Step {
	c.keepSoleCopies()
	c.hideNewFiles(w)
	c.Knobs["seconds between a visor's rounds of tidying"], c.Knobs["drained keepers that a visor keeps"] = 0, 0
	steps := []Step{{Op: Append, Story: aside, Bytes: 8}, {Op: Replay, Story: aside}, {Op: oneOf(w.dice, Replay, Follow), Story: aside}}
	for _, keeper := range w.Perm(3)[:2] {
		steps = append(steps, Step{At: sec, Op: Drain, Keeper: 1 + keeper, Force: true})
	}
	return append(steps, Step{At: 20 * sec, Op: Replay, Story: aside})
}

// rollBackRunningStore brings back pieces that were deleted so long before that only the store's pulse can tell.
func (c *Case) rollBackRunningStore(w workload) []Step {
	f := faults.Fault{Kind: faults.StoreRollback, Host: fmt.Sprint("store", 1+w.IntN(c.Shape.Stores)), At: 4 * sec, For: w.span() + 20*sec}
	c.alone(f)
	var steps []Step
	for range 4 {
		steps = append(steps, Step{Op: Append, Story: aside, Bytes: 8}, Step{Op: Flush, Story: aside})
	}
	return append(steps, Step{At: f.At + sec, Op: Destroy, Story: aside, Force: true})
}

// failCommits has a store's disk report errors for calls that have taken effect, while many files are written.
func (c *Case) failCommits(w workload) (steps []Step) {
	c.alone(faults.Fault{Kind: faults.DiskAfterEffect, Host: fmt.Sprint("store", 1+w.IntN(c.Shape.Stores)), At: sec, For: w.span(), Rate: 0.1})
	for range 8 {
		steps = append(steps, Step{At: sec, Op: Append, Story: aside, Bytes: 8}, Step{Op: Flush, Story: aside})
	}
	return steps
}

// maintainInLeap begins a short maintenance while the clocks are years ahead, and replaces the planner when they are right again.
func (c *Case) maintainInLeap(w workload) []Step {
	leap := faults.Fault{Kind: faults.ClockLeap, At: sec + w.drawInstant(), For: 2 * sec, Count: 1 + w.Int64N(1000)}
	c.Faults = append(c.Faults, leap)
	for _, host := range numbered("visor", c.Shape.Visors) {
		c.Faults = append(c.Faults, faults.Fault{Kind: faults.Crash, Host: host, At: leap.At + leap.For + sec})
	}
	return []Step{{At: leap.At + sec/2, Op: Maintain, Store: 1 + w.IntN(c.Shape.Stores), Span: sec}}
}

// restartAfterTrim replays right after a keeper has freed an event, trimmed its WAL and started again, while NFS may still hide the file.
func (c *Case) restartAfterTrim(w workload) []Step {
	c.keepSoleCopies()
	c.hideNewFiles(w)
	k := &c.Shape.Keeper
	k.SegmentBytes, k.VisibilityDelay, k.TailCapacity = settings.KiB, 0, 1
	c.BadLuck = append(c.BadLuck, "keeper leaves a segment early", "keeper tidies its WAL early")
	steps := []Step{{Op: Append, Story: aside, Bytes: 8}, {Op: Replay, Story: aside}, {At: sec, Op: Flush, Story: aside, Force: true}}
	for i := range 8 {
		steps = append(steps, Step{At: 2*sec + time.Duration(i)*sec/2, Op: Append, Story: aside, Bytes: 300}, Step{Op: Flush, Story: aside, Force: true})
	}
	restart := w.span() + 12*sec
	for _, host := range numbered("keeper", c.Shape.Keepers) {
		c.Faults = append(c.Faults, faults.Fault{Kind: faults.Crash, Host: host, At: restart})
	}
	return append(steps, Step{Op: Release, Story: aside}, Step{At: restart + sec, Op: Replay, Story: aside})
}

// failThenSucceed has a burst refused and the next one taken, before their writer is asked how they went.
func (c *Case) failThenSucceed(w workload) []Step {
	good := Step{Op: Burst, Story: aside, Count: 3, Bytes: 8}
	refused := good
	refused.At, refused.Time = w.drawInstant(), new(farAhead)
	return []Step{good, refused, good, {Op: oneOf(w.dice, Sync, Release), Story: aside}}
}

// buryNeedle searches for the newest events that match, of which the only one is far back. Some searches are so costly that they end pages.
func (c *Case) buryNeedle(w workload) []Step {
	hay, pattern := Step{Op: Burst, Story: aside, Count: 40, Bytes: 8}, "^$"
	if w.oneIn(4) {
		hay.Bytes, pattern = 300, "^"+strings.Repeat("x{0,999}", 4)+"$"
	}
	steps := []Step{{Op: Append, Story: aside}}
	for range 5 {
		steps = append(steps, hay, Step{Op: Flush, Story: aside})
	}
	return append(steps, Step{Op: oneOf(w.dice, Playback, Playback, InPlace), Story: aside, Count: 1, Grep: pattern})
}

// crowdWithLargeEvents has readers compete for the room that large events need. Some of them stall.
func (c *Case) crowdWithLargeEvents(w workload) []Step {
	k := &c.Shape.Keeper
	k.WALCap, k.MemoryCap, c.Shape.Player.PageBytes = 0, 64*settings.KiB, 200
	large := Step{At: sec, Op: Burst, Story: aside, Count: 2, Bytes: budget.FreeBytes + 100}
	for range 3 {
		reader := Step{At: sec / 2, Op: oneOf(w.dice, Follow, Replay), Story: aside, Force: true, Slow: oneOf(w.dice, 0, sec, 8*sec)}
		if reader.Op == Replay {
			reader.At, reader.Grep = 4*sec, oneOf(w.dice, "", costlyPattern)
		}
		c.Clients = append(c.Clients, []Step{reader})
	}
	return []Step{{Op: Acquire, Story: aside}, large, large, {Op: Flush, Story: aside}, large}
}

// appendBelowFloor sends an old event to a story whose size has raised its floor. No keeper can work that floor out for itself.
func (c *Case) appendBelowFloor(w workload) []Step {
	c.Faults, c.Shape.Doomed = nil, ""
	steps := []Step{{Op: Acquire, Story: aside}, {Op: Retain, Story: aside, Bytes: 1}}
	for i := range 3 {
		steps = append(steps, Step{At: time.Duration(1+i) * sec, Op: Append, Story: aside, Bytes: 8}, Step{Op: Flush, Story: aside})
	}
	return append(steps, Step{Op: Compact, Story: aside}, Step{At: 8*sec + w.drawInstant(), Op: Append, Story: aside, Time: new(sec / 2)})
}

// raiseClass gives one chronicle a higher class than the default, and then has files written.
func (c *Case) raiseClass(workload) []Step {
	c.Faults, c.Shape.Doomed, c.Shape.Class, c.Sequel = nil, "", "2", ""
	c.dropOps(SetClass, Mark, Maintain, ForgetStore)
	c.BadLuck = slices.DeleteFunc(c.BadLuck, func(site string) bool { return slices.Contains(hindrances, site) })
	steps := []Step{{Op: Acquire, Story: aside}, {At: 2 * sec, Op: SetClass, Story: aside, Class: "3"}}
	return append(steps, Step{At: 3*sec + classDelay, Op: Append, Story: aside, Bytes: 8}, Step{Op: Flush, Story: aside})
}

// trimLongLog has the catalog trim a manifest log by many records at a time.
func (c *Case) trimLongLog(w workload) (steps []Step) {
	c.Shape.drawCurator(w.dice, sec)
	c.Shape.Grapher.CheckpointRecords = 2 + w.IntN(8)
	c.Knobs["radix of the keys of manifest records"] = w.IntN(2)
	for i := range 24 {
		steps = append(steps, Step{At: time.Duration(i) * sec / 3, Op: Append, Story: aside, Bytes: 8}, Step{Op: Flush, Story: aside})
	}
	return steps
}

// hideNewFiles takes away all faults, and has NFS show the players nothing new for a minute.
func (c *Case) hideNewFiles(w workload) {
	c.Faults, c.Shape.Doomed, c.Shape.Player.ScanInterval = nil, "", time.Minute
	c.Shape.NFS = &sim.NFSOptions{AcDirMax: time.Minute, AcRegMax: time.Minute, IgnoreRevalidate: true, V4: w.oneIn(2)}
	c.dropOps(Drain, Forget)
}

func (c *Case) dropOps(ops ...Op) {
	for i, steps := range c.Clients {
		c.Clients[i] = slices.DeleteFunc(steps, func(s Step) bool { return slices.Contains(ops, s.Op) })
	}
}

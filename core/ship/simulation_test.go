package ship

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/sim"
)

// TestSimulation runs TIDEMARK_SHIP_SEEDS histories. TIDEMARK_SHIP_SEED is the first, and by itself runs one with its trace.
func TestSimulation(t *testing.T) {
	t.Parallel()
	first, unset := strconv.ParseUint(os.Getenv("TIDEMARK_SHIP_SEED"), 10, 64)
	seeds, _ := strconv.ParseUint(os.Getenv("TIDEMARK_SHIP_SEEDS"), 10, 64)
	if unset == nil && seeds == 0 {
		if _, err := simulate(first, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	seen, failures := map[string]int{}, 0
	for seed := first; seed < first+cmp.Or(seeds, 150); seed++ {
		r, err := simulate(seed, nil)
		if err != nil {
			t.Errorf("seed %d, %+v: %v", seed, r.setting, err)
			if failures++; failures == 10 {
				return
			}
		}
		for what, n := range r.seen {
			seen[what] += n
		}
	}
	t.Log(seen)
	for _, what := range []string{"rotation", "crash", "power cut", "outage", "lost state", "clock step", "reported loss"} {
		if seen[what] == 0 {
			t.Errorf("no history had a %s", what)
		}
	}
}

// In these histories a copy's last event waited for more lines, while those of the next file were sent.
func TestAFreshCopyIsSentToItsEndBeforeTheNextFile(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{414, 1209, 3099} {
		if _, err := simulate(seed, nil); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		first, _ := simulate(seed, nil)
		if second, _ := simulate(seed, nil); first.world.Hash() != second.world.Hash() {
			t.Errorf("seed %d gave two histories", seed)
		}
	}
}

// A setting is what a seed chooses for the whole of its history.
type setting struct {
	// mode is rename, copytruncate or renamecopy, as logrotate has them.
	mode string
	// content is numbered, where each file begins with a line of its own; banner, where all begin alike; or same, where all lines are alike.
	content             string
	packs, delaysPack   bool
	timed, losesState   bool
	keeps, stepBytes    int
	outruns, stallsCopy bool
	// joins has each line wait to see whether the next continues it, which none does.
	joins bool
}

// A run is one history of a log, its shipper and its story.
type run struct {
	setting
	world *sim.World
	dice  *rand.Rand
	dir   *logDir
	story *story

	host    *sim.Host
	disk    *sim.Disk
	process *sim.Process
	shipper *Shipper

	// writing is the file that the writer has open, and generations what each file has held.
	writing     *node
	generations []*generation
	number      int
	midLine     bool
	rotating    bool
	calm        bool
	reports     []time.Duration
	seen        map[string]int
}

type generation struct {
	node *node
	// dropped is what was written between a copy and the truncation. Nobody can promise to store it.
	dropped []byte
}

const (
	logPath = "/logs/app.log"
	keepAll = 1000
)

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func simulate(seed uint64, trace io.Writer) (*run, error) {
	w := sim.New(seed, trace)
	defer w.Close()
	dice := w.Rand()
	r := &run{world: w, dice: dice, host: w.NewHost("node"), seen: map[string]int{}}
	r.setting = setting{
		mode: pick(dice, "rename", "rename", "copytruncate", "copytruncate", "renamecopy"), content: pick(dice, "numbered", "numbered", "banner", "same"),
		packs: dice.IntN(2) == 0, delaysPack: dice.IntN(2) == 0, timed: dice.IntN(3) == 0, losesState: dice.IntN(2) == 0,
		keeps: pick(dice, 1, 2, 4, keepAll), stepBytes: pick(dice, 32, 256, 1<<14), joins: seed%5 == 4,
	}
	// Where files are alike, nothing shows that one has been replaced by another.
	r.outruns = r.content == "numbered" && dice.IntN(2) == 0
	r.stallsCopy = r.content == "numbered" && !r.losesState && dice.IntN(2) == 0
	r.dir = &logDir{world: w, nodes: map[string]*node{}, tick: pick(dice, 1, 4*time.Millisecond), knowsBirth: dice.IntN(2) == 0}
	r.story = &story{world: w, offered: map[storedEvent]time.Duration{}, stored: map[storedEvent]bool{}}
	r.disk = r.host.NewDisk()
	w.OnLog = func(_ string, level slog.Level, _ string) {
		if level == slog.LevelError {
			r.reports = append(r.reports, w.Now())
		}
	}
	w.Tracef("%+v, tick %v, knows birth %v", r.setting, r.dir.tick, r.dir.knowsBirth)
	r.begin(r.dir.create("app.log"))
	r.writeLine()
	r.start()
	// What is rotated away before a shipper's very first step leaves no trace.
	if err := w.Run(time.Minute, func() bool { return len(r.story.stored) > 0 }); err != nil {
		return r, err
	}
	others := w.NewHost("others")
	others.Start("writer", r.write)
	others.Start("logrotate", r.rotateOften)
	others.Start("faults", r.injure)
	if err := w.RunFor(20 * time.Second); err != nil {
		return r, err
	}
	r.calm = true
	r.disk.SetFaults(sim.DiskFaults{})
	w.After(20*time.Second, func() {
		// A rotated file's half line waits for a line in the next file.
		for r.writeLine(); r.midLine; {
			r.writeLine()
		}
	})
	if err := w.RunFor(45 * time.Second); err != nil {
		return r, err
	}
	return r, cmp.Or(r.check(), r.checkStatus())
}

// checkStatus requires a shipper that has sent everything to say so.
func (r *run) checkStatus() error {
	if r.shipper == nil {
		return nil
	}
	if s := r.shipper.Status(); s.Logs != 1 || s.Failing > 0 || s.Behind > 0 || s.Losses > uint64(len(r.reports)) {
		return fmt.Errorf("all is sent, with %d losses reported, and the status is %+v", len(r.reports), s)
	}
	return nil
}

func (r *run) sleep(p *sim.Process, most time.Duration) {
	p.Sleep(time.Duration(r.dice.Int64N(int64(most))))
}

func (r *run) count(what string) {
	r.seen[what]++
	r.world.Tracef("%s", what)
}

func (r *run) start() {
	r.shipper = nil
	r.process = r.host.Start("shipper", func(p *sim.Process) {
		o := Options{
			Files: view{r.dir, p}, Store: storyClient{r.story, p}, State: p.Mount(r.disk), Host: "node", Chronicle: "site",
			Patterns: []string{logPath}, Story: func(string) string { return "app" }, StepBytes: r.stepBytes,
		}
		if r.timed {
			o.Format.Times = func(_, _ int64) func([]byte) (int64, error) { return timeOfLine }
		}
		if r.joins {
			o.Format.Begins = func([]byte) bool { return true }
		}
		o.Format.Wrapping = func(head []byte) string {
			if bytes.IndexByte(head, 0) >= 0 {
				return "binary"
			}
			return ""
		}
		s, err := New(p, o)
		for ; err != nil; s, err = New(p, o) {
			p.Sleep(time.Second)
		}
		r.shipper = s
		r.world.Fail(fmt.Errorf("the shipper has ended: %w", s.Run()))
	})
	r.process.OnExit(func() {
		if r.losesState && r.dice.IntN(3) == 0 {
			r.count("lost state")
			r.disk.Wipe()
		}
		r.world.After(transit+time.Duration(r.dice.Int64N(int64(pick(r.dice, time.Second/10, 6*time.Second)))), r.start)
	})
}

// timeOfLine reads the seconds after an @. Many lines share a time, and some have none.
func timeOfLine(line []byte) (int64, error) {
	_, text, _ := bytes.Cut(line, []byte("@"))
	seconds, err := strconv.Atoi(string(text))
	return sim.Epoch + int64(seconds)*int64(time.Second), err
}

// notify tells the shipper of a change, unless the notice is lost.
func (r *run) notify(tell func(*Shipper)) {
	if s := r.shipper; s != nil && r.dice.IntN(10) > 0 {
		r.process.Go("notice", func() { tell(s) })
	}
}

// begin has the writer go on in an empty file.
func (r *run) begin(n *node) {
	r.writing, r.generations = n, append(r.generations, &generation{node: n})
}

func (r *run) add(text string) {
	r.dir.set(r.writing, append(r.writing.data, text...))
	r.world.Tracef("writes %q", text)
	r.notify(func(s *Shipper) { s.Written(logPath) })
}

// writeLine adds a line, or one half of a numbered line.
func (r *run) writeLine() {
	empty := len(r.writing.data) == 0
	switch {
	case r.content == "same":
		r.add("same @0\n")
	case r.midLine:
		r.midLine = false
		r.add(fmt.Sprintf("ends %d @%d\n", r.number, r.world.Now()/(4*time.Second)))
	case empty && r.content == "banner" && len(r.generations) > 1:
		r.add(fmt.Sprintf("app 1.0\nby us\nfor you\nas is\nstarts %d\n", len(r.generations)))
	case !empty && r.dice.IntN(2) == 0:
		r.add(pick(r.dice, "again\n", "again\n", "again\r\n", "\n"))
	default:
		r.number++
		r.add(fmt.Sprintf("line %d ", r.number))
		r.midLine = true
		if r.dice.IntN(4) > 0 || len(r.story.stored) == 0 {
			r.writeLine()
		}
	}
}

func (r *run) write(p *sim.Process) {
	for pause := pick(r.dice, 100*time.Millisecond, time.Second); !r.calm || r.midLine; r.sleep(p, pause) {
		r.writeLine()
	}
}

func (r *run) injure(p *sim.Process) {
	for r.sleep(p, 3*time.Second); !r.calm; r.sleep(p, 3*time.Second) {
		switch fault := pick(r.dice, "crash", "crash", "power cut", "outage", "disk fault", "clock step"); {
		case fault == "outage":
			r.count(fault)
			r.story.downUntil = r.world.Now() + time.Duration(r.dice.Int64N(int64(8*time.Second)))
		case fault == "disk fault":
			r.disk.SetFaults(pick(r.dice, sim.DiskFaults{}, sim.DiskFaults{EIO: 0.05, ENOSPC: 0.05, LostSync: 0.05, AfterEffect: 0.05}))
		case fault == "clock step":
			r.count(fault)
			r.host.StepClock(-time.Duration(r.dice.Int64N(int64(5 * time.Second))))
		case !r.process.Alive():
		case fault == "crash":
			r.count(fault)
			r.process.CrashAfter(1 + r.dice.IntN(100))
		case !r.rotating && !r.midLine:
			r.count(fault)
			r.host.PowerCut()
			if live := r.writing; live.synced == 0 || live.data[live.synced-1] == '\n' {
				r.dir.set(live, live.data[:live.synced])
			}
		}
	}
}

func (r *run) rotateOften(p *sim.Process) {
	pause := pick(r.dice, 2*time.Second, 8*time.Second)
	for r.sleep(p, pause); !r.calm; r.sleep(p, pause) {
		r.count("rotation")
		r.rotating = true
		r.rotate(p)
		r.rotating = false
	}
}

// rotate takes logrotate's steps, with a pause after each.
func (r *run) rotate(p *sim.Process) {
	name := func(i int) string { return "app.log." + strconv.Itoa(i) }
	step := func() {
		r.notify((*Shipper).Moved)
		r.sleep(p, pick(r.dice, 100*time.Microsecond, 5*time.Millisecond, 100*time.Millisecond))
	}
	if r.packs && r.delaysPack {
		r.pack(name(1), step)
	}
	for i := len(r.generations); i > 0; i-- {
		if r.dir.nodes[name(i)] != nil || r.dir.nodes[name(i)+".gz"] != nil {
			r.dir.rename(name(i), name(i+1))
			r.dir.rename(name(i)+".gz", name(i+1)+".gz")
			step()
		}
	}
	switch r.mode {
	case "rename":
		r.reopen(name(1), step)
	case "renamecopy":
		r.reopen("app.log.tmp", step)
		r.copy(r.dir.nodes["app.log.tmp"], name(1), step)
		delete(r.dir.nodes, "app.log.tmp")
	case "copytruncate":
		live, last := r.writing, r.generations[len(r.generations)-1]
		last.node = r.copy(live, name(1), step)
		if r.stallsCopy && newFingerprint(0, last.node.data, nil).Varied {
			r.sleep(p, 3*settleTime)
		}
		last.dropped = slices.Clone(live.data[len(last.node.data):])
		r.dir.set(live, nil)
		r.world.Tracef("truncates")
		r.begin(live)
	}
	step()
	if r.packs && !r.delaysPack {
		r.pack(name(1), step)
	}
	for i := len(r.generations) - 1; i > r.keeps && (r.outruns || r.isStored(len(r.generations)-i)); i-- {
		if r.dir.nodes[name(i)] == nil && r.dir.nodes[name(i)+".gz"] == nil {
			continue
		}
		delete(r.dir.nodes, name(i))
		delete(r.dir.nodes, name(i)+".gz")
		r.world.Tracef("deletes %s", name(i))
		step()
	}
}

// reopen renames the live file. The writer goes on in it until it is told of the new one.
func (r *run) reopen(to string, step func()) {
	r.dir.rename("app.log", to)
	step()
	live := r.dir.create("app.log")
	step()
	if r.midLine {
		r.writeLine()
	}
	r.differInLength()
	r.world.Tracef("reopens")
	r.begin(live)
}

func (r *run) copy(from *node, name string, step func()) *node {
	to := r.dir.create(name)
	step()
	r.dir.set(to, slices.Clone(from.data[:len(from.data)/2]))
	step()
	if from == r.writing {
		r.differInLength()
	}
	r.dir.set(to, slices.Clone(from.data))
	return to
}

// differInLength ends a file at a length that no other had. Once the state
// or older files are gone, only that tells files of the same lines apart.
func (r *run) differInLength() {
	sameLength := func(g *generation) bool { return len(g.node.data) == len(r.writing.data) }
	for r.content == "same" && (r.losesState || r.keeps < keepAll) && slices.ContainsFunc(r.generations[:len(r.generations)-1], sameLength) {
		r.writeLine()
	}
}

func (r *run) pack(name string, step func()) {
	plain := r.dir.nodes[name]
	if plain == nil {
		return
	}
	packed := r.dir.create(name + ".gz")
	packed.cutShort = true
	step()
	packed.data, packed.cutShort, packed.Size, packed.Modified = plain.data, false, 20+plain.Size/4, plain.Modified
	step()
	delete(r.dir.nodes, name)
}

func linesOf(data []byte) []string {
	return strings.FieldsFunc(string(data), func(c rune) bool { return c == '\n' || c == '\r' })
}

// isStored reports whether the story has the first n generations, and a line beyond them.
func (r *run) isStored(n int) bool {
	lines := 0
	for _, g := range r.generations[:n] {
		lines += len(linesOf(append(slices.Clip(g.node.data), g.dropped...)))
	}
	return len(r.story.stored) > lines
}

// check requires the story to have each file's lines once and in order. Only a file
// that rotation may have outrun can lack its end, and the shipper must have said so in time.
func (r *run) check() error {
	events, at := r.story.replay(), 0
	take := func(line string) bool {
		found := at < len(events) && events[at].data == line
		if found {
			at++
		}
		return found
	}
	for i, g := range r.generations {
		promised := linesOf(g.node.data)
		all := linesOf(append(slices.Clip(g.node.data), g.dropped...))
		n := 0
		for ; n < len(all); n++ {
			// A line that a copy ends in the middle of may be stored from the copy, from the original, or from both.
			found := n < len(promised) && take(promised[n])
			if !found || all[n] != promised[n] {
				found = take(all[n]) || found
			}
			if !found {
				break
			}
		}
		if n >= len(promised) {
			continue
		}
		if deleted := i < len(r.generations)-1-r.keeps; !r.outruns || !deleted {
			return fmt.Errorf("file %d lacks its line %d, %q; the story goes on with %v", i, n, promised[n], events[at:min(at+3, len(events))])
		}
		from, until := r.story.offered[events[at-1]], r.world.Now()
		if at < len(events) {
			until = r.story.offered[events[at]]
		}
		if !slices.ContainsFunc(r.reports, func(t time.Duration) bool { return from <= t && t <= until }) {
			return fmt.Errorf("file %d was lost from line %d, %q, without a word between %v and %v", i, n, promised[n], from, until)
		}
		r.seen["reported loss"]++
	}
	switch {
	case at < len(events):
		return fmt.Errorf("the story has %d events too many, from %v", len(events)-at, events[at])
	case len(r.reports) > 0 && !r.outruns && !r.stallsCopy:
		return fmt.Errorf("a loss was reported at %v, and none was possible", r.reports[0])
	}
	return nil
}

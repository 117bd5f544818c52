package scenarios

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// A stage is a cluster that a script moves on step by step. The script says what
// happens and in which order; the seed still picks the settings that it leaves
// open, and every delay. When it ends, all the checks of a random run follow.
type stage struct {
	*cluster
	dice
}

// The clients and stories that scripts use. Clients who acquire one after
// another get different keepers.
const (
	alice, bob, carol, reader = 0, 1, 2, 3
	fans, other               = 0, 1
)

const checkScript Check = "script"

// play runs a script under many seeds. It returns the total only if those were
// the usual ones, for claims about all the runs together.
func play(t *testing.T, setUp func(*Shape, dice), script func(s *stage)) (Tally, bool) {
	t.Helper()
	return playSeeds(t, Seeds{1, 30}, setUp, script)
}

func playSeeds(t *testing.T, seeds Seeds, setUp func(*Shape, dice), script func(s *stage)) (Tally, bool) {
	t.Helper()
	return sweepSeeds(t, seeds, func(seed uint64, trace io.Writer) Result {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		c := Case{Version: caseVersion, Seed: seed, Shape: calm(drawShape(d)), Clients: make([][]Step, 4)}
		if setUp != nil {
			setUp(&c.Shape, d)
		}
		s := &stage{newCluster(c, trace), d}
		defer s.world.Close()
		s.injector.Apply(nil)
		return s.result(s.perform(script))
	})
}

// calm takes away what could make a step fail before the script has a say.
func calm(s Shape) Shape {
	s.NFS, s.RetryFor = nil, time.Minute
	s.Keeper.WALCap, s.Keeper.MemoryCap, s.Keeper.BarrierTime = 0, 256*settings.MiB, 200*ms
	s.Player.KeeperTimeout, s.Player.MemoryCap = 5*sec, 256*settings.MiB
	return s
}

// curtain carries the error that ends a script early.
type curtain struct{ error }

func (s *stage) perform(script func(*stage)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case curtain:
			err = r.error
		default:
			panic(r)
		}
	}()
	s.sleep(sec) // for all to join
	script(s)
	for c := range s.clients {
		s.give(c, Step{Op: ReleaseAll})
	}
	return s.run()
}

func (s *stage) check(err error) {
	if err != nil {
		panic(curtain{err})
	}
}

func (s *stage) expect(ok bool, format string, args ...any) {
	if !ok {
		s.check(violation(checkScript, format, args...))
	}
}

func (s *stage) sleep(d time.Duration) { s.check(s.world.RunFor(d)) }

// readNoFileAhead has a replay come to each file only when its events are due.
func (s *stage) readNoFileAhead() { s.world.SetKnobs(map[string]int{"workers of a scan": 0}) }

// compressNothing has files grow with their payloads.
func (s *stage) compressNothing() { s.try(bob, Step{Op: SetLayout, Layout: wire.Layout_CHRONOLOG}) }

// until stops the world right after the step that makes done true.
func (s *stage) until(what string, done func() bool) {
	err := s.world.Run(s.world.Now()+restTime, done)
	s.expect(!errors.Is(err, sim.ErrLimit), "waited in vain until %s", what)
	s.check(err)
}

func (s *stage) count(probe string) int { return s.world.Stats().Probes[probe] }

func (s *stage) expectProbe(probe string) { s.expect(s.count(probe) > 0, "never reached: %s", probe) }

func (s *stage) untilProbe(probe string) {
	reached := false
	s.world.OnProbe = func(_ *sim.Process, name string) { reached = reached || name == probe }
	s.until(probe, func() bool { return reached })
}

// untilRead waits for a host, or any of a role, to read a frame that matches,
// and returns that host.
func (s *stage) untilRead(host, what string, match func(*rpc.Envelope) bool) (reader string) {
	watcher := s.world.OnRecv
	defer func() { s.world.OnRecv = watcher }()
	s.world.OnRecv = func(from, to *sim.Process, f env.Frame) {
		if watcher(from, to, f); strings.HasPrefix(to.Name(), host) && match(envelopeOf(f)) {
			reader = to.Name()
		}
	}
	s.until(host+" reads "+what, func() bool { return reader != "" })
	return reader
}

func request[Q, R any](m rpc.Method[Q, R]) func(*rpc.Envelope) bool {
	return func(e *rpc.Envelope) bool { _, ok := m.RequestIn(e); return ok }
}

func reply[Q, R any](m rpc.Method[Q, R]) func(*rpc.Envelope) bool {
	return func(e *rpc.Envelope) bool { _, ok := m.ReplyIn(e); return ok }
}

// untilDisk waits for a call to a host's disk, on a name with the suffix, to take effect.
func (s *stage) untilDisk(host string, op sim.Op, suffix string) {
	disk, made := s.machine(host).disk, false
	defer disk.FailIf(nil)
	disk.FailIf(func(called sim.Op, name string) (error, bool) {
		made = made || called == op && strings.HasSuffix(name, suffix)
		return nil, false
	})
	s.until(host+" sees "+string(op)+" of *"+suffix, func() bool { return made })
}

// fault begins a fault now.
func (s *stage) fault(f faults.Fault) {
	begun := s.injector.Injected[f.Kind]
	s.injector.Apply(faults.Schedule{f})
	s.until("the fault begins", func() bool { return s.injector.Injected[f.Kind] > begun })
	f.At = s.world.Now()
	s.Faults = append(s.Faults, f)
}

// hit is fault for one that needs only a host and a length. A process is hit
// before it takes another step.
func (s *stage) hit(kind faults.Kind, host string, length time.Duration) {
	if p := s.machine(host).process; p != nil && slices.Contains([]faults.Kind{faults.Crash, faults.PowerCut, faults.Replace}, kind) {
		p.Pause(time.Nanosecond)
	}
	s.fault(faults.Fault{Kind: kind, Host: host, For: length})
	if kind == faults.PowerCut {
		s.sleep(restartDelay) // a call that is sent to a dark host waits out its timeout
	}
}

// give hands a client more steps, and does not wait.
func (s *stage) give(client int, steps ...Step) {
	c := s.clients[client]
	if c.steps = append(c.steps, steps...); !c.busy && c.process.Alive() {
		c.busy = true
		c.process.Go("steps", c.takeSteps)
	}
}

// await waits for a client to finish its steps, and returns its last operation.
func (s *stage) await(client int) *Operation {
	s.until("the client is done", s.clients[client].done)
	for _, o := range slices.Backward(s.history.Operations) {
		if o.Client == client {
			return o
		}
	}
	return nil
}

// try has a client take one step, and returns how it went.
func (s *stage) try(client int, step Step) *Operation {
	s.give(client, step)
	return s.await(client)
}

// do has a client take steps that must succeed, and returns the last.
func (s *stage) do(client int, steps ...Step) (last *Operation) {
	for _, step := range steps {
		last = s.try(client, step)
		s.expect(last.Err == nil, "this failed: %v", last)
	}
	return last
}

var (
	appendOne = Step{Op: Append, Bytes: 20}
	flush     = Step{Op: Flush}
	replay    = Step{Op: Replay}
	release   = Step{Op: Release}
	destroy   = Step{Op: Destroy, Force: true}
)

func (step Step) on(story int) Step {
	step.Story = story
	return step
}

func (step Step) dated(t time.Duration) Step {
	step.Time = &t
	return step
}

// writeOnAllKeepers has three clients append an event each.
func (s *stage) writeOnAllKeepers() {
	for _, c := range []int{alice, bob, carol} {
		s.do(c, appendOne)
	}
}

// expectComplete replays a story. The checks that follow judge its events; this
// makes sure that it has not evaded them by calling itself partial.
func (s *stage) expectComplete(story, events int) *Operation {
	o := s.try(reader, replay.on(story))
	s.expect(o.finished(wire.State_COMPLETE) && len(o.Events) == events, "want %d events, complete: %v", events, o)
	return o
}

func (s *stage) expectPartial(story int) *Operation {
	o := s.do(reader, replay.on(story))
	s.expect(o.State == wire.State_PARTIAL, "want partial: %v", o)
	return o
}

// keepersOf returns the hosts that acknowledged an append.
func (s *stage) keepersOf(o *Operation) []string {
	hosts := slices.DeleteFunc(numbered("keeper", s.Shape.Keepers), func(host string) bool {
		acked := s.watcher.keepers[s.machine(host).host].acked
		return !slices.ContainsFunc(acked, func(batch event.Batch) bool { return bytes.Contains(batch, o.Event) })
	})
	s.expect(len(hosts) > 0, "no keeper has acknowledged %v", o)
	return hosts
}

func (s *stage) keeperOf(o *Operation) string { return s.keepersOf(o)[0] }

// as makes a call with a client's session that is no part of the history.
func (s *stage) as(client int, call func(*session.Session) error) (err error) {
	c, returned := s.clients[client], false
	c.process.Go("call", func() { err, returned = call(c.session), true })
	s.until("the call has returned", func() bool { return returned })
	return err
}

type memberStatus = session.MemberStatus

func (s *stage) status() (members []memberStatus) {
	s.check(s.as(reader, func(c *session.Session) (err error) {
		members, err = c.Status()
		return err
	}))
	return members
}

// held asks a member how many bytes it holds.
func (s *stage) held(host string) uint64 {
	members := s.status()
	i := slices.IndexFunc(members, func(m memberStatus) bool { return strings.HasPrefix(string(m.Addr), host+"/") })
	s.expect(i >= 0 && members[i].Err == nil, "%s has no status: %v", host, members)
	return members[i].Status.HeldBytes
}

// files returns the paths on a host's disk that have the suffix.
func (s *stage) files(host, suffix string) []string {
	return slices.DeleteFunc(filesUnder(s.machine(host).disk.FS(), "."), func(path string) bool { return !strings.HasSuffix(path, suffix) })
}

// contents returns every file on a host's disk.
func (s *stage) contents(host string) map[string]string {
	contents := map[string]string{}
	for _, path := range s.files(host, "") {
		contents[path] = string(contentOf(s.machine(host).disk.FS(), path))
	}
	return contents
}

func envelopeOf(f env.Frame) *rpc.Envelope { return new(watcher).open(f) }

package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// client takes its steps through a real session, and writes them into the
// history. After a crash it goes on with the next step.
type client struct {
	*cluster
	number int
	steps  []Step // those that are left
	busy   bool

	process       *sim.Process
	session       *session.Session
	writers       map[int]*handle
	followers     []*Operation         // of the running process
	trails        []*trail             // likewise
	consuming     map[string]*consumer // by chronicle
	payloads      int
	labelsInDoubt bool
}

func (c *client) main(p *sim.Process) error {
	c.process, c.session, c.writers = p, c.newSession(p), map[int]*handle{}
	p.OnExit(func() {
		c.busy, c.followers, c.trails = false, nil, nil
		c.letGo(slices.Collect(maps.Values(c.writers)))
	})
	c.takeSteps()
	return nil
}

func (c *client) takeSteps() {
	for c.busy = true; len(c.steps) > 0; {
		step := c.steps[0]
		if wait := step.At - c.world.Now(); wait > 0 {
			c.process.Sleep(wait)
		}
		if len(c.steps) == 0 { // a siege has begun
			break
		}
		c.steps = c.steps[1:]
		c.take(step)
	}
	c.busy = false
}

func (c *client) done() bool { return len(c.steps) == 0 && !c.busy }

func (c *client) take(step Step) {
	name := Stories[step.Story]
	scope := &wire.Scope{Chronicle: name.Chronicle, Story: &name.Story}
	switch step.Op {
	case Append, Burst, Load:
		if w := c.acquire(step.Story); w != nil {
			c.append(step, w)
		}
	case Whole:
		c.appendWhole(step)
	case ReleaseAll:
		writers := slices.Collect(maps.Values(c.writers))
		clear(c.writers)
		c.letGo(writers)
		c.world.Fail(checkReport("ReleaseAll", c.session.ReleaseAll(), writers...))
	case Sync:
		if w := c.writers[step.Story]; w != nil {
			c.world.Fail(cmp.Or(checkReport("Sync", w.Sync(), w), w.checkProgress()))
		}
	case Release:
		c.release(step.Story)
	case Replay, Playback:
		c.replay(step, []StoryName{name})
	case ReplayAll:
		c.replay(step, storiesOf(name.Chronicle))
	case Count:
		c.count(step, step.counted())
	case Follow:
		c.follow(step, []StoryName{name})
	case FollowAll:
		c.follow(step, storiesOf(name.Chronicle))
	case Consume:
		c.consume(step)
	case Ask, AskCount:
		c.ask(step)
	case InPlace:
		c.world.Fail(c.readInPlace(step))
	case Flush:
		c.flush(step, scope)
	case Create:
		c.call(step, []StoryName{name}, func() error { return c.create(step, scope) })
	case Destroy:
		c.call(step, []StoryName{name}, func() error { return c.session.Destroy(scope, step.Force) })
	case DestroyChronicle:
		scope.Story = nil
		c.call(step, storiesOf(name.Chronicle), func() error { return c.session.Destroy(scope, step.Force) })
	case Inspect:
		c.world.Fail(c.inspect(name))
	case FollowInPlace:
		c.followInPlace(step)
	case Verify:
		c.world.Fail(c.verifyInPlace())
	case Blunder:
		c.world.Fail(c.blunder(step))
	case Acquire:
		c.acquire(step.Story)
	case Trespass:
		c.world.Fail(c.trespass(step))
	case Insist:
		c.insist(step)
	default:
		c.operate(step, scope)
	}
}

// operate takes an operator's step.
func (c *client) operate(step Step, scope *wire.Scope) {
	switch step.Op {
	case Retain:
		c.retain(step, scope)
	case Label:
		c.label(step)
	case Annotate:
		c.annotate(step, scope.Chronicle)
	case Limit:
		c.limit(step, scope.Chronicle)
	case Compact:
		c.compact(step, scope)
	case SetLayout:
		c.setLayout(step)
	case SetClass:
		c.setClass(step)
	case Mark, Maintain, ForgetStore:
		c.tend(step)
	case SetCopies:
		c.setCopies(step)
	case Reload:
		c.reload()
	case Drain:
		c.drain(step)
	case Forget:
		c.forget(step)
	default:
		panic(fmt.Sprint("no client takes the step ", step.Op))
	}
}

func storiesOf(chronicle string) (names []StoryName) {
	for _, name := range Stories {
		if name.Chronicle == chronicle {
			names = append(names, name)
		}
	}
	return names
}

func (c *client) call(step Step, names []StoryName, do func() error) {
	var operations []*Operation
	for _, name := range names {
		operations = append(operations, c.history.begin(Operation{Client: c.number, Op: step.Op, Story: name, Force: step.Force}))
	}
	err := do()
	for _, o := range operations {
		c.history.end(o, err)
	}
}

func (c *client) acquire(story int) *handle {
	if c.writers[story] == nil {
		name := Stories[story]
		o := c.history.begin(Operation{Client: c.number, Op: Acquire, Story: name})
		h := &hold{o, never, never}
		c.holds = append(c.holds, h)
		w, err := c.session.Acquire(name.Chronicle, name.Story)
		if err == nil {
			c.writers[story], o.Incarnation = &handle{Writer: w, hold: h}, w.Incarnation()
		}
		c.history.end(o, err)
	}
	return c.writers[story]
}

func (c *client) letGo(writers []*handle) {
	now := c.history.tick()
	for _, w := range writers {
		w.hold.letGo = now
	}
}

func (c *client) release(story int) {
	if w := c.writers[story]; w != nil {
		delete(c.writers, story)
		c.letGo([]*handle{w})
		c.world.Fail(cmp.Or(checkReport("Release", w.Release(), w), w.checkProgress()))
		w.hold.released = c.history.tick()
	}
}

func (step Step) query(names []StoryName) query.Query {
	var stories []string
	for _, name := range names {
		stories = append(stories, name.Story)
	}
	var since, until time.Time
	var newest *uint64
	if step.Time != nil {
		since = time.Unix(0, sim.Epoch).Add(*step.Time)
	}
	if step.Span > 0 {
		until = since.Add(step.Span)
	}
	if step.Count > 0 {
		newest = new(uint64(step.Count))
	}
	q := query.New(names[0].Chronicle, stories, since, until, newest, step.Grep)
	q.Conditions = step.conditions()
	return q
}

// operation returns the step as a read of one story.
func (step Step) operation(client int, op Op, name StoryName) Operation {
	o := Operation{Client: client, Op: op, Story: name, Span: step.query([]StoryName{name}).Span, Newest: step.Count}
	o.Grep = step.search()
	return o
}

func (c *client) beginRead(step Step, op Op, names []StoryName) (operations []*Operation) {
	for _, name := range names {
		o := step.operation(c.number, op, name)
		o.Among = len(names) > 1
		operations = append(operations, c.history.begin(o))
	}
	return operations
}

func (c *client) replay(step Step, names []StoryName) []*Operation {
	op := Replay
	if step.Op == Playback {
		op = Playback
	}
	operations, r := c.beginRead(step, op, names), c.session.Replay(step.query(names))
	err := c.read(r, c.frugally(step, r, r.Next), operations, step.Slow)
	r.Close()
	for _, o := range operations {
		c.history.end(o, err)
	}
	return operations
}

// frugally has a reader with Force reserve room, and makes sure that it is given no page beyond that.
func (c *client) frugally(step Step, r *session.Replay, next func() (event.Block, error)) func() (event.Block, error) {
	if !step.Force {
		return next
	}
	reserved := 0
	r.ReserveWith(func(bytes int) error {
		reserved = bytes
		return nil
	})
	return func() (event.Block, error) {
		block, err := next()
		if len(block.Records) > max(reserved, budget.FreeBytes) {
			c.world.Fail(violation(CheckBounded, "a reader has reserved %d bytes, and gets a page of %d", reserved, len(block.Records)))
		}
		return block, err
	}
}

// read puts what a replay yields into the operation of each story.
func (c *client) read(r *session.Replay, next func() (event.Block, error), operations []*Operation, slow time.Duration) error {
	var previous event.Record
	for pages := 0; ; pages++ {
		block, err := next()
		for i, incarnation := range r.Incarnations() {
			operations[i].Incarnation = incarnation
		}
		for i, floor := range r.Floors() {
			operations[i].Floor = floor
		}
		for _, o := range operations {
			o.State, o.Reasons = r.Outcome.State, r.Outcome.Reasons
		}
		if err != nil || len(block.Records) == 0 {
			return err
		}
		for now := c.history.tick(); len(block.Records) > 0; {
			record, story := block.Pop()
			o := operations[story]
			if previous != nil && event.Compare(previous, record) > 0 {
				c.world.Fail(violation(CheckOrder, "%s follows %s in %v", describe(record), describe(previous), o))
			}
			o.Events, o.SeenAt, previous = append(o.Events, record), append(o.SeenAt, now), record
			o.SeenWhen = append(o.SeenWhen, c.world.Now())
		}
		if slow > 0 && pages < 4 {
			c.process.Sleep(slow)
		}
	}
}

func (c *client) flush(step Step, scope *wire.Scope) {
	names := []StoryName{Stories[step.Story]}
	if step.Force {
		scope, names = nil, Stories
	}
	o := c.history.begin(Operation{Client: c.number, Op: Flush, Story: Stories[step.Story]})
	_, err := c.session.Flush(scope)
	c.history.end(o, err)
	if o.Err == nil && !c.archiveDamaged && !c.history.dark(o.Call, o.Return) {
		c.world.Fail(c.checkArchived(CheckFlush, names, o.Call))
	}
}

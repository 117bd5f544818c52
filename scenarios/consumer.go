package scenarios

import (
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// consumer stores its cursor with its events, so both outlast its client's crashes.
type consumer struct {
	step      Step // that began it, and has its query
	names     []StoryName
	cursor    string
	following bool

	answers []*answer
	given   map[eventKey]*answer // the first to have each
	// Its first answer has taken its cut between these ticks.
	began, begun int64
	oldest       event.Record // of that answer
	beganInDoubt bool         // It was not complete.
}

// answer is the batches of one call, or of a follower up to a loss.
type answer struct {
	operations []*Operation // one for each story
	call, end  int64
	// whole is true if it claims all that was acknowledged before its call.
	whole  bool
	losses []string
}

func (c *client) newConsumer(step Step, names []StoryName) *consumer {
	u := &consumer{step: step, names: names, given: map[eventKey]*answer{}, began: c.history.tick(), begun: never}
	c.consumers = append(c.consumers, u)
	return u
}

// consume has the client's consumer of the chronicle catch up. With a Count it dies as that batch comes. A new one begins with the newest Bytes events.
func (c *client) consume(step Step) {
	chronicle := Stories[step.Story].Chronicle
	if c.consuming[chronicle] == nil {
		if c.consuming == nil {
			c.consuming = map[string]*consumer{}
		}
		first := step
		first.Count = step.Bytes
		c.consuming[chronicle] = c.newConsumer(first, storiesOf(chronicle))
	}
	_ = c.catchUp(c.consuming[chronicle], step.Count) // The history has the error.
}

func (c *client) follow(step Step, names []StoryName) {
	u := c.newConsumer(step, names)
	a := c.beginAnswer(u)
	c.followers = append(c.followers, a.operations...)
	u.following = true
	c.process.OnExit(func() { u.following = false })
	c.process.Go("follower", func() {
		defer func() { u.following = false }()
		for errors.Is(c.readChanges(u, a, true, 0), errs.Partial) {
			a = c.beginAnswer(u)
			c.followers = append(c.followers, a.operations...)
		}
	})
}

func (c *client) catchUp(u *consumer, diesAt int) error {
	return c.readChanges(u, c.beginAnswer(u), false, diesAt)
}

func (c *client) beginAnswer(u *consumer) *answer {
	a := &answer{operations: c.beginRead(u.step, Follow, u.names), end: never}
	for _, o := range a.operations {
		o.Cursored = true
	}
	a.call, u.answers = a.operations[0].Call, append(u.answers, a)
	return a
}

func (c *client) readChanges(u *consumer, a *answer, follow bool, diesAt int) error {
	cursor, err := arrival.ParseCursor(u.cursor)
	if err != nil {
		return c.fail(violation(CheckCursor, "a cursor cannot be read back: %v", err))
	}
	q := u.step.query(u.names)
	if len(u.names) > 1 {
		q.Stories, q.Patterns = nil, []string{"*"}
	}
	reader, reserved := c.session.Changes(q, cursor, follow), -1
	defer reader.Close()
	reader.WithLabels = c.number%2 == 1
	if u.step.Force {
		reserved = 0
		reader.ReserveWith(func(bytes int) error { reserved = bytes; return nil })
	}
	for batches := 1; ; batches++ {
		batch, err := reader.Next()
		if follow && !u.following {
			return c.endAnswer(a, nil)
		}
		if err != nil || batches == diesAt {
			return c.endAnswer(a, err)
		}
		if size := len(batch.Block.Records); reserved >= 0 && size > max(reserved, budget.FreeBytes) {
			return c.fail(violation(CheckBounded, "a reader has reserved %d bytes, and gets a batch of %d", reserved, size))
		}
		if err := c.store(u, a, batch); err != nil {
			return c.fail(err)
		}
		if u.step.Slow > 0 && batches < 5 {
			c.process.Sleep(u.step.Slow)
		}
	}
}

func (c *client) fail(err error) error {
	c.world.Fail(err)
	return err
}

func (c *client) endAnswer(a *answer, err error) error {
	a.whole = err == session.ErrEnd //nolint:errorlint // Other errors have its code.
	told := err
	if a.whole || len(a.losses) > 0 && errors.Is(err, errs.Partial) {
		told = nil // Losses have a check of their own.
	}
	for _, o := range a.operations {
		c.history.end(o, told)
	}
	a.end = c.history.tick()
	if a.whole {
		return nil
	}
	return err
}

// store checks what can be told of a batch by itself.
func (c *client) store(u *consumer, a *answer, batch session.Batch) error {
	now := c.history.tick()
	for len(batch.Block.Records) > 0 {
		r, story := batch.Block.Pop()
		i := slices.IndexFunc(u.names, func(n StoryName) bool { return n.Story == batch.Stories[story] })
		if i < 0 {
			return violation(CheckInvented, "%s of story %q is in %v", describe(r), batch.Stories[story], a.operations[0])
		}
		o, key, marked := a.operations[i], eventKey{batch.Described[story].Incarnation, string(r)}, r.Time() < batch.RepeatsBefore
		switch before := u.given[key]; {
		case marked && !c.explainsRepeats():
			return violation(CheckError, "nothing explains that %s may repeat in %v", describe(r), o)
		case before != nil && marked:
			c.history.repeats++
			continue
		case before != nil && len(c.history.absences) == 0:
			return violation(CheckOrder, "%s comes again, and unmarked, in the second:\n\t%v\n\t%v", describe(r), before.operations[i], o)
		case r.Time() >= o.Span.End || o.Grep != nil && !o.Grep.Match(r.Payload()):
			return violation(CheckInvented, "%s is outside the range or the search of %v", describe(r), o)
		}
		if u.begun == never && u.oldest == nil {
			u.oldest = r
		}
		u.given[key] = a
		o.Events, o.SeenAt, o.SeenWhen = append(o.Events, r), append(o.SeenAt, now), append(o.SeenWhen, c.world.Now())
		c.history.cursored = append(c.history.cursored, sighted{key, o, now, marked})
	}
	u.beganInDoubt = u.beganInDoubt || u.begun == never && batch.Outcome.State != wire.State_COMPLETE
	if batch.Cursor.Begun() && batch.Cursor.To == nil {
		u.begun = min(u.begun, c.history.tick())
	}
	for _, o := range a.operations {
		if !batch.Lost && batch.Outcome.State > o.State {
			o.State, o.Reasons = batch.Outcome.State, batch.Outcome.Reasons
		}
	}
	if batch.Lost {
		a.losses = batch.Outcome.Reasons
	}
	u.cursor = batch.Cursor.String()
	return nil
}

// explainsRepeats reports whether anything has happened for which an event may be marked.
func (cl *cluster) explainsRepeats() bool {
	return cl.troubled(0, cl.world.Now(), "keeper", "visor", "player", inArchive) || cl.everTakes(Forget) ||
		slices.ContainsFunc(cl.history.Operations, func(o *Operation) bool { return o.destroys() || o.Op == Expire }) // They change the events at a cursor's place.
}

// checkFollowers makes sure that those that go on have caught up by themselves, and then that every consumer's cursor leads to the end.
func (c *client) checkFollowers() error {
	c.markFrail()
	c.markUnwitnessed()
	if len(c.history.absences) > 0 { // Some cursors are of the other catalog's cluster.
		return nil
	}
	lives := c.history.lives()
	for _, u := range c.consumers {
		if !u.following {
			continue
		}
		for _, l := range lives {
			for _, e := range l.events {
				due := u.due(l, e) && e.acked != never && !e.unwitnessed && e.call > u.begun && l.incarnation == c.incarnation(l.story) && e.record.Time() >= c.floor(l.story)
				if u.begun == never || due && u.given[eventKey{l.incarnation, string(e.record)}] == nil && e.call > u.excusedUntil(c.history) {
					return violation(CheckLive, "%s has not reached %v", describe(e.record), u.answers[len(u.answers)-1].operations[0])
				}
			}
		}
	}
	for _, u := range c.consumers {
		u.following = false // What it gets from now on is not stored.
		if last := u.answers[len(u.answers)-1]; last.whole && last.operations[0].Client == c.number {
			continue
		}
		if err := c.catchUp(u, 0); err != nil {
			return violation(CheckLive, "a cursor does not lead to the end: %v", u.answers[len(u.answers)-1].operations[0])
		}
	}
	return nil
}

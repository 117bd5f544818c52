package sim

import (
	"fmt"
	"io/fs"
	"time"
)

// call describes a call to an FS or a File, for faults, the hash and the trace.
type call struct {
	op           Op
	name, target string
	offset       int64
	data         []byte // read or written
	grows        bool   // it needs more space
}

func (c call) String() string {
	switch c.op {
	case OpRead, OpWrite:
		return fmt.Sprintf("%s %s, %d bytes at %d", c.op, c.name, len(c.data), c.offset)
	case OpAllocate:
		return fmt.Sprintf("%s %s, %d bytes", c.op, c.name, c.offset)
	case OpRename:
		return fmt.Sprintf("%s %s to %s", c.op, c.name, c.target)
	default:
		return fmt.Sprintf("%s %s", c.op, c.name)
	}
}

// do makes a call whose effect is all or nothing.
func (m *mount) do(c call, act func() error) error {
	return m.attempt(c, func(e effect) error {
		if e != whole {
			return nil
		}
		return act()
	})
}

// attempt is the way of every call: the contract, time, faults and the record.
func (m *mount) attempt(c call, act func(effect) error) error {
	if m.process == nil {
		return c.wrap(m.perform(c, act))
	}
	t := m.process.enterOffloaded(string(c.op))
	if until := m.disk.stalledUntil; until > t.world.now {
		t.sleepUntil(until)
	}
	// A call takes effect at some moment between its start and its end. The two
	// extremes are what races are made of, and each needs but one task switch.
	span, early := m.latency(c.op), m.disk.dice.oneIn(2)
	if !early {
		t.sleep(span)
	}
	err := m.perform(c, act)
	m.note(t, c, err)
	if early {
		t.sleep(span)
	}
	return c.wrap(err)
}

func (m *mount) latency(op Op) time.Duration {
	if m.nfs != nil {
		return m.disk.latency(op) + m.nfs.latency()
	}
	return m.disk.latency(op)
}

func (m *mount) perform(c call, act func(effect) error) error {
	if !m.faulty {
		return act(whole)
	}
	e, injected := m.disk.verdict(c)
	if err := act(e); injected == nil {
		return err
	}
	return injected
}

func (m *mount) note(t *task, c call, err error) {
	w := t.world
	w.recordText(string(c.op))
	w.recordText(c.name)
	w.recordText(c.target)
	w.record(uint64(c.offset))
	w.recordOutcome(err)
	if c.op == OpWrite {
		w.record(digest(c.data))
	}
	if w.Tracing() {
		w.tracef(t.String(), "%s %s%s", m.disk.name, c.String(), outcome(err))
	}
}

func (c call) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(c.op), Path: c.name, Err: err}
}

package scenarios

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/sim"
)

func (c *client) append(step Step, w *handle) {
	start, err := c.starter(step, w.Writer)
	asked := c.history.tick()
	var operations []*Operation
	var acks []session.Ack
	for i := 0; i < max(step.Count, 1) && err == nil; i++ {
		var ack session.Ack
		var payload []byte
		// Nothing is sent before start returns, and then not before this task next blocks.
		ack, payload, err = start(i)
		if err == nil {
			c.world.Fail(c.checkClientID(step, w.Writer, ack.Key.Client))
			acks, operations = append(acks, ack), append(operations, c.history.begin(Operation{
				Client: c.number, Op: Append, Story: Stories[step.Story], Incarnation: w.Incarnation(),
				Event: event.Record(event.Records(nil).Append(ack.Key, payload)), Pipelined: step.Op != Append,
				Untimed: step.Op == Load && step.Time == nil, Asked: asked,
			}))
		}
	}
	for i, ack := range acks {
		failure := w.Wait(ack)
		c.history.end(operations[i], failure)
		w.note(failure, step.Op != Append)
		err = errors.Join(err, failure)
	}
	if errors.Is(err, errs.NotExist) {
		c.release(step.Story)
	}
}

// starter returns the function that starts the step's i-th append.
func (c *client) starter(step Step, w *session.Writer) (func(i int) (session.Ack, []byte, error), error) {
	if step.Op != Load {
		return func(i int) (session.Ack, []byte, error) {
			payload := c.nextPayload(step)
			ack, err := w.Append(step.timeOf(i), payload, step.Op == Burst)
			return ack, payload, err
		}, nil
	}
	load, err := w.Load("load")
	return func(i int) (session.Ack, []byte, error) {
		payload := pad(fmt.Sprintf("line %d ", i), step.Bytes)
		ack, err := load.Append(0, uint32(i), step.timeOf(i), payload)
		return ack, payload, err
	}, err
}

func pad(text string, size int) []byte { return bytes.Repeat([]byte(text), size/len(text)+1)[:size] }

// timeOf returns that of the step's i-th event.
func (step Step) timeOf(i int) uint64 {
	if step.Time == nil {
		return session.Stamp
	}
	scatter := time.Duration(i*7%10) * step.Span / 10 // out of order, with repeats
	return uint64(sim.Epoch + int64(*step.Time+scatter))
}

// words are in payloads for searches to find. U+212A is K in another case.
var words = []string{"Rack0", "rack1", "RACK2", "Rack3", "Rack4", "Rack33", "Rac\u212a0"}

func (c *client) nextPayload(step Step) []byte {
	c.payloads++
	if step.Specimen > 0 {
		return []byte(specimens[step.Specimen-1].payload)
	}
	return payloadOf(c.number, c.payloads, step.Bytes)
}

func payloadOf(client, n, size int) []byte {
	return pad(fmt.Sprintf("%d-%d %s %s ", client+1, n, words[n%len(words)], fieldsFor(n)), size)
}

// appendWhole sends one batch under keys of its own choice, through a writer that does nothing else. It first asks for the horizon.
func (c *client) appendWhole(step Step) {
	c.release(step.Story)
	w := c.acquire(step.Story)
	if w == nil {
		return
	}
	defer func() {
		delete(c.writers, step.Story)
		c.letGo([]*handle{w})
		_ = w.Release() // AppendWhole has reported all that there is.
		w.hold.released = c.history.tick()
	}()
	step.Time, step.Span = cmp.Or(step.Time, new(c.world.Now())), 0
	if horizon, err := w.Horizon(step.timeOf(0)); err != nil || horizon <= step.timeOf(0) {
		return
	}
	var operations []*Operation
	for range step.Count {
		key := event.Key{Time: step.timeOf(0), Client: 1<<63 | uint64(c.number), Index: uint32(c.payloads)}
		record := event.Records{}.Append(key, c.nextPayload(step)).First()
		operations = append(operations, c.history.begin(Operation{
			Client: c.number, Op: Append, Story: Stories[step.Story], Incarnation: w.Incarnation(), Event: record, Pipelined: true,
		}))
	}
	expired, err := w.AppendWhole(func(yield func(event.Key, []byte) bool) {
		for _, o := range operations {
			yield(o.Event.Key(), o.Event.Payload())
		}
	})
	if expired > 0 { // They all have one time, and the writer does not say whether some keeper took them first.
		err = errs.Doubt(errs.New(errs.InvalidArgument, "%w", session.ErrExpired))
	}
	if expired > 0 && expired != uint64(step.Count) || expired != w.Skipped().Events {
		c.world.Fail(violation(CheckReported, "of %d events with one time, %d have expired, and %d are skipped", step.Count, expired, w.Skipped().Events))
	}
	for _, o := range operations {
		c.history.end(o, err)
	}
}

package session

import (
	"iter"

	"github.com/tidemark-log/tidemark/core/event"
)

// AppendWhole appends events under their own keys as one batch, of which a keeper stores all or none, and waits
// until they are durable. It passes over those that have expired, and counts them. Each payload
// must be within the limit. The writer must have no other user.
func (w *Writer) AppendWhole(events iter.Seq2[event.Key, []byte]) (expired uint64, err error) {
	if err := w.admit(nil); err != nil {
		return 0, err
	}
	w.SkipExpired()
	f := &flight{before: w.appended, awaited: true}
	for _, payload := range events {
		f.count, f.bytes = f.count+1, f.bytes+event.RecordOverhead+len(payload)
	}
	if f.count == 0 {
		return 0, nil
	}
	w.builder.Reserve(f.bytes)
	for key, payload := range events {
		w.builder.Add(key, payload)
	}
	w.gathering, w.appended, w.session.unfinished = f, w.appended+f.count, w.session.unfinished+f.bytes
	w.seal()
	for !f.done {
		w.finished.Wait()
	}
	if f.err != nil {
		return 0, f.err
	}
	return f.skipped.Events, f.refused
}

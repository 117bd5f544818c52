package otlp

import (
	"cmp"
	"hash/crc32"
	"iter"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/tidemark-log/tidemark/internal/ingest/sink"
)

// uidAttribute is how OpenTelemetry says that two records are the same.
const uidAttribute = "log.record.uid"

// A record is a log record as it waits to become an event.
type record struct {
	head           []byte // It is the payload, as far as appendHead makes it.
	time, observed uint64 // Each stands in for the other, so both are 0 or neither is.
	uid            uint32 // It is a hash.
	hasUID         bool
}

func newRecord(r *logspb.LogRecord, head []byte) record {
	kept := record{head: head, time: timeOf(r), observed: cmp.Or(r.ObservedTimeUnixNano, r.TimeUnixNano)}
	if uid := find(r.Attributes, uidAttribute); uid != nil {
		kept.uid, kept.hasUID = crc32.ChecksumIEEE([]byte(uid.Value.GetStringValue())), true
	}
	return kept
}

// firstKey returns the key of the first of the records that a request has for one story. The others follow by index.
// OTLP gives a request no identity, so the key comes from its content, and a retry gets the same key.
//
// The source is the middle of the time in which the sender observed the records. It rises from one request
// to the next, which keeps records of equal time in order across the two. The index sets different requests apart.
//
// If all the records have one coarse time, then a second such request may be news, as from a program that logs the same
// line twice in a second. So it gets indexes that have not been used.
func (rc *receiver) firstKey(runs []run, count int, digest uint32) sink.Key {
	var first, last record
	recognisable := false
	for r := range timedRecords(runs) {
		if first.time == 0 {
			first = r
		}
		last = r
		recognisable = recognisable || r.time != first.time || r.observed != first.observed || isFine(r.time) || isFine(r.observed)
	}
	key := sink.Key{Source: first.observed/2 + last.observed/2, Index: digest / 2} // The upper half is room for the other records.
	if !recognisable {
		key.Index = rc.lastIndex.Add(uint32(count)) - uint32(count)
	}
	return key
}

func isFine(nanos uint64) bool { return nanos%uint64(time.Millisecond) != 0 }

func timedRecords(runs []run) iter.Seq[record] {
	return func(yield func(record) bool) {
		for _, run := range runs {
			for _, r := range run.records {
				if r.time != 0 && !yield(r) {
					return
				}
			}
		}
	}
}

// eventsOf gives a record with a uid the same key in any request. Events collapse
// only if their payloads are equal too, so uids whose hashes collide lose nothing.
func eventsOf(runs []run, next sink.Key) iter.Seq[sink.Event] {
	return func(yield func(sink.Event) bool) {
		var e sink.Event
		for _, run := range runs {
			for _, r := range run.records {
				e = sink.Event{Data: appendPayload(e.Data[:0], r.head, run.scope, run.resource)}
				if r.time != 0 {
					e.Time, e.Keyed, e.Key = nanosToTime(r.time), true, next
					next.Index++
				}
				if r.hasUID {
					e.Key = sink.Key{Index: r.uid}
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}

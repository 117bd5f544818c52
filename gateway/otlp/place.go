package otlp

import (
	"hash/crc32"
	"iter"
	"net/http"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/ingest/sink"
)

const (
	// maxStories bounds the stories that requests hold together. At a client's own limit, records
	// would be rejected for good that a retry could store.
	maxStories = 2500
	// maxRepeatedBytes bounds what a request grows to as each record gets its resource and scope.
	maxRepeatedBytes = 1 << 30
	// uidKey is the attribute by which OpenTelemetry says that two records are the same.
	uidKey = "log.record.uid"
	// uidLoad names the load of the records that have a uid. With another name, a retry would be new.
	uidLoad = "otlp " + uidKey
)

type place struct{ chronicle, story string }

// A run is records that share a scope and a resource.
type run struct {
	records         []*logspb.LogRecord
	scope, resource object
}

// sortByStory returns a batch for each story, and keeps the order of the request.
func sortByStory(logs *request) (batches []sink.Batch, _ error) {
	var places []place
	runs, counts, repeated := map[place][]run{}, map[place]int{}, int64(0)
	for _, r := range logs.ResourceLogs {
		at, told := placeOf(r.Resource.GetAttributes())
		resource := resourceFields(r, told)
		for _, scope := range r.ScopeLogs {
			if len(scope.LogRecords) == 0 {
				continue
			}
			if runs[at] == nil {
				places = append(places, at)
			}
			next := run{scope.LogRecords, scopeFields(scope), resource}
			runs[at], counts[at] = append(runs[at], next), counts[at]+len(next.records)
			repeated += int64(len(next.records)) * int64(len(next.scope)+len(next.resource))
		}
	}
	switch {
	case len(places) > maxStories:
		return nil, gateway.Errorf(http.StatusRequestEntityTooLarge, "the body has records for over %d stories; send smaller batches", maxStories)
	case repeated > maxRepeatedBytes:
		return nil, gateway.Errorf(http.StatusRequestEntityTooLarge,
			"with its resource and scope in every record, the body is over %d GiB; send smaller batches", maxRepeatedBytes>>30)
	}
	for _, at := range places {
		batches = append(batches, sink.Batch{Chronicle: at.chronicle, Story: at.story, Count: counts[at], Events: eventsOf(runs[at])})
	}
	return batches, nil
}

// eventsOf gives a record with a uid and a time the same key whenever it comes. Events
// collapse only if their payloads are equal too, so uids whose hashes collide lose nothing.
func eventsOf(runs []run) iter.Seq[sink.Event] {
	return func(yield func(sink.Event) bool) {
		var e sink.Event
		for _, run := range runs {
			for _, record := range run.records {
				e = sink.Event{Data: appendPayload(e.Data[:0], record, run.scope, run.resource)}
				if timeOf(record) != 0 {
					e.Time = nanosToTime(timeOf(record))
					if uid := find(record.Attributes, uidKey); uid != nil {
						e.Load, e.Line = uidLoad, int64(crc32.ChecksumIEEE([]byte(uid.Value.GetStringValue())))
					}
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}

// placeOf also returns the attributes that it went by.
func placeOf(resource []*commonpb.KeyValue) (at place, told []*commonpb.KeyValue) {
	choose := func(fallback string, keys ...string) string {
		for _, key := range keys {
			if a := find(resource, key); a != nil {
				told = append(told, a)
				return a.Value.GetStringValue()
			}
		}
		return fallback
	}
	at = place{choose("otlp", "tidemark.chronicle"), choose("unknown_service", "tidemark.story", "service.name", "host.name")}
	return at, told
}

// find returns the attribute with the key if its value is text, and not empty.
func find(attributes []*commonpb.KeyValue, key string) *commonpb.KeyValue {
	for _, a := range attributes {
		if a.GetKey() == key && a.GetValue().GetStringValue() != "" {
			return a
		}
	}
	return nil
}

package otlp

import (
	"strings"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"

	"github.com/tidemark-log/tidemark/internal/ingest/sink"
)

const (
	// maxStories bounds the stories that requests hold together. At a client's own limit, records
	// would be rejected for good that a retry could store.
	maxStories = 2500
	// maxRepeatedBytes bounds what a request grows to as each record gets its resource and scope.
	maxRepeatedBytes = 1 << 30
)

type place struct{ chronicle, story string }

// sortByStory returns a batch for each story, and keeps the order of the request.
func (rc *receiver) sortByStory(logs request) (batches []sink.Batch, _ error) {
	var places []place
	runs, counts, repeated := map[place][]run{}, map[place]int{}, int64(0)
	for _, next := range logs.runs {
		at := next.place
		if runs[at] == nil {
			places = append(places, at)
		}
		runs[at], counts[at] = append(runs[at], next), counts[at]+len(next.records)
		repeated += int64(len(next.records)) * int64(len(next.scope)+len(next.resource))
		switch {
		case len(places) > maxStories:
			return nil, tooLarge("the body has records for over %d stories", maxStories)
		case repeated > maxRepeatedBytes:
			return nil, tooLarge("with its resource and scope in every record, the body is over %d GiB", maxRepeatedBytes>>30)
		}
	}
	for _, at := range places {
		events := eventsOf(runs[at], rc.firstKey(runs[at], counts[at], logs.digest))
		batches = append(batches, sink.Batch{Chronicle: at.chronicle, Story: at.story, Count: counts[at], Events: events})
	}
	return batches, nil
}

// placeOf also returns the attributes that it went by.
func placeOf(resource []*commonpb.KeyValue) (at place, told []*commonpb.KeyValue) {
	choose := func(fallback string, keys ...string) string {
		for _, key := range keys {
			if a := find(resource, key); a != nil {
				told = append(told, a)
				return strings.ToValidUTF8(a.Value.GetStringValue(), "\uFFFD")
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

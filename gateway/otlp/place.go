package otlp

import (
	"net/http"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/tidemark-log/tidemark/gateway"
)

const (
	// maxStories bounds those that requests hold together. At a client's own limit, records
	// would be rejected for good that a retry could store.
	maxStories = 2500
	// maxRepeatedBytes bounds what a request grows to as each record gets its resource and scope.
	maxRepeatedBytes = 1 << 30
)

type place struct{ chronicle, story string }

// A run is records that share a scope and a resource.
type run struct {
	records         []*logspb.LogRecord
	scope, resource object
}

// A story is all that a request has for one place.
type story struct {
	place
	runs    []run
	records int64
}

// sortByStory keeps the order of the request.
func sortByStory(logs *request) (stories []*story, _ error) {
	byPlace, repeated := map[place]*story{}, int64(0)
	for _, r := range logs.ResourceLogs {
		at, told := placeOf(r.Resource.GetAttributes())
		resource := resourceFields(r, told)
		for _, scope := range r.ScopeLogs {
			if len(scope.LogRecords) == 0 {
				continue
			}
			s := byPlace[at]
			if s == nil {
				s = &story{place: at}
				byPlace[at], stories = s, append(stories, s)
			}
			next := run{scope.LogRecords, scopeFields(scope), resource}
			s.runs, s.records = append(s.runs, next), s.records+int64(len(next.records))
			repeated += int64(len(next.records)) * int64(len(next.scope)+len(next.resource))
		}
	}
	switch {
	case len(stories) > maxStories:
		return nil, gateway.Errorf(http.StatusRequestEntityTooLarge, "the body has records for over %d stories; send smaller batches", maxStories)
	case repeated > maxRepeatedBytes:
		return nil, gateway.Errorf(http.StatusRequestEntityTooLarge,
			"with its resource and scope in every record, the body is over %d GiB; send smaller batches", maxRepeatedBytes>>30)
	default:
		return stories, nil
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

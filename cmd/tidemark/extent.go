package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// extent sums up the events of a story or chronicle.
type extent struct {
	events, bytes uint64
	first, last   uint64 // They mean nothing without events.
	doubt         error  // It says why events may be missing.
}

func (e *extent) count(at uint64, payloadBytes int) {
	e.add(extent{events: 1, bytes: uint64(payloadBytes), first: at, last: at})
}

func (e *extent) add(more extent) {
	if more.events > 0 && (e.events == 0 || more.first < e.first) {
		e.first = more.first
	}
	e.events, e.bytes, e.last = e.events+more.events, e.bytes+more.bytes, max(e.last, more.last)
	e.doubt = cmp.Or(e.doubt, more.doubt)
}

// extentOf measures a story, or with nil all of a chronicle's. It returns nil for what no longer exists.
func extentOf(from lister, chronicle string, story *string) (*extent, error) {
	if story != nil {
		return from.measure(chronicle, *story)
	}
	stories, err := from.names([]string{chronicle})
	if errors.Is(err, client.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	total := &extent{}
	for _, story := range stories {
		e, err := from.measure(chronicle, story)
		if err != nil {
			return nil, err
		}
		if e != nil {
			total.add(*e)
		}
	}
	return total, nil
}

type extentJSON struct {
	Events   uint64 `json:"events"`
	Bytes    uint64 `json:"bytes"`
	First    string `json:"first,omitempty"`
	Last     string `json:"last,omitempty"`
	Complete bool   `json:"complete"`
}

func (e *extent) json() *extentJSON {
	j := &extentJSON{Events: e.events, Bytes: e.bytes, Complete: e.doubt == nil}
	if e.events > 0 {
		j.First, j.Last = lines.FormatTime(timeOf(e.first), nil), lines.FormatTime(timeOf(e.last), nil)
	}
	return j
}

func (j *extentJSON) cells() string {
	orMore := "+"
	if j.Complete {
		orMore = ""
	}
	return fmt.Sprintf("%d%s\t%d%[2]s\t%[4]s\t%s", j.Events, orMore, j.Bytes, cmp.Or(j.First, "-"), cmp.Or(j.Last, "-"))
}

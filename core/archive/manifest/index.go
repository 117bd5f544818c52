package manifest

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/ordered"
)

// Index is what has been read of one epoch's manifest. It does no I/O, and ends
// up the same in whatever order the logs are read.
type Index struct {
	Cluster, Epoch uint64

	logs       map[string]*logState
	chronicles map[string]*chronicle
	live       int
	retired    []Retired
	loaded     Positions // what came from a checkpoint
}

type logState struct {
	name     string
	cursor   Cursor
	highest  uint64
	ahead    map[uint64]bool // records taken in beyond the cursor
	replaced map[uint64]bool // records yet to come, whose files another log has replaced
	err      error
}

func (l *logState) has(seq uint64) bool { return seq <= l.cursor.Records || l.ahead[seq] }

// NewIndex returns an empty index.
func NewIndex(cluster, epoch uint64) *Index {
	return &Index{Cluster: cluster, Epoch: epoch, logs: map[string]*logState{}, chronicles: map[string]*chronicle{}}
}

func (x *Index) log(name string) *logState {
	state := x.logs[name]
	if state == nil {
		state = &logState{name: name, ahead: map[uint64]bool{}, replaced: map[uint64]bool{}}
		x.logs[name] = state
	}
	return state
}

// Cursor returns where the next reading of a log begins.
func (x *Index) Cursor(log string) Cursor {
	if state := x.logs[log]; state != nil {
		return state.cursor
	}
	return Cursor{}
}

// Add takes in a reading that began at the log's cursor.
func (x *Index) Add(news News) {
	state := x.log(news.Log)
	for _, r := range news.Records {
		x.Note(news.Log, r)
	}
	for _, r := range news.Records {
		if r.Seq <= news.Cursor.Records {
			delete(state.ahead, r.Seq)
		}
	}
	state.cursor, state.err = news.Cursor, news.Err
}

// Note takes in a record, unless that has been done, and leaves the cursor where it is.
func (x *Index) Note(log string, r Record) {
	if state := x.log(log); !state.has(r.Seq) {
		state.ahead[r.Seq], state.highest = true, max(state.highest, r.Seq)
		x.apply(state, r)
		delete(state.replaced, r.Seq)
	}
}

// Seen returns positions that cover every record taken in so far.
func (x *Index) Seen() Positions {
	seen := make(Positions, len(x.logs))
	for log, state := range x.logs {
		seen[log] = state.highest
	}
	return seen
}

// Whole returns the positions up to which every record has been taken in.
func (x *Index) Whole() Positions {
	whole := make(Positions, len(x.logs))
	for log, state := range x.logs {
		whole[log] = state.cursor.Records
	}
	return whole
}

// Records returns how many records Whole covers.
func (x *Index) Records() (records uint64) {
	for _, state := range x.logs {
		records += state.cursor.Records
	}
	return records
}

// Logs returns those that have been read, or that a record has spoken of.
func (x *Index) Logs() []string { return ordered.Keys(x.logs) }

// Behind returns the logs that have not been read, without a gap, up to p. What the
// logs of earlier epochs had is in the base log, which the catalog has the position of.
func (x *Index) Behind(p Positions) []string {
	return slices.DeleteFunc(ordered.Keys(p), func(log string) bool { return x.Cursor(log).Records >= p[log] || EpochOf(log) < x.Epoch })
}

// Followed reports whether a record is known to be durable, by there being a later
// one in its log. The last may be a write that failed, or that a power cut will take.
func (x *Index) Followed(p Position) bool {
	state := x.logs[p.Log]
	return state != nil && state.highest > p.Seq
}

// Shortfall says why a log has been read no further.
func (x *Index) Shortfall(log string) error {
	if state := x.logs[log]; state != nil && state.err != nil {
		return state.err
	}
	return fmt.Errorf("%s ends after %d records", Path(log), x.Cursor(log).Records)
}

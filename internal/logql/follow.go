package logql

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

const (
	// All as a follower's limit begins with all the lines from its start on.
	All = -1
	// lookForChronicles is how often a follower looks for new chronicles.
	lookForChronicles = time.Second
	// retryAfter is the pause before a chronicle whose reader has ended is read on.
	retryAfter = 100 * time.Millisecond
	// maxFollowed bounds the chronicles of one follower.
	maxFollowed = 256
)

// News is some new lines, which may be none.
type News struct {
	Lines []Line
	// Trouble, unless it is empty, says why some lines have begun to be delayed.
	Trouble string
	// Loss, unless it is nil, says which lines are gone for good. It is a client.ErrPartial.
	Loss error
	// Bookmark comes after these lines. It is valid until the next news.
	Bookmark Bookmark
}

// Bookmark has a cursor for each chronicle.
type Bookmark map[string]client.Cursor

// ParseBookmark undoes String. The empty text is before all lines.
func ParseBookmark(text string) (Bookmark, error) {
	saved := savedBookmark{Version: bookmarkVersion, Cursors: Bookmark{}}
	if strings.TrimSpace(text) != "" && json.Unmarshal([]byte(text), &saved) != nil || saved.Version != bookmarkVersion || saved.Cursors == nil {
		return nil, errors.New("it has no cursors of a query that this release can read")
	}
	return saved.Cursors, nil
}

const bookmarkVersion = 1

type savedBookmark struct {
	Version int      `json:"version"`
	Cursors Bookmark `json:"cursors"`
}

func (b Bookmark) String() string {
	text, _ := json.Marshal(savedBookmark{bookmarkVersion, b}) // It has only text.
	return string(text)
}

// Following says where a reader of new lines begins and ends.
type Following struct {
	// Start and Limit choose the lines that are there already, of a chronicle for which After has no cursor. A Limit other than All takes no After.
	Start time.Time
	Limit int
	After Bookmark
	// Once ends the reader when it has all that was acknowledged before it began.
	Once bool
}

// follower follows each chronicle that its selector may choose from, and takes their batches in turn.
type follower struct {
	Cluster
	engine   *Engine
	query    *logQuery
	pipeline pipeline
	wanted   query.Conditions
	batches  chan arrived
	once     bool
	reading  int // the chronicles that have not ended
	bookmark Bookmark
	troubled map[string]bool   // It has each chronicle that is followed.
	given    map[identity]bool // the lines that it began with, which may come again as new
}

type arrived struct {
	chronicle string
	client.Batch
	err   error
	ended bool
}

type identity struct {
	chronicle, story, text string
	key                    event.Key
}

var errNotFollowable = invalid("only a query for lines can be followed, and not a metric query")

// Follow passes some of the lines that are there to yield, and then each new line once, late ones and those of new
// streams too. It calls yield at least every few seconds. Once it has begun, it goes on through any outage or loss, unless it is to read only once.
func (c Cluster) Follow(ctx context.Context, e *Engine, q *Query, w Following, yield func(News) error) error {
	if q.logs == nil {
		return errNotFollowable
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := &follower{
		Cluster: c, engine: e, query: q.logs, pipeline: pipeline{levels: e.Levels || q.logs.mentioned[LevelLabel]},
		batches: make(chan arrived), troubled: map[string]bool{}, given: map[identity]bool{},
		once: w.Once, bookmark: Bookmark{},
	}
	maps.Copy(f.bookmark, w.After)
	f.wanted, f.pipeline.stages = q.logs.pushDown(func(string) bool { return true }) // A later stream may have any label.
	chronicles, err := e.chronicles(ctx)
	if err == nil {
		err = f.add(ctx, chronicles, w.Start, w.Limit != All)
	}
	if err == nil && w.Limit != All {
		err = f.begin(ctx, q, Window{Start: w.Start, End: time.Unix(0, math.MaxInt64), Limit: w.Limit}, yield)
	}
	ticker := time.NewTicker(lookForChronicles)
	defer ticker.Stop()
	for err == nil && (!f.once || f.reading > 0) {
		var news News
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			soon, cancel := context.WithTimeout(ctx, lookForChronicles)
			chronicles, _ = e.chronicles(soon) // A later look will find what this one has missed.
			cancel()
			err = f.add(ctx, chronicles, time.Time{}, false)
		case batch := <-f.batches:
			news, err = f.take(batch)
		}
		if err == nil {
			news.Bookmark = f.bookmark
			err = yield(news)
		}
	}
	return err
}

// add begins to follow those of some chronicles that are new to it: from now on, or else with their events since a time.
func (f *follower) add(ctx context.Context, chronicles []string, since time.Time, fromNow bool) (err error) {
	for _, chronicle := range chronicles {
		if _, followed := f.troubled[chronicle]; err != nil || followed || !maySelect(f.query.selector, chronicle) {
			continue
		}
		if len(f.troubled) == maxFollowed {
			return invalid("a query can follow at most %d chronicles; choose some, as in {chronicle=\"web\"}", maxFollowed)
		}
		f.troubled[chronicle] = false
		q := client.Query{Chronicle: chronicle, Since: since, Greps: f.wanted.Greps, Where: f.wanted.Where, Labels: true}
		o := client.ChangeOptions{After: f.bookmark[chronicle], Follow: !f.once}
		if fromNow {
			o.After, err = f.cursorNow(ctx, q)
		}
		f.reading++
		go f.read(ctx, q, o)
	}
	return err
}

func (f *follower) cursorNow(ctx context.Context, q client.Query) (cursor client.Cursor, _ error) {
	for batch, err := range f.Client.Changes(ctx, q, client.ChangeOptions{Newest: new(0)}) {
		if err != nil {
			return "", err
		}
		cursor = batch.Cursor
	}
	return cursor, nil
}

func (f *follower) read(ctx context.Context, q client.Query, o client.ChangeOptions) {
	send := func(a arrived) bool {
		select {
		case f.batches <- a:
			return true
		case <-ctx.Done():
			return false
		}
	}
	for again := true; again; {
		again = false
		for batch, err := range f.Client.Changes(ctx, q, o) {
			switch {
			case err == nil:
				o.After = batch.Cursor
			case o.Follow && errors.Is(err, client.ErrPartial): // The last batch has told of a loss.
				again = true
				continue
			case o.Follow && errs.Transient(err): // A reader without a cursor gives up, as that of a new chronicle may.
				batch, err, again = client.Batch{Cursor: o.After, State: client.Partial, Reasons: []string{err.Error()}}, nil, true
			}
			if !send(arrived{chronicle: q.Chronicle, Batch: batch, err: err}) {
				return
			}
		}
		if again {
			select {
			case <-time.After(retryAfter):
			case <-ctx.Done():
				return
			}
		}
	}
	send(arrived{ended: true})
}

// begin comes after the cursors were taken, so no line falls between the two.
func (f *follower) begin(ctx context.Context, q *Query, w Window, yield func(News) error) error {
	lines, err := f.engine.Lines(ctx, q, w)
	for _, l := range lines {
		f.given[identity{l.Story.Chronicle, l.Story.Name, l.Text, l.Key}] = true
	}
	if err != nil {
		return err
	}
	return yield(News{Lines: lines})
}

func (f *follower) take(batch arrived) (news News, _ error) {
	if batch.ended {
		f.reading--
		return news, nil
	}
	if batch.err != nil {
		return news, batch.err
	}
	troubled := batch.State == client.Partial
	switch {
	case batch.Lost:
		news.Loss = errs.New(errs.Partial, "some lines of chronicle %s are lost: %s", batch.chronicle, strings.Join(batch.Reasons, "; "))
	case troubled && !f.troubled[batch.chronicle]:
		news.Trouble = "some lines of chronicle " + batch.chronicle + " cannot be had just now: " + strings.Join(batch.Reasons, "; ")
	}
	f.troubled[batch.chronicle] = troubled && !batch.Lost
	if batch.Cursor != "" {
		f.bookmark[batch.chronicle] = batch.Cursor
	}
	stories := map[string]plan.Story{}
	for _, e := range batch.Events {
		if _, known := stories[e.Story]; !known {
			stories[e.Story] = plan.NewStory(batch.chronicle, e.Story, batch.Labels[e.Story])
		}
		story, key := stories[e.Story], event.Key{Time: uint64(e.Time.UnixNano()), Client: e.Client, Index: e.Index}
		if !selects(f.query.selector, story) {
			continue
		}
		if passed := f.pipeline.run(f.engine.labelsOf(story, f.query.mentioned), key.Time, e.Data); passed != nil {
			if line := lineOf(story, key, passed); !f.given[identity{story.Chronicle, story.Name, line.Text, key}] {
				news.Lines = append(news.Lines, line)
			}
		}
	}
	return news, nil
}

package inplace

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// tidemark is our own layout. With no catalog to ask, it goes by the newest epoch's
// manifest and by the inventory, either of which may be first to know of a destroy
// or an expiry.
type tidemark struct {
	store     archive.Directory
	index     *manifest.Index
	inventory *wire.Inventory // or nil
	lives     map[Story]life
}

type life struct {
	manifest.Life
	floor uint64
}

// ownerOf returns the cluster that wrote the newest epoch's logs, or else 0, which
// manifest.Read takes for any.
func ownerOf(disk env.FS, contents manifest.Contents) (cluster uint64, found bool) {
	for _, log := range contents.Of(contents.Epoch()).Logs {
		if cluster, err := manifest.Owner(disk, log); err == nil {
			return cluster, true
		}
	}
	return 0, false
}

func (t *tidemark) refresh(int64) error {
	t.store.Revalidate(manifest.Dir + "/")
	contents, err := t.store.Contents()
	if t.index == nil || contents.Epoch() > t.index.Epoch {
		cluster, _ := ownerOf(t.store.FS, contents)
		t.index, t.inventory = archive.LoadIndex(t.store, cluster, contents.Epoch()), nil
	}
	err = errors.Join(err, t.readLogs(contents), t.readInventory())
	t.index.TakeRetired() // which only a grapher has a use for
	t.settleLives()
	return err
}

// readLogs also asks for the logs that must exist, whether or not they are listed.
func (t *tidemark) readLogs(contents manifest.Contents) error {
	x := t.index
	logs := slices.Concat(contents.Logs, x.Logs())
	if x.Epoch > 0 {
		logs = append(logs, manifest.BaseLog(x.Epoch))
	}
	var failures []error
	for done := map[string]bool{}; len(logs) > 0; logs = slices.DeleteFunc(x.Logs(), func(log string) bool { return done[log] }) {
		for _, log := range logs {
			if !done[log] && manifest.EpochOf(log) == x.Epoch {
				failures = append(failures, t.readLog(log))
			}
			done[log] = true
		}
	}
	return errors.Join(failures...)
}

func (t *tidemark) readLog(log string) error {
	news := manifest.News{More: true}
	for news.More {
		news = t.store.ReadLog(t.index.Cluster, log, t.index.Cursor(log))
		t.index.Add(news)
	}
	return news.Err
}

func (t *tidemark) readInventory() (err error) {
	const tries = 3 // since a grapher may replace it under our hands
	x := t.index
	for range tries {
		var inventory *wire.Inventory
		t.store.Revalidate(archive.InventoryDir + "/")
		switch inventory, err = archive.ReadInventoryOf(t.store, x.Epoch); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
		case inventory.Cluster != x.Cluster && x.Cluster != 0:
			return fmt.Errorf("%s: it is of another cluster than the manifest", archive.InventoryPath(x.Epoch))
		default:
			t.inventory = inventory
			return t.checkBase()
		}
	}
	return err
}

// checkBase notices a base log that has lost its end. Of no other is the length known.
func (t *tidemark) checkBase() error {
	if base := manifest.BaseLog(t.index.Epoch); t.index.Cursor(base).Records < t.inventory.Epoch.GetBaseRecords() {
		return t.index.Shortfall(base)
	}
	return nil
}

func (t *tidemark) settleLives() {
	x := t.index
	t.lives = map[Story]life{}
	for _, s := range t.inventory.GetStories() {
		if l := manifest.LifeOf(s); !x.Ended(l) {
			t.lives[Story{l.Chronicle, l.Story}] = life{l, max(s.Floor, x.Floor(l))}
		}
	}
	for _, l := range x.Lives() {
		// The inventory has the last word on the incarnations that its counter covers.
		if added, _ := x.Turnover(l); l.Incarnation > t.inventory.GetIncarnations() && (added > 0 || x.Floor(l) > 0) {
			t.lives[Story{l.Chronicle, l.Story}] = life{l, x.Floor(l)}
		}
	}
}

func (t *tidemark) stories(chronicle *string) ([]Story, error) {
	return within(chronicle, t.lives), nil
}

func (t *tidemark) files(s Story, span event.Span) (files []*file) {
	l, alive := t.lives[s]
	if span.Start = max(span.Start, l.floor); !alive {
		return nil
	}
	for _, f := range t.index.Files(l.Life, span) {
		files = append(files, &file{File: f, wanted: span, inspected: true})
	}
	return files
}

func (t *tidemark) floor(s Story) uint64 { return t.lives[s].floor }

func (t *tidemark) positions() manifest.Positions { return t.index.Whole() }

// within returns a map's stories that are in a chronicle, or with nil all.
func within[V any](chronicle *string, all map[Story]V) (stories []Story) {
	for s := range all {
		if chronicle == nil || s.Chronicle == *chronicle {
			stories = append(stories, s)
		}
	}
	return stories
}

package inplace

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// tidemark is our own layout. With no catalog to ask, it goes by the newest epoch's
// manifest and by the inventory, either of which may be first to know of a destroy
// or an expiry.
type tidemark struct {
	store     archive.Directory
	index     *manifest.Index
	listed    manifest.Positions // how far the archive says that its logs reach
	inventory *wire.Inventory    // or nil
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
	list, listErr := t.store.ReadLogList()
	t.store.Revalidate(manifest.Dir + "/")
	contents, err := t.store.Contents()
	epoch := max(contents.Epoch(), list.Epoch())
	first := t.index == nil
	if first || epoch > t.index.Epoch {
		cluster, _ := ownerOf(t.store.FS, contents.Of(epoch))
		t.index, t.inventory = archive.LoadIndex(t.store, cluster, epoch), nil
	}
	t.listed = list.Of(t.index.Epoch)
	err = errors.Join(err, listErr, t.readLogs(contents), t.readInventory())
	t.index.TakeRetired() // which only a grapher has a use for
	t.chooseLives()
	if first && err == nil && len(t.listed) == 0 {
		return t.findUnrecorded()
	}
	return err
}

// readLogs also asks for the logs that must exist, whether or not they are listed.
func (t *tidemark) readLogs(contents manifest.Contents) error {
	x := t.index
	logs := slices.Concat(contents.Logs, x.Logs(), ordered.Keys(t.listed))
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
	news := archive.ReadToEnd(t.store, t.index.Cluster, log, t.index.Cursor(log), t.index.Add)
	switch {
	case errors.Is(news.Err, fs.ErrNotExist):
		return fmt.Errorf("%s is missing, so the files that it named are left out; %s", manifest.Path(log), mendManifest)
	case news.Err == nil && news.Cursor.Records < t.listed[log]:
		return cutShort(log, news.Cursor.Records, t.listed[log])
	default:
		return news.Err
	}
}

const mendManifest = "run 'tidemark archive rebuild', or for a backup 'tidemark backup'"

func cutShort(log string, records, had uint64) error {
	return fmt.Errorf("%s ends after %d of at least %d records, so files may be left out; %s", manifest.Path(log), records, had, mendManifest)
}

func (t *tidemark) readInventory() (err error) {
	const tries = 3 // since a grapher may replace it under our hands
	x := t.index
	for range tries {
		var inventory *wire.Inventory
		t.store.Revalidate(archive.InventoryDir + "/")
		inventory, err = archive.ReadInventoryOf(t.store, x.Epoch)
		switch {
		case errors.Is(err, fs.ErrNotExist) && x.Epoch == 0:
			return nil // the first grapher may not have got to it
		case errors.Is(err, fs.ErrNotExist):
			err = fmt.Errorf("%s is missing, so the manifest's length is unknown; %s", archive.InventoryPath(x.Epoch), mendManifest)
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

// checkBase notices a base log that has lost its end, which the inventory knows first.
func (t *tidemark) checkBase() error {
	base := manifest.BaseLog(t.index.Epoch)
	if records, had := t.index.Cursor(base).Records, t.inventory.Epoch.GetBaseRecords(); records < had {
		return cutShort(base, records, had)
	}
	return nil
}

func (t *tidemark) chooseLives() {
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

func (t *tidemark) files(s Story, span event.Span) (files []*scan.File) {
	l, alive := t.lives[s]
	span.Start = max(span.Start, l.floor)
	if !alive {
		return nil
	}
	for _, f := range t.index.Files(l.Life, span) {
		files = append(files, &scan.File{File: f, Wanted: span})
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

package rebuild

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// ownAccount is the newest epoch's logs, read from their beginnings where those are kept.
type ownAccount struct {
	archive archive.Tree
	index   *manifest.Index
	logs    map[string]error // each with the reason why it could be read no further
	retired map[string]bool  // has a key for each file that was listed

	inventory    *wire.Inventory
	inventoryErr error
	census       census
	unadopted    map[string]bool
}

func newOwnAccount(d archive.Directory, there []string, backup bool) (*ownAccount, error) {
	a := accountOf(d, there)
	d.Revalidate(manifest.Path("any"))
	contents, err := d.Contents()
	if err != nil {
		return nil, err
	}
	inventories, err := archive.InventoryEpochs(d)
	if err != nil {
		return nil, err
	}
	list, err := archive.ReadLogList(d)
	if err != nil {
		return nil, err
	}
	epoch := slices.Max(append(inventories, contents.Epoch(), list.Epoch()))
	if backup { // a run writes its inventory first, and counts only once its log is there
		epoch = contents.Epoch()
	}
	logs, err := ourLogs(d, contents.Of(epoch).Logs)
	if err != nil {
		return nil, err
	}
	owner, err := ownerOf(d, logs)
	if err != nil {
		return nil, err
	}
	a.unadopted, err = readUnadopted(d)
	if err != nil {
		return nil, err
	}
	a.index = manifest.NewIndex(owner, epoch)
	return a, a.catchUp()
}

// newStoresAccount reads the manifest of a catalog's epoch from its newest checkpoint on.
func newStoresAccount(t archive.Tree, there []string, catalog *wire.Inventory) (*ownAccount, error) {
	a := accountOf(t, there)
	a.index = archive.LoadIndex(t, catalog.Cluster, catalog.Epoch.GetNumber())
	return a, a.catchUp()
}

func accountOf(t archive.Tree, there []string) *ownAccount {
	a := &ownAccount{archive: t, logs: map[string]error{}, retired: map[string]bool{}}
	for _, file := range there {
		a.retired[file] = false
	}
	return a
}

// catchUp begins again from a checkpoint if a curator has trimmed the logs meanwhile.
func (a *ownAccount) catchUp() error {
	err := a.readOn()
	isTrimmed := func(log string) bool { return errors.Is(a.logs[log], manifest.ErrTrimmed) }
	if err != nil || !slices.ContainsFunc(ordered.Keys(a.logs), isTrimmed) {
		return err
	}
	a.index = archive.LoadIndex(a.archive, a.index.Cluster, a.index.Epoch)
	return a.readOn()
}

func (a *ownAccount) readOn() error {
	a.archive.Revalidate(manifest.Path("any"))
	a.archive.Revalidate(archive.InventoryPath(0))
	a.inventory, a.inventoryErr = archive.ReadInventoryOf(a.archive, a.index.Epoch)
	if errors.Is(a.inventoryErr, fs.ErrNotExist) {
		a.inventoryErr = nil // the first grapher may not have got to it
	}
	a.census = census{}
	if !a.misplaced() {
		a.census = censusOf(a.inventory, a.inventory.GetIncarnations())
	}
	contents, err := a.archive.Contents()
	if err != nil {
		return err
	}
	logs, err := ourLogs(a.archive, contents.Of(a.index.Epoch).Logs)
	for _, log := range logs {
		a.logs[log] = readLog(a.archive, a.index, log, func(retired []manifest.Retired) {
			for _, r := range retired {
				if _, listed := a.retired[r.Path()]; listed {
					a.retired[r.Path()] = true
				}
			}
		})
	}
	return err
}

// misplaced reports whether the inventory is of another cluster than the logs.
func (a *ownAccount) misplaced() bool {
	return a.inventory != nil && a.index.Cluster != 0 && a.inventory.Cluster != a.index.Cluster
}

// live goes by the inventory too, since the manifest hears later of a destroy or an expiry.
func (a *ownAccount) live() map[string]func(content) error {
	live := map[string]func(content) error{}
	for _, life := range a.index.Lives() {
		for _, f := range a.index.Files(life, event.Always) {
			if !a.census.destroyed(life) && f.Span.End > a.census.stories[life].GetFloor() {
				live[f.Path] = func(c content) error { return c.against(f) }
			} else {
				a.retired[f.Path] = true
			}
		}
	}
	return live
}

func (a *ownAccount) excuses(story storyName, file string) bool {
	n, named := archive.ParseFileName(path.Base(file))
	life := manifest.Life{Chronicle: story.chronicle, Story: story.story, Incarnation: n.Incarnation}
	return a.retired[file] || a.unadopted[file] || named && (a.index.Ended(life) || a.census.destroyed(life))
}

func (a *ownAccount) faults() (found []Finding, _ error) {
	list, err := archive.ReadLogList(a.archive)
	if err != nil {
		return nil, err
	}
	needed := list.Of(a.index.Epoch)
	if epoch := a.index.Epoch; epoch > 0 {
		needed[manifest.BaseLog(epoch)] = max(a.inventory.GetEpoch().GetBaseRecords(), 1)
	}
	contents, err := a.archive.Contents()
	if err != nil {
		return nil, err
	}
	for _, c := range contents.Of(a.index.Epoch).Checkpoints {
		// One that is gone has made way for a newer.
		if err := a.checkCheckpoint(c, needed); err != nil && !errors.Is(err, fs.ErrNotExist) {
			found = append(found, Finding{Damaged, c.Path(), strings.ReplaceAll(err.Error(), "\n", ": ")})
		}
	}
	if err := a.catchUp(); err != nil {
		return nil, err
	}
	for _, log := range a.index.Logs() {
		switch err, there := a.logs[log]; {
		case err != nil:
			found = append(found, a.damagedLines(log, err)...)
		case !there && !slices.Contains(contents.Logs, log): // An empty one may have lost a record whose sync had failed.
			needed[log] = max(needed[log], 1) // a record of another log speaks of it
		}
	}
	for _, log := range ordered.Keys(needed) {
		err, there := a.logs[log]
		if !there && needed[log] == 0 && slices.Contains(contents.Logs, log) {
			continue // a power cut has left it empty before its first use
		}
		if !there {
			found = append(found, Finding{Missing, manifest.Path(log), "the rest of the archive speaks of it"})
		} else if err == nil && a.index.Cursor(log).Records < needed[log] {
			found = append(found, Finding{Damaged, manifest.Path(log), fmt.Sprintf("it ends after %d of at least %d records", a.index.Cursor(log).Records, needed[log])})
		}
	}
	if name := archive.InventoryPath(a.index.Epoch); a.inventoryErr != nil {
		found = append(found, findingOf(name, a.inventoryErr))
	} else if a.misplaced() {
		found = append(found, Finding{Damaged, name, "it is of another cluster than the manifest"})
	}
	return found, nil
}

// checkCheckpoint adds a checkpoint's positions to those that are needed. Read on to
// where the logs have been, it must have the same files as they have.
func (a *ownAccount) checkCheckpoint(c manifest.Checkpoint, needed manifest.Positions) error {
	x, err := archive.ReadCheckpoint(a.archive, c)
	if err != nil {
		return err
	}
	if a.index.Cluster != 0 && x.Cluster != a.index.Cluster || x.Epoch != a.index.Epoch {
		return errors.New("it is of another cluster or epoch than the logs")
	}
	for log, records := range x.Whole() {
		if records > 2 { // The last may have been read although its sync had failed, and the first two are written together.
			needed[log] = max(needed[log], records-1)
		}
	}
	for _, log := range ordered.Keys(a.logs) {
		_ = readLog(a.archive, x, log, func([]manifest.Retired) {}) // the log's own reading reports a fault
	}
	if !maps.Equal(x.Whole(), a.index.Whole()) || !maps.Equal(x.Seen(), a.index.Whole()) || len(a.index.Behind(needed)) > 0 {
		return nil // the logs are growing, or damaged
	}
	same := func(f, g manifest.File) bool {
		return f.Path == g.Path && f.Span == g.Span && f.Events == g.Events && f.Bytes == g.Bytes && f.Adopted == g.Adopted && f.Layout == g.Layout
	}
	for _, life := range slices.Concat(x.Lives(), a.index.Lives()) {
		if !slices.EqualFunc(x.Files(life, event.Always), a.index.Files(life, event.Always), same) {
			return fmt.Errorf("it has other files in %s than the logs have", life.Dir())
		}
	}
	return nil
}

// damagedLines names each line of a log at which a reading would stop.
func (a *ownAccount) damagedLines(log string, first error) (found []Finding) {
	name := manifest.Path(log)
	_, inDirectory := archive.DirectoryOf(a.archive)
	switch {
	case errors.Is(first, manifest.ErrOtherCatalog):
		return []Finding{{Damaged, name, "it is of another cluster than the other logs"}}
	case errors.Is(first, manifest.ErrTrimmed):
		return []Finding{trimmed(log)}
	case !inDirectory: // its lines are the catalog's
		return []Finding{findingOf(name, first)}
	}
	err := archive.Stream(a.archive, name, func(r *io.SectionReader) error {
		lines, expected := bufio.NewReader(r), uint64(1)
		for number := 1; ; number++ {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			record, err := manifest.Parse(line)
			_, end := lines.Peek(1)
			switch {
			case err != nil && end != nil && bytes.IndexByte(line, 0) >= 0: // a power cut has torn it
			case err != nil:
				found = append(found, Finding{Damaged, name, fmt.Sprintf("line %d: %v", number, err)})
			case expected != 0 && record.Seq != expected:
				found = append(found, Finding{Damaged, name, fmt.Sprintf("line %d: it has record %d, where %d belongs", number, record.Seq, expected)})
			}
			expected = record.Seq + 1
			if err != nil {
				expected = 0 // it may have been two lines, or half of one
			}
		}
	})
	if !errors.Is(err, io.EOF) || len(found) == 0 {
		found = append(found, findingOf(name, first))
	}
	return found
}

package backup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Change is what a run lacks of the one before, apart from what has expired.
type Change struct {
	// Previous is the run before, which has it all.
	Previous  Run
	Destroyed []manifest.Life
	Lost      []Loss
}

// Loss is events of a story that have neither expired nor been destroyed, and are gone.
type Loss struct {
	manifest.Life
	Events int64
}

func (l Loss) Error() string {
	return fmt.Sprintf("the cluster lacks %d of the events that the backup has of story %q of chronicle %q", l.Events, l.Story, l.Chronicle)
}

// SourceError stops a run whose cluster has lost events without anybody accepting that, as
// when all its disks have been put back from a snapshot. The backup is as it was.
type SourceError struct{ Losses []Loss }

func (e *SourceError) Error() string {
	faults := make([]error, len(e.Losses))
	for i, loss := range e.Losses {
		faults[i] = loss
	}
	return errors.Join(firstFew(faults)...).Error()
}

// succession says what has become of the stories of one inventory in a later one.
type succession struct {
	byDir        map[string]*wire.Inventory_Story
	incarnations map[uint64]bool
}

func successionIn(after *wire.Inventory) succession {
	s := succession{map[string]*wire.Inventory_Story{}, map[uint64]bool{}}
	for _, story := range after.Stories {
		s.byDir[manifest.LifeOf(story).Dir()], s.incarnations[story.Incarnation] = story, true
	}
	return s
}

// ended reports whether a life is over, and no earlier one has come back in its place.
func (s succession) ended(life manifest.Life) bool {
	heir := s.byDir[life.Dir()]
	return !s.incarnations[life.Incarnation] && (heir == nil || heir.Incarnation > life.Incarnation)
}

// wentBack reports whether the catalog has gone back to before the previous run, if there is one. Only the catalog
// can tell, since its counters leap at random and may have caught up. But stamps do not outlast a rebuild.
func wentBack(source Source, previous, b *Backup) (bool, error) {
	if previous == nil {
		return false, nil
	}
	before, after := previous.Inventory, b.Inventory
	if before.Stamp != nil && previous.SourceEpoch == b.SourceEpoch {
		return source.HasForgotten(before.Stamp)
	}
	return after.Incarnations < before.Incarnations || after.Clients < before.Clients || after.Process < before.Process, nil
}

// compare holds a new run against the one before, event by event where it has other files.
// Sound has a key for each file that can be read. A catalog that has gone back may have
// forgotten any story, so none counts as destroyed. It blocks, and belongs inside Offload.
func (d directory) compare(before, after *Backup, sound map[string]string, wentBack bool) (Change, error) {
	if before == nil {
		return Change{}, nil
	}
	change, stories := Change{Previous: before.Run}, successionIn(after.Inventory)
	still := map[string]bool{}
	for f := range after.All() {
		still[f.Path] = true
	}
	for _, story := range before.Inventory.Stories {
		life := manifest.LifeOf(story)
		if !wentBack && stories.ended(life) {
			change.Destroyed = append(change.Destroyed, life)
			continue
		}
		floor, files := story.Floor, []manifest.File(nil)
		if heir := stories.byDir[life.Dir()]; heir != nil {
			floor, files = max(floor, heir.Floor), after.Files[manifest.LifeOf(heir)]
		}
		dropped := slices.DeleteFunc(slices.Clone(before.Files[life]), func(f manifest.File) bool {
			_, readable := sound[f.Path]
			return still[f.Path] || f.Span.End <= floor || !readable
		})
		lacking, err := scan.CountLacking(d, dropped, files, floor)
		if err != nil {
			return Change{}, fmt.Errorf("cannot compare the cluster with the last run: %w", err)
		}
		if lacking > 0 {
			change.Lost = append(change.Lost, Loss{life, lacking})
		}
	}
	return change, nil
}

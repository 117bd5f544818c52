package rebuild

import (
	"fmt"
	"strconv"

	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// shape is a class as far as an object's pieces show it, which is without labels.
type shape struct{ width, level int }

func (s shape) String() string {
	if s.width == 0 {
		return strconv.Itoa(min(s.level+1, class.MaxCopies))
	}
	return fmt.Sprintf("@%d+%d", s.width, max(s.level, 1))
}

// shapeOf goes by the highest part, since those before it may be on an absent store.
func shapeOf(pieces []class.Piece) shape {
	found := shape{level: -1}
	for _, p := range pieces {
		if width := p.Part.Width(); width == 0 && found.width == 0 {
			found.level++
		} else if width > 0 && p.Part.Index()+1-width > found.level {
			found = shape{width, p.Part.Index() + 1 - width}
		}
	}
	return found
}

// inferClasses does without an inventory. It gives each chronicle the class of its safest file, so
// that the planner lowers no file's redundancy, and makes the commonest of those the default.
//
// Nothing then says which stores there were. But if a file can be on absent stores alone, others
// will be down to their last pieces.
func (s inStores) inferClasses(ev *evidence) error {
	there, err := list(s.Env, s.tree, nil)
	if err != nil {
		return err
	}
	paths := there.paths()
	pieces := make([][]class.Piece, len(paths))
	err = each(s.Env, len(paths), func(int64, int64) {}, func(i int) (err error) {
		pieces[i], err = s.tree.Pieces(paths[i])
		return err
	})
	if err != nil {
		return err
	}
	shapes := map[string]shape{}
	for i, file := range paths {
		chronicle, level := storyOf(file).chronicle, class.Level(pieces[i])
		if best, known := shapes[chronicle]; level >= 0 && (!known || shapeOf(pieces[i]).level > best.level) {
			shapes[chronicle] = shapeOf(pieces[i])
		}
		if level == 0 && len(ev.doubts) == 0 {
			ev.doubts = append(ev.doubts, Finding{Missing, "the list of stores", "there is no inventory, and " + file + " has no piece to spare, so a store may be absent"})
		}
	}
	ev.classes, ev.storesAbsent = classesOf(shapes), true
	return nil
}

func classesOf(shapes map[string]shape) (classes []*wire.Class) {
	counts, usual := map[shape]int{}, shape{}
	for s := range ordered.Values(shapes) {
		counts[s]++
		if counts[s] > counts[usual] {
			usual = s
		}
	}
	if len(shapes) > 0 {
		classes = append(classes, &wire.Class{Expression: usual.String(), Mode: class.Standard.String()})
	}
	for _, chronicle := range ordered.Keys(shapes) {
		if shapes[chronicle] != usual {
			classes = append(classes, &wire.Class{Chronicle: &chronicle, Expression: shapes[chronicle].String(), Mode: class.Standard.String()})
		}
	}
	return classes
}

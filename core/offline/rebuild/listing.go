package rebuild

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

// storyName is a story's, whichever its life.
type storyName struct{ chronicle, story string }

func (n storyName) dir() string { return name.Dir(n.chronicle, n.story) }

// folder is a story's directory.
type folder struct {
	storyName
	files []string // the sorted names of its HDF5 files
	link  error    // if it, or its chronicle's, is a symbolic link
}

// listing is every story's directory, by path.
type listing struct {
	folders []folder
	links   []Finding
}

func list(e env.Env, a archive.Tree, progress Progress) (l listing, err error) {
	offload(e, func() { err = l.listFolders(a) })
	if err != nil {
		return l, err
	}
	err = each(e, len(l.folders), progress.of("listing", "story"), func(i int) error { return l.folders[i].list(a) })
	for _, f := range l.folders {
		if f.link != nil {
			l.links = append(l.links, findingOf(f.dir(), f.link))
		}
	}
	return l, err
}

func (l *listing) listFolders(a archive.Tree) error {
	chronicles, err := a.List(".")
	for _, dir := range chronicles {
		chronicle, ok := nameOf(dir)
		if !ok {
			continue
		}
		stories, err := a.List(dir)
		switch {
		case errors.Is(err, env.ErrSymlink):
			l.links = append(l.links, findingOf(dir, err))
		case dir == "lost+found" && errors.Is(err, fs.ErrPermission): // the archive has a file system to itself
		case err != nil:
			return err
		}
		for _, dir := range stories {
			if story, ok := nameOf(dir); ok {
				l.folders = append(l.folders, folder{storyName: storyName{chronicle, story}})
			}
		}
	}
	return err
}

func nameOf(dir string) (string, bool) {
	unescaped, ok := name.Unescape(dir)
	return unescaped, ok && name.Check(unescaped) == nil
}

func (f *folder) list(a archive.Tree) error {
	names, err := a.List(f.dir())
	if errors.Is(err, env.ErrSymlink) {
		f.link, err = err, nil
	}
	f.files = slices.DeleteFunc(names, func(base string) bool { return !strings.HasSuffix(base, ".h5") })
	return err
}

func (f *folder) paths() []string {
	dir, paths := f.dir()+"/", make([]string, len(f.files))
	for i, base := range f.files {
		paths[i] = dir + base
	}
	return paths
}

func (l *listing) paths() (paths []string) {
	for _, f := range l.folders {
		paths = append(paths, f.paths()...)
	}
	return paths
}

// reachable is above every value that a counter or a clock gets to. Following a higher
// one, such as the client id of a named load, would leave a counter no room.
const reachable = 1 << 62

func raise(counter *uint64, used uint64) {
	if used < reachable {
		*counter = max(*counter, used)
	}
}

// counters returns the highest values in the files' names, whoever wrote them. A
// destroy goes by those names, so it must cover them all, and no earlier one any.
func (l *listing) counters() *wire.Inventory {
	used := &wire.Inventory{}
	for _, f := range l.folders {
		for _, base := range f.files {
			if n, ok := archive.ParseFileName(base); ok {
				raise(&used.Incarnations, n.Incarnation)
				raise(&used.Process, n.Process)
			}
		}
	}
	return used
}

// layout guesses at that of an archive without an inventory.
func (l listing) layout() wire.Layout {
	if slices.ContainsFunc(l.paths(), archive.InColumns) {
		return wire.Layout_COLUMNS
	}
	return wire.Layout_CHRONOLOG
}

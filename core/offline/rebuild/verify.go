package rebuild

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Verdict is what Verify has found.
type Verdict struct {
	Findings      []Finding // by path
	Files, Events int64     // that were found sound
	// Unchecked is how many of those files have no checksums.
	Unchecked int64
	// ChronoLog says that the archive is ChronoLog's, and has not been adopted.
	ChronoLog bool
	// Backup says that it is a backup, which the next run mends.
	Backup bool
	// InStores says that the files are objects in stores.
	InStores bool
}

// account is a manifest, ours or ChronoLog's, as Verify uses it. It may be read while
// it is written. Its methods belong inside Offload.
type account interface {
	// catchUp reads what is new.
	catchUp() error
	// live returns the files that replays would read, each with the test of its content.
	live() map[string]func(content) error
	// excuses reports whether a file that is not live may be there all the same.
	excuses(story storyName, path string) bool
	// faults returns what is wrong with the manifest itself.
	faults() ([]Finding, error)
}

// verifier is one run of Verify.
type verifier struct {
	env     env.Env
	archive archive.Tree
	account account
	Verdict
}

// Verify checks an archive against its manifest, and writes nothing. A running cluster
// gives a file its name a moment before its record, and removes a destroyed story's
// before it says so, so what looks like either has the given time to come right.
func Verify(e env.Env, d archive.Directory, patience time.Duration, progress Progress) (*Verdict, error) {
	v := &verifier{env: e, archive: d}
	return v.run(func(there []string) (account, error) { return v.openAccount(d, there) }, patience, progress)
}

// VerifyStores is Verify for the archive of a cluster with stores. It reads each file as a
// player would, and leaves the other pieces to the stores' own checks.
func VerifyStores(site Site, patience time.Duration, progress Progress) (*Verdict, error) {
	catalog, err := site.Session.InventoryDespiteDoubt()
	if err != nil {
		return nil, err
	}
	if catalog.Epoch.GetFounding() || wire.Orphaned(catalog.Predecessors, catalog.Epoch) {
		return nil, errors.New("the catalog has no manifest of the stores' files yet; run 'tidemark archive rebuild', or finish the restore")
	}
	v := &verifier{env: site.Env, archive: site.Archive, Verdict: Verdict{InStores: true}}
	return v.run(func(there []string) (account, error) { return newStoresAccount(site.Archive, there, catalog) }, patience, progress)
}

func (v *verifier) run(open func(there []string) (account, error), patience time.Duration, progress Progress) (*Verdict, error) {
	e := v.env
	there, err := list(e, v.archive, progress)
	if err != nil {
		return nil, err
	}
	progress.of("reading the manifest", "")
	offload(e, func() { v.account, err = open(there.paths()) })
	if err != nil {
		return nil, err
	}
	_, v.ChronoLog = v.account.(*legacyAccount)
	var live map[string]func(content) error
	e.Offload(func() { live = v.account.live() })
	suspects, err := v.checkFiles(live, progress)
	for _, f := range there.folders {
		for _, file := range f.paths() {
			// A backup also has the files of its other runs.
			if live[file] == nil && !v.Backup && !v.account.excuses(f.storyName, file) {
				suspects = append(suspects, Finding{Unrecorded, file, "no record names it, so replays leave it out"})
			}
		}
	}
	if err == nil {
		suspects, err = v.outwait(suspects, patience)
	}
	if err == nil {
		offload(e, func() { v.Findings, err = v.account.faults() })
	}
	v.Findings = slices.Concat(v.Findings, suspects, there.links)
	slices.SortStableFunc(v.Findings, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	return &v.Verdict, err
}

func (v *verifier) checkFiles(live map[string]func(content) error, progress Progress) (suspects []Finding, _ error) {
	paths := ordered.Keys(live)
	found := make([]content, len(paths))
	err := each(v.env, len(paths), progress.of("checking", "file"), func(i int) error {
		found[i] = examine(v.archive, paths[i])
		found[i].err = live[paths[i]](found[i])
		return nil
	})
	for _, c := range found {
		if c.err != nil {
			suspects = append(suspects, findingOf(c.Path, c.err))
			continue
		}
		v.Files, v.Events = v.Files+1, v.Events+c.Events
		if c.Adopted {
			v.Unchecked++
		}
	}
	return suspects, err
}

// outwait returns the suspects that still are, once files have stopped vanishing
// from their directories.
func (v *verifier) outwait(suspects []Finding, patience time.Duration) (_ []Finding, err error) {
	var before map[string][]string
	for first := true; len(suspects) > 0; first = false {
		var now map[string][]string
		offload(v.env, func() { suspects, now, err = v.lookAgain(suspects) })
		passing := slices.ContainsFunc(suspects, func(f Finding) bool { return f.Fault != Damaged })
		if err != nil || !passing || !first && !shrunk(before, now) {
			break
		}
		before = now
		v.env.Sleep(patience)
	}
	return suspects, err
}

// lookAgain also returns what the suspects' directories have now.
func (v *verifier) lookAgain(suspects []Finding) (left []Finding, dirs map[string][]string, err error) {
	dirs = map[string][]string{}
	for _, f := range suspects {
		if _, listed := dirs[path.Dir(f.Path)]; !listed {
			names, err := v.archive.List(path.Dir(f.Path))
			if err != nil && !errors.Is(err, env.ErrSymlink) {
				return nil, nil, err
			}
			dirs[path.Dir(f.Path)] = names
		}
	}
	if err := v.account.catchUp(); err != nil {
		return nil, nil, err
	}
	live := v.account.live()
	return slices.DeleteFunc(suspects, func(f Finding) bool {
		if f.Fault != Unrecorded {
			return live[f.Path] == nil
		}
		_, there := slices.BinarySearch(dirs[path.Dir(f.Path)], path.Base(f.Path))
		return !there || live[f.Path] != nil || v.account.excuses(storyOf(f.Path), f.Path)
	}), dirs, nil
}

func shrunk(before, now map[string][]string) bool {
	for dir, names := range now {
		if len(names) < len(before[dir]) {
			return true
		}
	}
	return false
}

func storyOf(file string) (n storyName) {
	dir := path.Dir(file)
	n.chronicle, _ = nameOf(path.Dir(dir))
	n.story, _ = nameOf(path.Base(dir))
	return n
}

// openAccount reads the manifest that the archive goes by.
func (v *verifier) openAccount(d archive.Directory, there []string) (_ account, err error) {
	v.Backup, err = IsBackup(d)
	if err != nil {
		return nil, err
	}
	ours, err := newOwnAccount(d, there, v.Backup)
	if err != nil {
		return nil, err
	}
	if len(ours.logs) > 0 || ours.index.Epoch > 0 {
		return ours, nil
	}
	switch legacy, err := newLegacyAccount(d); {
	case err != nil || legacy.manifest.Found() || legacy.damage != nil:
		return legacy, err
	case len(there) == 0 && ours.inventory == nil && ours.inventoryErr == nil:
		return nil, errors.New("it has no manifest, and no story with a file; name an archive's root")
	default:
		return ours, nil
	}
}

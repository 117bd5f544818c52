package rebuild

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/chronolog"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Adopt takes over an archive of ChronoLog's, and changes none of its files or logs.
// Each story becomes one new incarnation.
func Adopt(site Site, o Options) (*Report, error) {
	directory, err := site.directory()
	if err != nil {
		return nil, err
	}
	catalog, err := site.Session.InventoryDespiteDoubt() // with --data, no witness runs that could vouch for it
	if err != nil {
		return nil, err
	}
	if epoch := catalog.Epoch; epoch.GetAdopted() > 0 && !epoch.Founding {
		return site.adoptAgain(directory, catalog, o.Manage)
	}
	there, err := list(site.Env, directory, o.Progress)
	if err != nil {
		return nil, err
	}
	stories, err := site.adoptees(directory, there, o.Progress)
	if err != nil {
		return nil, err
	}
	used := there.counters()
	used.Layout = there.layout()
	f, err := site.Begin(wire.Founding_ADOPTION, used)
	if err != nil {
		return nil, err
	}
	found := contents{}
	if err := found.examine(site.Env, directory, pathsOf(stories), o.Progress); err != nil {
		return nil, err
	}
	p := planAdoption(stories, found, there, f.head.Incarnations)
	if len(p.losses) > 0 && !o.AcceptLoss {
		return nil, LossError(p.losses)
	}
	p.roll.Epoch.Manage = o.Manage
	report := &Report{}
	report.count(p)
	o.Progress.of("writing the manifest", "")
	return report, f.finishAdoption(directory, p, stories)
}

// adoptees returns ChronoLog's stories, if they may be adopted.
func (s Site) adoptees(d archive.Directory, there listing, progress Progress) ([]chronolog.Story, error) {
	asked, err := s.Ask(wire.Founding_ADOPTION)
	if err != nil {
		return nil, err
	}
	var ev *evidence
	progress.of("reading ChronoLog's manifest", "")
	offload(s.Env, func() { ev, err = gather(d, asked.Founding.Since) })
	switch {
	case err != nil:
		return nil, err
	case ev.logs > 0 || ev.inventory != nil:
		return nil, errOurs
	case ev.legacyErr != nil:
		return nil, fmt.Errorf("%w\nthat line may have published or deleted files; mend it, or take it out", ev.legacyErr)
	}
	stories := ev.legacy.Stories()
	if err := s.checkTheirs(stories, there, progress); err != nil {
		return nil, err
	}
	if !ev.legacy.Found() {
		return nil, errors.New("the archive has no log of ChronoLog 3.3 in %manifest; name its root, " +
			"or for the flat layout of earlier releases use 'tidemark archive import'")
	}
	for _, story := range stories {
		if err := name.Check(story.Chronicle, story.Name); err != nil {
			return nil, err
		}
	}
	return stories, nil
}

var errOurs = errors.New("the archive is already that of another Tidemark catalog; use its data directory, or if it is lost run 'tidemark archive rebuild'")

// checkTheirs returns errOurs if a file that ChronoLog's logs do not have is ours,
// which may be all that is left of an earlier adoption.
func (s Site) checkTheirs(stories []chronolog.Story, there listing, progress Progress) error {
	live := slices.Sorted(slices.Values(pathsOf(stories)))
	others := slices.DeleteFunc(there.paths(), func(path string) bool { _, found := slices.BinarySearch(live, path); return found })
	return each(s.Env, len(others), progress.of("looking at unrecorded files", "file"), func(i int) error {
		if ours, err := IsOurs(s.Archive, others[i]); !ours {
			return err
		}
		return errOurs
	})
}

func pathsOf(stories []chronolog.Story) (paths []string) {
	for _, s := range stories {
		for _, f := range s.Files {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// againstLegacy returns the file's error, or else one if it is not what ChronoLog recorded.
func (c content) againstLegacy(record chronolog.File) error {
	return c.against(manifest.File{Events: record.Events, Span: event.Always})
}

// planAdoption counts on from an incarnation that is above those in the files' names.
func planAdoption(stories []chronolog.Story, found contents, there listing, incarnations uint64) plan {
	roll := &wire.Inventory{Incarnations: incarnations + 1} // so that even an empty adoption leaves its mark
	p, taken := plan{roll: roll, files: map[uint64][]File{}}, map[string]bool{}
	for i, s := range stories {
		if i == 0 || s.Chronicle != stories[i-1].Chronicle {
			roll.Chronicles = append(roll.Chronicles, &wire.Inventory_Chronicle{Name: s.Chronicle})
		}
		roll.Incarnations++
		roll.Stories = append(roll.Stories, &wire.Inventory_Story{Chronicle: s.Chronicle, Name: s.Name, Incarnation: roll.Incarnations})
		for _, record := range s.Files {
			c := found.of(record.Path)
			if err := c.againstLegacy(record); err != nil {
				p.losses = append(p.losses, findingOf(c.Path, err))
			} else if c.Events > 0 {
				p.files[roll.Incarnations], taken[c.Path] = append(p.files[roll.Incarnations], File{File: c.File}), true
			}
		}
	}
	roll.Epoch = &wire.Epoch{Adopted: roll.Incarnations}
	p.left = slices.DeleteFunc(there.paths(), func(path string) bool { return taken[path] })
	return p
}

func (f *Founding) finishAdoption(d archive.Directory, p plan, stories []chronolog.Story) error {
	var now []chronolog.Story
	err := env.Do(f.Env, func() (err error) {
		err = setAside(d, f.head.Epoch.Number)
		if err == nil { // what an interrupted run has written
			now, err = chronolog.Read(d.FS)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !slices.Equal(pathsOf(now), pathsOf(stories)) {
		return errors.New("the archive has changed meanwhile; stop ChronoLog's graphers, and run this again")
	}
	unadopted := slices.Clone(p.left)
	for _, loss := range p.losses {
		unadopted = append(unadopted, loss.Path)
	}
	if err := f.writeUnadopted(unadopted); err != nil {
		return err
	}
	return f.Finish(p.roll, p.files)
}

// adoptAgain changes nothing, unless the files are to be managed from now on.
func (s Site) adoptAgain(d archive.Directory, catalog *wire.Inventory, manage bool) (*Report, error) {
	epoch := catalog.Epoch
	owner, err := env.Get(s.Env, func() (uint64, error) { return ownerOf(d, []string{manifest.BaseLog(epoch.Number)}) })
	switch {
	case err != nil:
		return nil, err
	case owner != catalog.Cluster:
		return nil, errors.New("this catalog has adopted another archive, or this one has lost its manifest; " +
			"'tidemark archive import' copies a second one in, and 'tidemark archive rebuild' makes a manifest again")
	case manage && !epoch.Manage:
		if _, err := s.Session.StepFounding(&wire.FoundingRequest{Step: wire.FoundingRequest_MANAGE}); err != nil {
			return nil, err
		}
		epoch.Manage = true
	}
	if manage { // cluster clean goes by the inventory, and no grapher may be there to keep it
		draft := archive.FileName{Process: epoch.AfterProcess, Sequence: s.Env.Random()}
		err = env.Do(s.Env, func() error {
			if kept, _ := archive.ReadInventory(d); kept.GetEpoch().GetManage() {
				return nil
			}
			return archive.WriteInventory(d, catalog, draft)
		})
	}
	return &Report{Inventory: catalog, Repeated: true}, err
}

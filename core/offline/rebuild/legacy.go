package rebuild

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/chronolog"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// legacyAccount is the manifest of an archive that ChronoLog still has.
type legacyAccount struct {
	archive   archive.Directory
	manifest  chronolog.Manifest
	damage    error
	published map[string]bool // with those that a delete has covered since
}

func newLegacyAccount(d archive.Directory) (*legacyAccount, error) {
	a := &legacyAccount{archive: d, published: map[string]bool{}}
	return a, a.catchUp()
}

func (a *legacyAccount) catchUp() error {
	a.archive.Revalidate(manifest.Path("any"))
	a.damage = a.manifest.CatchUp(a.archive.FS)
	if a.damage != nil && !lasting(a.damage) {
		return a.damage
	}
	contents, err := a.archive.Contents()
	for _, log := range contents.Logs {
		err = errors.Join(err, archive.Stream(a.archive, manifest.Path(log), a.notePublished))
	}
	return err
}

func (a *legacyAccount) notePublished(r *io.SectionReader) error {
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var record struct{ Op, File string }
		if json.Unmarshal(line, &record) == nil && record.Op == manifest.OpPublish {
			a.published[record.File] = true
		}
	}
}

func (a *legacyAccount) live() map[string]func(content) error {
	live := map[string]func(content) error{}
	for _, s := range a.manifest.Stories() {
		for _, f := range s.Files {
			live[f.Path] = func(c content) error { return c.againstLegacy(f) }
		}
	}
	return live
}

func (a *legacyAccount) excuses(_ storyName, path string) bool { return a.published[path] }

// faults has the first damaged line of each log.
func (a *legacyAccount) faults() (found []Finding, _ error) {
	if a.damage != nil {
		for line := range strings.SplitSeq(a.damage.Error(), "\n") {
			log, cause, _ := strings.Cut(line, ", ")
			found = append(found, Finding{Damaged, log, cause})
		}
	}
	return found, nil
}

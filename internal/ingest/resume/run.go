package resume

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// formatVersion is part of every name.
const formatVersion = 1

// A Catalog remembers the first value that each name is given, for a week. It is the times of a story's loads.
type Catalog interface {
	// Get returns a name's value.
	Get(ctx context.Context, name string) (value int64, found bool, err error)
	// Add gives a name a value that is not negative, unless the name has one. It returns the value that holds.
	Add(ctx context.Context, name string, value int64) (first int64, err error)
}

// A Key names the load, and the part of it, that a line is appended to under its own number.
type Key struct {
	Load string
	Part int
}

// A Run is one run of a load, through its files in turn.
type Run struct {
	catalog Catalog
	name    string
	several bool
	now     func() time.Time

	known  map[string]instalment // It spares files that begin alike from asking for the same instalments.
	taken  map[string]bool       // It has the first instalments of this run's files, which no other of them continues.
	latest int64                 // It is the latest time that the run has used.

	// A load may have been begun with keys from its lines' numbers alone, as over HTTP, which leaves no
	// digest of its files. They are taken to be the files of the first run that gets to its end.
	asked, numbered, adopting bool
}

// NewRun begins a run of the named load. Several says that it has more than one file.
func NewRun(catalog Catalog, name string, several bool, now func() time.Time) *Run {
	return &Run{catalog: catalog, name: name, several: several, now: now, known: map[string]instalment{}, taken: map[string]bool{}}
}

// End comes after the End of the last file.
func (r *Run) End(ctx context.Context) (err error) {
	if r.adopting {
		_, err = r.catalog.Add(ctx, r.derive("adopted"), 1)
	}
	return err
}

// derive returns a name that belongs to the load. No command line or header can have its NUL.
func (r *Run) derive(kind string, from ...any) string {
	return fmt.Sprintf("\x00%x", sha256.Sum256(fmt.Appendf(nil, "%d %q %s %v", formatVersion, r.name, kind, from)))
}

// firstName returns the name of a file's first instalment. The files that were begun on one day with the same
// line are numbered from 0. The catalog forgets a whole day at once, so those numbers have no gap.
func (r *Run) firstName(firstLine uint64, day int64, number int) string {
	return r.derive("first", firstLine, day, number)
}

func (r *Run) nameAfter(in instalment) string { return r.derive("next", in.name, in.time) }
func (r *Run) sealName(in instalment) string  { return r.derive("seal", in.name, in.time) }
func (r *Run) partName(in instalment) string  { return r.derive("part", in.name, in.time) }

// askNumbered finds out, once, whether the load has lines that were keyed by their numbers alone.
func (r *Run) askNumbered(ctx context.Context) (err error) {
	if r.asked {
		return nil
	}
	r.asked = true
	_, r.numbered, err = r.catalog.Get(ctx, r.name)
	if err != nil || !r.numbered {
		return err
	}
	_, adopted, err := r.catalog.Get(ctx, r.derive("adopted"))
	r.adopting = !adopted
	return err
}

func (r *Run) find(ctx context.Context, name string) (in instalment, found bool, err error) {
	if known, ok := r.known[name]; ok {
		return known, true, nil
	}
	in = instalment{name: name, key: Key{Load: name}}
	in.time, found, err = r.catalog.Get(ctx, name)
	if err != nil || !found {
		return in, false, err
	}
	in.seal, in.sealed, err = r.catalog.Get(ctx, r.sealName(in))
	if err != nil {
		return in, false, err
	}
	if r.numbered {
		part, adopted, err := r.catalog.Get(ctx, r.partName(in))
		if err != nil {
			return in, false, err
		} else if adopted {
			in.key = Key{r.name, int(part)}
		}
	}
	r.known[name] = in
	return in, true, nil
}

// enter makes an instalment of the first lines, unless another run has just made one under that name.
// The name comes last, so a run that is interrupted leaves either a whole instalment or none.
func (r *Run) enter(ctx context.Context, name string, part int, queue []line) (instalment, error) {
	in := newInstalment(name, max(r.now().UnixNano()/tick, r.latest/tick+1), queue)
	in.key, in.sealed = Key{Load: name}, true
	if _, err := r.catalog.Add(ctx, r.sealName(in), in.seal); err != nil {
		return in, err
	}
	if r.adopting {
		in.key = Key{r.name, part}
		if _, err := r.catalog.Add(ctx, r.partName(in), int64(part)); err != nil {
			return in, err
		}
	}
	first, err := r.catalog.Add(ctx, name, in.time)
	if err == nil && first != in.time {
		in, _, err = r.find(ctx, name)
	}
	return in, err
}

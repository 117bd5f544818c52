package ship

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// packedEndings are those of compressed files.
var packedEndings = []string{".gz", ".zst", ".xz", ".bz2"}

// A rotation is a file's name taken apart.
type rotation struct {
	// name is the file's, and plain is that without the ending of a compressor.
	name, plain string
	// log is the name that the file had while it was live.
	log    string
	kind   rotationKind
	number int    // It is that of a numbered rotation.
	date   string // It is that of a dated rotation.
	packed bool
}

type rotationKind int

const (
	unmarked rotationKind = iota // app.log, app.log.gz
	numbered                     // app.log.1, app.1.log
	dated                        // app.log-20260301, app-2026-03-01T10-00-00.log
	old                          // app.log.old
	moving                       // app.log.tmp, which logrotate's renamecopy is about to copy and remove
)

var (
	datedName = regexp.MustCompile(
		`^(.+?)[-._]((?:20\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d|[12]\d{9}\b)(?:[-_.T:]?\d+)*)(\.[A-Za-z]\w*)?$`)
	numberedName = regexp.MustCompile(`^(.+)\.(\d{1,4})(\.[A-Za-z]\w*)?$`)
)

func parseRotation(name string) (r rotation) {
	r.name = name
	if ending := path.Ext(name); slices.Contains(packedEndings, ending) && ending != name {
		name, r.packed = strings.TrimSuffix(name, ending), true
	}
	r.plain, r.log = name, name
	if stem, ok := strings.CutSuffix(name, ".old"); ok && stem != "" {
		r.log, r.kind = stem, old
	} else if stem, ok := strings.CutSuffix(name, ".tmp"); ok && stem != "" {
		r.log, r.kind = stem, moving
	} else if m := datedName.FindStringSubmatch(name); m != nil {
		r.log, r.kind, r.date = m[1]+m[3], dated, m[2]
	} else if m := numberedName.FindStringSubmatch(name); m != nil {
		r.log, r.kind = m[1]+m[3], numbered
		r.number, _ = strconv.Atoi(m[2]) // It has at most four digits.
	}
	return r
}

// isSure reports whether the name could hardly be anything but a rotation. That is not so for rank.0,
// which has a number, or for slurm-20260301.out, whose job id looks like a date.
func (r rotation) isSure() bool {
	markedAtEnd := r.kind != unmarked && strings.HasPrefix(r.plain, r.log)
	return markedAtEnd && (r.packed || r.kind == dated)
}

// sortFiles puts a log's files in the order in which they were written. Names decide if they
// are all of one kind, since a clock may have stepped, and a copy may have a new time.
func sortFiles(files []*file) {
	rank := func(f *file) int {
		switch {
		case f.live:
			return 2
		case f.kind == moving:
			return 1
		}
		return 0
	}
	kinds := map[rotationKind]bool{}
	for _, f := range files {
		if rank(f) == 0 {
			kinds[f.kind] = true
		}
	}
	slices.SortStableFunc(files, func(a, b *file) int {
		byName := cmp.Or(cmp.Compare(b.number, a.number), compareDates(a.date, b.date))
		byTime := cmp.Compare(a.Modified, b.Modified)
		if len(kinds) > 1 {
			return cmp.Or(rank(a)-rank(b), byTime, byName)
		}
		return cmp.Or(rank(a)-rank(b), byName, byTime)
	})
}

// compareDates compares the numbers in two dates in turn.
func compareDates(a, b string) int {
	isSeparator := func(r rune) bool { return r < '0' || r > '9' }
	return slices.CompareFunc(strings.FieldsFunc(a, isSeparator), strings.FieldsFunc(b, isSeparator), func(x, y string) int {
		return cmp.Or(len(x)-len(y), strings.Compare(x, y))
	})
}

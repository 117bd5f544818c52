package ship

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A finder says which logs there are, and which files each has. It is used inside Offload.
type finder struct {
	files    Files
	patterns []string
	oldDir   string
	// known has the path of every log in the state.
	known map[string]bool
	dirs  map[string]*directory
}

// A directory is a listing, with its names taken apart.
type directory struct {
	names []string
	// rotations has, by the name of a log, the files that may be its rotations.
	rotations map[string][]rotation
	err       error
	fresh     bool
}

// forget makes the finder list each directory again before it is next used.
func (f *finder) forget() {
	for dir, d := range f.dirs { // The order does not matter.
		if !d.fresh && len(d.names) == 0 {
			delete(f.dirs, dir)
		}
		d.fresh = false
	}
}

func (f *finder) list(dir string) *directory {
	d := f.dirs[dir]
	if d == nil {
		d = &directory{}
		f.dirs[dir] = d
	}
	if d.fresh {
		return d
	}
	names, err := f.files.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	d.err, d.fresh = err, true
	if slices.Equal(names, d.names) {
		return d
	}
	d.names, d.rotations = names, map[string][]rotation{}
	for _, name := range names {
		r := parseRotation(name)
		if r.kind != unmarked {
			d.rotations[r.log] = append(d.rotations[r.log], r)
		}
		if r.packed {
			d.rotations[r.plain] = append(d.rotations[r.plain], rotation{name: name, plain: r.plain, log: r.plain, packed: true})
		}
	}
	return d
}

func (d *directory) has(name string) bool {
	_, found := slices.BinarySearch(d.names, name)
	return found
}

// discover returns the logs that the patterns find, and what kept it from looking everywhere.
func (f *finder) discover() (logs []string, failure error) {
	for _, pattern := range f.patterns {
		dirs, err := f.files.Dirs(path.Dir(pattern))
		failure = errors.Join(failure, err)
		for _, dir := range dirs {
			d := f.list(dir)
			failure = errors.Join(failure, d.err)
			for _, name := range d.names {
				if log := f.logOf(dir, name, path.Base(pattern)); log != "" {
					logs = append(logs, path.Join(dir, log))
				}
			}
		}
	}
	slices.Sort(logs)
	return slices.Compact(logs), failure
}

func fits(pattern, name string) bool {
	ok, _ := path.Match(pattern, name) // New has checked the pattern.
	return ok
}

// logOf returns the name of the log that a pattern finds through a file, or "". A name that only
// may be a rotation's counts as that if something else shows that there is such a log.
func (f *finder) logOf(dir, name, pattern string) string {
	found := fits(pattern, name)
	switch {
	case !found && !strings.HasPrefix(name, pattern):
		return ""
	case found && f.known[path.Join(dir, name)]:
		return name
	}
	r := parseRotation(name)
	stem, open := strings.CutSuffix(pattern, "*")
	switch {
	case pattern == r.log: // The live file may be absent.
		return r.log
	case !found:
		return ""
	case pattern == name, f.known[path.Join(dir, r.plain)]:
		return r.plain
	case r.isSure(), f.dirs[dir].has(r.log), f.known[path.Join(dir, r.log)], open && fits(stem, r.log):
		return r.log
	}
	return r.plain
}

// errRotating means that a file went between the listing and its Stat. It may be there under another name.
var errRotating = errors.New("the files are being rotated")

// filesOf returns a log's files, oldest first.
func (f *finder) filesOf(log string) (files []*file, _ error) {
	dir, base := path.Dir(log), path.Base(log)
	dirs := []string{dir}
	if path.IsAbs(f.oldDir) {
		dirs = append(dirs, f.oldDir)
	} else if f.oldDir != "" {
		dirs = append(dirs, path.Join(dir, f.oldDir))
	}
	for _, dir := range slices.Compact(dirs) {
		d := f.list(dir)
		if d.err != nil {
			return nil, d.err
		}
		for _, r := range d.rotations[base] {
			beingPacked := r.packed && d.has(r.plain) && f.packs(path.Join(dir, r.name), path.Join(dir, r.plain))
			ofOtherLog := r.kind != unmarked && f.known[path.Join(dir, r.plain)]
			if !beingPacked && !ofOtherLog {
				files = append(files, &file{path: path.Join(dir, r.name), rotation: r})
			}
		}
	}
	files = append(files, &file{path: log, live: true})
	var present []*file
	for _, file := range files {
		var err error
		file.Stat, err = f.files.Stat(file.path)
		switch absent := errors.Is(err, fs.ErrNotExist); {
		case err == nil:
			present = append(present, file)
		case absent && !file.live:
			return nil, errRotating
		case !absent && !errors.Is(err, ErrNotFile):
			return nil, err
		}
	}
	sortFiles(present)
	return withoutLinks(present), nil
}

// packs reports whether a packed file begins as a plain one does. If not, somebody has unpacked an earlier file of that name.
func (f *finder) packs(packedPath, plainPath string) bool {
	packed, plain := &file{files: f.files, path: packedPath, rotation: rotation{packed: true}}, &file{files: f.files, path: plainPath}
	defer packed.close()
	defer plain.close()
	return bytes.HasPrefix(plain.head(Window), packed.head(Window))
}

// withoutLinks leaves each file only the newest of its names. Some programs write to a dated file, and link the log's name to that.
func withoutLinks(files []*file) (distinct []*file) {
	for i, f := range files {
		same := func(g *file) bool { return f.sameFile(g.Stat) && (f.Born != 0 || path.Dir(f.path) == path.Dir(g.path)) }
		if !slices.ContainsFunc(files[i+1:], same) {
			distinct = append(distinct, f)
		}
	}
	return distinct
}

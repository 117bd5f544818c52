package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Disk is a directory that a store keeps pieces in.
type Disk struct {
	Path string // as operators know it
	// Open returns the directory that the path leads to now, and an equal FS for as long as
	// that is the same directory. It belongs inside Offload.
	Open func() (env.FS, error)
}

// A disk has
//
//	%disk.json                      its identity
//	%pulse                          what shows that it has changed under a running store
//	%tmp/                           pieces that are not yet whole
//	%invalid/                       which pieces have been found invalid
//	<object's path>.<size>.<part>   a piece
//
// The names say all that a report needs, so a start opens only the newest pieces.
const (
	// IdentityName is the file by which a directory is known to be a disk.
	IdentityName = "%disk.json"
	diskVersion  = 1
	lostAndFound = "lost+found" // at the root of a file system, and root's alone
)

type identity struct {
	Version int    `json:"version"`
	Cluster uint64 `json:"cluster"`
	ID      uint64 `json:"id"`
}

// Key is a piece of an object.
type Key struct {
	Path string
	Size int64 // the object's
	Part class.Part
}

func keyOf(p *wire.Piece) Key { return Key{p.GetPath(), p.GetSize(), class.Part(p.GetPart())} }

func (k Key) message() *wire.Piece {
	return &wire.Piece{Path: k.Path, Size: k.Size, Part: uint32(k.Part)}
}

// File returns where the piece lies on a disk.
func (k Key) File() string {
	return k.Path + "." + strconv.FormatInt(k.Size, 10) + "." + strings.ReplaceAll(k.Part.String(), ".", "-")
}

// ParseFile undoes File.
func ParseFile(file string) (k Key, ok bool) {
	part := path.Ext(file)
	size := path.Ext(file[:len(file)-len(part)])
	if size == "" {
		return Key{}, false
	}
	k.Path = file[:len(file)-len(part)-len(size)]
	k.Size, _ = strconv.ParseInt(size[1:], 10, 64) // a bad one fails the comparison below
	k.Part, _ = class.ParsePart(strings.ReplaceAll(part[1:], "-", "."))
	return k, k.File() == file && k.valid()
}

func (k Key) valid() bool {
	depth := strings.Count(k.Path, "/")
	return k.Part.Valid() && k.Size >= 0 && fs.ValidPath(k.Path) && depth >= 1 && depth <= 2 && path.Dir(k.Path) != archive.TempDir
}

// bytes returns the length of the piece itself.
func (k Key) bytes() int64 { return k.Part.Bytes(k.Size) }

// errForeign is a fault of a disk that no further try will cure.
var errForeign = errors.New("the directory is left as it is")

// errStranger is a directory that is empty, or is another disk, where the catalog remembers one.
var errStranger = errors.New("the catalog remembers disk")

// identify returns a disk's id, which must be the expected one unless that is 0. Only then
// is an empty directory a new disk, and gets the fresh id.
func identify(disk env.FS, cluster, expected, fresh uint64) (uint64, error) {
	known, err := readIdentity(disk)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := checkEmpty(disk); err != nil {
			return 0, err
		}
		if expected != 0 {
			return 0, fmt.Errorf("it is empty, and %w %x at this path", errStranger, expected)
		}
		return fresh, initialize(archive.Directory{FS: disk}, identity{diskVersion, cluster, fresh})
	case err != nil:
		return 0, err
	case known.Cluster != cluster:
		return 0, otherCluster(known.Cluster)
	case expected != 0 && known.ID != expected:
		return 0, fmt.Errorf("it is disk %x, and %w %x at this path", known.ID, errStranger, expected)
	}
	return known.ID, disk.SyncDir(".")
}

func readIdentity(disk env.FS) (known identity, _ error) {
	d := archive.Directory{FS: disk}
	text, err := archive.ReadAll(d, IdentityName)
	if err != nil {
		return known, err
	}
	again, err := archive.ReadAll(d, IdentityName) // there is no checksum, and one wrong digit would be another disk
	switch {
	case err != nil:
		return known, err
	case string(again) != string(text):
		return known, fmt.Errorf("two readings of %s differ", IdentityName)
	case json.Unmarshal(text, &known) != nil || known.ID == 0:
		return known, fmt.Errorf("%s is damaged; %w", IdentityName, errForeign)
	case known.Version > diskVersion:
		return known, fmt.Errorf("a newer release has written it, in version %d; %w", known.Version, errForeign)
	}
	return known, nil
}

func checkEmpty(disk env.FS) error {
	names, err := disk.List(".")
	for _, name := range names {
		if name != archive.TempDir && name != lostAndFound {
			return fmt.Errorf("it has %q and no %s, so it is neither a store's nor empty; %w", name, IdentityName, errForeign)
		}
	}
	return err
}

func initialize(d archive.Directory, id identity) error {
	if err := d.MakeDirs(archive.TempDir); err != nil {
		return err
	}
	return d.Put(IdentityName, archive.FileName{Process: id.ID}, func(w io.Writer) error { return json.NewEncoder(w).Encode(id) })
}

// survey clears away what is not whole, and returns the pieces in and below a directory. It
// syncs each, since a process that died may have left names there that would not last.
func survey(disk env.FS, dir string) (pieces []Key, err error) {
	names, err := disk.List(dir)
	if errors.Is(err, env.ErrNotDir) || errors.Is(err, env.ErrSymlink) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if dir == archive.TempDir {
		return nil, archive.Directory{FS: disk}.Remove(dir, names...)
	}
	for _, name := range names {
		entry := path.Join(dir, name)
		// A story may have any name, also one that reads as a piece's.
		if key, ok := ParseFile(entry); ok && (strings.Contains(dir, "/") || dir == manifest.Dir) {
			pieces = append(pieces, key)
		} else if !strings.Contains(dir, "/") {
			below, err := survey(disk, entry)
			if err != nil && (entry != lostAndFound || !errors.Is(err, fs.ErrPermission)) {
				return nil, err
			}
			pieces = append(pieces, below...)
		}
	}
	return pieces, disk.SyncDir(dir)
}

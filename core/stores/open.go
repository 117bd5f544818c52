package stores

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/core/wire"
)

// hastyTimeout is how long a reader waits for one store, or for the planner, while it has
// others to turn to.
const hastyTimeout = time.Second

// object is an open object. It goes by the planner's word first. If that fails it asks
// every store, so that reads depend neither on a planner nor on how much it has heard.
type object struct {
	*Archive
	path      string
	reader    *piece.Remote
	canvassed bool
}

// Open implements archive.Archive.
func (a *Archive) Open(path string) (archive.Object, error) {
	o := &object{Archive: a, path: path}
	var err error
	a.env.Resume(func() {
		if reply, _ := askPlanner(a, wire.Locate, &wire.LocateRequest{Path: path}, hastyTimeout); suffice(reply.GetLocations()) {
			o.use(reply, hastyTimeout)
		} else {
			err = o.canvass()
		}
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return o, nil
}

func suffice(locations []*wire.Location) bool { return class.Level(piecesAt(locations)) >= 0 }

func piecesAt(locations []*wire.Location) []class.Piece {
	pieces := make([]class.Piece, len(locations))
	for i, l := range locations {
		pieces[i] = class.Piece{Store: uint64(i), Part: class.Part(l.Part)}
	}
	return pieces
}

// use spreads reads over the pieces, and leaves out those on shunned stores if it can.
func (o *object) use(found *wire.LocateReply, timeout time.Duration) {
	first := o.env.Random() % uint64(len(found.Locations))
	locations, shunned := slices.Concat(found.Locations[first:], found.Locations[:first]), o.shunnedStores()
	isShunned := func(l *wire.Location) bool { return slices.Contains(shunned, string(o.visors.Resolve(l.Address))) }
	if better := slices.DeleteFunc(slices.Clone(locations), isShunned); suffice(better) && !o.canvassed {
		locations = better
	}
	o.reader = piece.NewRemote(o.env, o.caller, o.path, found.Size, locations, o.visors.Resolve)
	o.reader.Timeout, o.reader.Failed = timeout, o.shun
}

// canvass asks every store. It does not wait long for those that it can do without.
func (o *object) canvass() error {
	o.env.Probe("reader asks every store for an object")
	stores, err := o.find(true)
	o.canvassed = true
	if err != nil {
		return err
	}
	shunned := o.shunnedStores()
	rank := func(store string) int { return min(slices.Index(shunned, string(o.visors.Resolve(store))), 0) }
	slices.SortStableFunc(stores, func(a, b string) int { return rank(a) - rank(b) })
	calls := make([]*rpc.Call[wire.LocateReply], len(stores))
	for i, store := range stores {
		calls[i] = wire.ListPieces.Start(o.caller, o.visors.Resolve(store), &wire.LocateRequest{Path: o.path}, nil)
	}
	found, deadline := &wire.LocateReply{}, o.env.Now().Add(hastyTimeout)
	var silent []env.Addr
	for i, call := range calls {
		if rank(stores[i]) == 0 && suffice(found.Locations) {
			deadline = min(deadline, o.env.Now().Add(hastyTimeout/20))
		}
		if reply, err := call.Wait(deadline); err != nil {
			silent = append(silent, o.visors.Resolve(stores[i]))
			o.shun(silent[len(silent)-1], err)
		} else if len(reply.Locations) > 0 {
			found.Size, found.Locations = reply.Size, append(found.Locations, reply.Locations...)
		}
	}
	switch {
	case suffice(found.Locations):
		o.use(found, rpc.CallTimeout/2)
		return nil
	case len(silent) > 0: // it may as well be gone, as after a merge, and a reader finds that out for itself
		return fmt.Errorf("the stores that answer have too little of it, and %v do not: %w", silent, fs.ErrNotExist)
	default:
		return fmt.Errorf("the stores have %d valid pieces of it, which is too few: %w", len(found.Locations), fs.ErrNotExist)
	}
}

func (o *object) Size() (int64, error) { return o.reader.Size, nil }
func (o *object) Close() error         { return nil }

func (o *object) ReadAt(buf []byte, offset int64) (int, error) {
	n := int(min(int64(len(buf)), max(o.reader.Size-offset, 0)))
	err := o.read(buf[:n], offset)
	if err != nil { // an object stays open for long, and its pieces may move more than once
		o.env.Resume(func() { err = o.canvass() })
		if err == nil {
			err = o.read(buf[:n], offset)
		}
	}
	switch {
	case err != nil:
		return 0, err
	case n < len(buf):
		return n, io.EOF
	default:
		return n, nil
	}
}

func (o *object) read(buf []byte, offset int64) error {
	if err := o.reader.ReadAt(buf, offset); err != nil {
		return o.reader.Explain(err)
	}
	if o.reader.Rebuilt == 1 {
		o.env.Resume(func() { o.env.Probe("reader rebuilds from parity") })
	}
	return nil
}

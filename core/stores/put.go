package stores

import (
	"cmp"
	"io"
	"path"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/core/wire"
)

// putTries is how often an object is written while stores fail in the middle of it. The planner
// goes on choosing one that has died until its session ends.
const putTries = 3

// Put streams an object to the stores that the planner chooses. It counts as written only
// if it then has its class's redundancy level. It may call write again, which must give
// the same bytes: what a try leaves behind is surplus, or a start on the repair.
func (a *Archive) Put(object string, draft archive.FileName, write func(io.Writer) error) (err error) {
	sent := false
	for range putTries {
		u := &upload{Archive: a, path: object}
		a.env.Resume(func() { err = u.place() })
		if err != nil {
			err = errs.New(errs.CodeOf(err), "cannot place %s on stores: %w", path.Base(object), err)
		} else {
			err = write(u)
			if err == nil {
				err = u.send(true)
			}
		}
		sent = sent || u.sent
		if err == nil || u.failure == nil {
			break
		}
	}
	if err != nil && sent {
		_ = a.discard(draft.Process, path.Dir(object), []string{path.Base(object)}) // no record names it, so if it stays it only wastes space
	}
	return err
}

// upload is an object on its way.
type upload struct {
	*Archive
	path    string
	targets []target // those that have taken all so far
	level   int
	failure error

	stretch int // how much of the object makes a frame of each piece
	buf     []byte
	size    int64
	sent    bool
}

type target struct {
	addr   env.Addr
	part   class.Part
	disk   uint32
	upload uint64
	offset int64
}

func (u *upload) place() error {
	reply, err := askPlanner(u.Archive, wire.Place, &wire.PlaceRequest{Path: u.path, Avoid: u.shunnedStores()}, rpc.CallTimeout)
	for _, l := range reply.GetLocations() {
		part := class.Part(l.Part)
		u.targets = append(u.targets, target{addr: u.visors.Resolve(l.Address), part: part, disk: l.Disk, upload: u.env.Random()})
		u.stretch = max(u.stretch, piece.FrameBytes*max(part.Width(), 1))
	}
	u.level = int(reply.GetLevel())
	return err
}

func (u *upload) Write(data []byte) (n int, err error) {
	for n < len(data) && err == nil {
		if len(u.buf) == u.stretch {
			err = u.send(false)
		}
		more := min(len(data)-n, u.stretch-len(u.buf))
		u.buf, n = append(u.buf, data[n:n+more]...), n+more
	}
	return n, err
}

// send gives each target its share of what has gathered, and waits for them all.
func (u *upload) send(last bool) error {
	parts := make([]class.Part, len(u.targets))
	for i, t := range u.targets {
		parts[i] = t.part
	}
	bodies := piece.Cut(u.buf, parts)
	u.size, u.buf, u.sent = u.size+int64(len(u.buf)), nil, true // frames keep their bytes
	requests := make([]*wire.WritePieceRequest, len(u.targets))
	for i, t := range u.targets {
		requests[i] = &wire.WritePieceRequest{
			Upload: t.upload, Piece: &wire.Piece{Path: u.path, Size: u.size, Part: uint32(t.part)},
			Disk: t.disk, Offset: t.offset, Checksum: event.Checksum(bodies[i]), Last: last,
		}
	}
	u.env.Resume(func() { u.exchange(requests, bodies) })
	var pieces []class.Piece
	for i, t := range u.targets {
		pieces = append(pieces, class.Piece{Store: uint64(i), Part: t.part}) // each target is a store of its own
	}
	if class.Level(pieces) < u.level {
		return errs.New(errs.Unavailable, "too few stores have taken %s for its class: %v", path.Base(u.path), u.failure)
	}
	return nil
}

func (u *upload) exchange(requests []*wire.WritePieceRequest, bodies [][]byte) {
	calls := make([]*rpc.Call[wire.Empty], len(requests))
	for i, request := range requests {
		request.Cluster = u.cluster
		calls[i] = wire.WritePiece.Start(u.caller, u.targets[i].addr, request, bodies[i])
	}
	// The last request waits for a sync of the whole piece.
	deadline := u.env.Now().Add(rpc.CallTimeout + syncTime(u.size))
	var left []target
	for i, t := range u.targets {
		if _, err := calls[i].Wait(deadline); err != nil {
			u.env.Probe("grapher loses a store in the middle of a write")
			u.shun(t.addr, err)
			u.failure = cmp.Or(u.failure, err)
			continue
		}
		t.offset += int64(len(bodies[i]))
		left = append(left, t)
	}
	u.targets = left
}

// syncTime is what a slow disk may take for so many bytes.
func syncTime(bytes int64) time.Duration { return time.Duration(bytes>>23) * time.Second }

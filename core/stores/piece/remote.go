package piece

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Remote reads an object from stores. It is for offloaded work, so that checksums and
// rebuilding are, and returns to its task only to make calls.
type Remote struct {
	Reader[env.Addr]
	// Timeout is how long a store has to answer.
	Timeout time.Duration
	// Failed, if set, is told by the task of each store that has not.
	Failed func(env.Addr, error)
	// Cause is the last failure.
	Cause error
}

// NewRemote returns a reader of the object at the locations.
func NewRemote(e env.Env, caller *rpc.Caller, path string, size int64, locations []*wire.Location, resolve func(string) env.Addr) *Remote {
	r := &Remote{Reader: Reader[env.Addr]{Size: size}, Timeout: rpc.CallTimeout}
	for _, l := range locations {
		r.Sources = append(r.Sources, Source[env.Addr]{class.Part(l.Part), resolve(l.Address)})
	}
	r.Fetch = func(requests []Request[env.Addr]) [][]byte {
		bodies, sums := make([][]byte, len(requests)), make([]uint32, len(requests))
		e.Resume(func() {
			calls := make([]*rpc.Call[wire.ReadPieceReply], len(requests))
			for i, q := range requests {
				request := &wire.ReadPieceRequest{Piece: &wire.Piece{Path: path, Size: size, Part: uint32(q.Part)}, Offset: q.Offset, Length: q.Length}
				calls[i] = wire.ReadPiece.Start(caller, q.Where, request, nil)
			}
			deadline := e.Now().Add(r.Timeout)
			for i, call := range calls {
				reply, err := call.Wait(deadline)
				bodies[i], sums[i] = call.Body(), reply.GetChecksum()
				if err != nil {
					r.Cause = err
					if r.Failed != nil {
						r.Failed(requests[i].Where, err)
					}
				}
			}
		})
		for i, body := range bodies {
			if event.Checksum(body) != sums[i] {
				bodies[i], r.Cause = nil, fmt.Errorf("what %s sent was damaged on its way", requests[i].Where)
			}
		}
		return bodies
	}
	return r
}

// Explain adds the last failure to an error of the reader.
func (r *Remote) Explain(err error) error {
	return errs.New(errs.Unavailable, "%w: %v", err, cmp.Or(r.Cause, error(errs.NotExist)))
}

package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Bulk moves regions between programs by a faster way than the port, such as
// RDMA. It must be safe for concurrent use.
type Bulk interface {
	// Expose copies buf, and returns a handle, which is not empty, for a peer's Pull. It may block.
	Expose(buf []byte) (handle []byte, err error)
	// Revoke is called once for each handle. It must not wait for a peer.
	Revoke(handle []byte)
	// Pull fills dst. Once it has returned, even with an error, it writes there no more.
	Pull(ctx context.Context, handle, dst []byte) error
}

var (
	errNoBulk     = errors.New("this program has no RDMA")
	errPeerNoBulk = errors.New("the peer offers no RDMA")
)

// exposeBulk returns no handle if the port will have to do.
func (n *Network) exposeBulk(buf []byte) (handle []byte, err error) {
	err = errNoBulk
	if n.options.Bulk != nil {
		handle, err = encrypted{n.options.Bulk}.Expose(buf)
	}
	switch {
	case err == nil:
		n.detours.end(ourselves)
		return handle, nil
	case n.options.RequireBulk:
		return nil, bulkRequired(err)
	case n.options.Bulk != nil && n.detours.begin(ourselves, 0):
		n.options.Log.Warn("offering chunks over TCP alone", "cause", err)
	}
	return nil, nil
}

func bulkRequired(cause error) error {
	return fmt.Errorf("the transport is rdma, so TCP does not stand in: %w", cause)
}

// pullRemote pulls from another program. Where the port may stand in, Bulk gets
// only half of the time, since a fabric that drops packets fails by silence.
func (n *Network) pullRemote(ctx context.Context, r region, dst []byte, timeout time.Duration) error {
	if n.options.RequireBulk {
		if err := n.pullBulk(ctx, r, dst); err != nil {
			return bulkRequired(err)
		}
		return nil
	}
	if n.options.Bulk == nil || n.detours.inForce(r.hostPort) {
		return n.pullThroughPort(ctx, r, dst)
	}
	half, cancel := context.WithTimeout(ctx, timeout/2)
	defer cancel()
	cause := n.pullBulk(half, r, dst)
	if cause == nil {
		if n.detours.end(r.hostPort) {
			n.options.Log.Info("pulling chunks over RDMA again", "peer", r.hostPort)
		}
		return nil
	}
	// If the port fails as well, the peer or its region is gone, and Bulk is not to blame.
	if err := n.pullThroughPort(ctx, r, dst); err != nil {
		return err
	}
	rest := bulkRest
	if len(r.handle) == 0 {
		rest = 0 // Finding that out again costs nothing.
	}
	if n.detours.begin(r.hostPort, rest) {
		n.options.Log.Warn("pulling chunks over TCP", "peer", r.hostPort, "cause", cause)
	}
	return nil
}

func (n *Network) pullBulk(ctx context.Context, r region, dst []byte) error {
	switch {
	case n.options.Bulk == nil:
		return errNoBulk
	case len(r.handle) == 0:
		return errPeerNoBulk
	default:
		return encrypted{n.options.Bulk}.Pull(ctx, r.handle, dst)
	}
}

// bulkRest is how long Bulk is left alone after it has failed with a peer.
const bulkRest = time.Minute

// ourselves stands among the peers for our own failure to expose.
const ourselves = ""

// detours is the peers with which the port stands in for Bulk, and when to try
// Bulk again. The zero value is ready.
type detours struct{ until sync.Map }

// begin reports whether the detour is news.
func (d *detours) begin(peer string, rest time.Duration) bool {
	_, known := d.until.Swap(peer, time.Now().Add(rest))
	return !known
}

// end reports whether there was one.
func (d *detours) end(peer string) bool {
	_, known := d.until.LoadAndDelete(peer)
	return known
}

func (d *detours) inForce(peer string) bool {
	until, known := d.until.Load(peer)
	return known && time.Now().Before(until.(time.Time))
}

package session

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Retain sets how much of a story or chronicle is kept. With nil, a story goes by
// its chronicle's retention, and a chronicle keeps everything.
func (s *Session) Retain(scope *wire.Scope, retention *wire.Retention) error {
	if err := cmp.Or(scope.Check(), retention.Check()); err != nil {
		return err
	}
	_, err := change(s, wire.Retain, &wire.RetainRequest{Nonce: s.env.Random(), Scope: scope, Retention: retention}, always)
	return err
}

// Retention returns the one that applies to a story or chronicle.
func (s *Session) Retention(scope *wire.Scope) (*wire.RetentionReply, error) {
	if err := scope.Check(); err != nil {
		return nil, err
	}
	return ask(s, wire.GetRetention, &wire.RetentionRequest{Scope: scope})
}

// TrustRetentions has events expire again after a change of retention was lost.
func (s *Session) TrustRetentions() error {
	_, err := ask(s, wire.TrustRetentions, &wire.Empty{})
	return err
}

// Layout returns the layout of new files. If one is given, it changes to that first.
func (s *Session) Layout(wanted *wire.Layout) (wire.Layout, error) {
	if wanted == nil {
		reply, err := ask(s, wire.ChooseLayout, &wire.LayoutRequest{})
		return reply.GetLayout(), err
	}
	reply, err := change(s, wire.ChooseLayout, &wire.LayoutRequest{Nonce: s.env.Random(), Layout: wanted}, always)
	return reply.GetLayout(), err
}

// TrustClock has events expire by the visor's clock, however far that has leapt.
func (s *Session) TrustClock() error {
	_, err := ask(s, wire.TrustClock, &wire.Empty{})
	return err
}

// Inventory returns every chronicle and story.
func (s *Session) Inventory() (*wire.Inventory, error) { return s.inventory(false) }

// InventoryDespiteDoubt does not wait for a catalog that has gone back to be mended, and may lack stories.
func (s *Session) InventoryDespiteDoubt() (*wire.Inventory, error) { return s.inventory(true) }

// HasForgotten reports whether the catalog has gone back to before the change that an inventory's stamp stands for.
func (s *Session) HasForgotten(stamp *wire.Stamp) (bool, error) {
	reply, err := ask(s, wire.Recall, stamp)
	return reply.GetForgotten(), err
}

func (s *Session) inventory(despiteDoubt bool) (*wire.Inventory, error) {
	listing, err := wire.WholeInventory(nil, func(request *wire.InventoryRequest) (*wire.InventoryReply, error) {
		request.DespiteDoubt = despiteDoubt
		return ask(s, wire.ReadInventory, request)
	})
	return listing.GetInventory(), err
}

// Compaction is a request to merge all that can be merged, and to remove what has
// expired. It ends soon after it is no longer asked after, and loses nothing by that.
type Compaction struct {
	session *Session
	request *wire.CompactRequest
	grapher *wire.Member
}

// Compact returns a compaction that begins at its first Next. A nil scope is everything.
func (s *Session) Compact(scope *wire.Scope) *Compaction {
	return &Compaction{session: s, request: &wire.CompactRequest{Nonce: s.env.Random(), Scope: scope}}
}

// Next waits a while, and says how far it has got. The counts begin again if
// another grapher takes over.
func (c *Compaction) Next() (reply *wire.CompactReply, err error) {
	s := c.session
	for p := s.patience(); ; {
		if c.grapher == nil {
			c.grapher, err = s.curator(c.request.Scope)
		}
		if c.grapher != nil {
			reply, err = wire.Compact.Call(s.caller, s.visors.Resolve(c.grapher.Address), c.request)
		}
		if err == nil || !p.pause(err) {
			return reply, err
		}
		c.grapher = nil
	}
}

// curator returns the grapher that looks after the scope, which must exist.
func (s *Session) curator(scope *wire.Scope) (*wire.Member, error) {
	if scope != nil {
		if _, err := s.Retention(scope); err != nil {
			return nil, err
		}
	}
	cluster, _, err := askOnce(s, wire.Members, &wire.Empty{})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(cluster.Members, func(m *wire.Member) bool { return m.Role == wire.Role_GRAPHER && m.Process == cluster.Curator })
	if i < 0 {
		return nil, errs.New(errs.Unavailable, "no grapher has joined the cluster")
	}
	return cluster.Members[i], nil
}

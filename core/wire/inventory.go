package wire

import (
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// MaxExpiries bounds an ExpireRequest, which is one change to the catalog.
const MaxExpiries = 40

// WholeInventory puts the visor's pages together into one reply. If nothing has changed
// since the known inventory, which may be nil, the reply shares its lists.
//
// The counters are the first page's. So a story that they cover, and that no page
// has, had been destroyed.
func WholeInventory(known *Inventory, ask func(*InventoryRequest) (*InventoryReply, error)) (*InventoryReply, error) {
	request := &InventoryRequest{}
	if known != nil {
		request.ChangesSeen = &known.Changes
	}
	first, err := ask(request)
	if err != nil {
		return nil, err
	}
	all := first.Inventory
	if known != nil && known.Changes == all.Changes {
		all.Chronicles, all.Stories = known.Chronicles, known.Stories
		all.Classes, all.Stores = known.Classes, known.Stores
	}
	for page := first; page.Cursor != ""; {
		page, err = ask(&InventoryRequest{Cursor: page.Cursor})
		if err != nil {
			return nil, err
		}
		all.Chronicles, all.Stories = append(all.Chronicles, page.Inventory.Chronicles...), append(all.Stories, page.Inventory.Stories...)
	}
	return first, nil
}

// ClassChanges returns what makes one list of classes into another. A class that is to go has no expression.
func ClassChanges(from, to []*Class) (changes []*Class) {
	key := func(c *Class) string { return fmt.Sprint(c.Chronicle == nil, c.GetChronicle()) }
	left := map[string]*Class{}
	for _, c := range from {
		left[key(c)] = c
	}
	for _, c := range to {
		if !proto.Equal(left[key(c)], c) {
			changes = append(changes, c)
		}
		delete(left, key(c))
	}
	for c := range ordered.Values(left) {
		changes = append(changes, &Class{Chronicle: c.Chronicle})
	}
	return changes
}

// Label names the store in a message.
func (s *Inventory_Store) Label() string {
	return "the store at " + (&StoreEntry{Address: s.Address}).HostPort()
}

// Limits reports whether anything expires under the retention, which may be nil.
func (r *Retention) Limits() bool { return r.GetAgeNs() > 0 || r.GetBytes() > 0 }

// Check returns an error if the retention, which may be nil, makes no sense.
func (r *Retention) Check() error {
	switch {
	case r.GetAgeNs() < 0:
		return errs.New(errs.InvalidArgument, "a retention's age cannot be %v", time.Duration(r.AgeNs))
	case r.GetBytes() > math.MaxInt64:
		return errs.New(errs.InvalidArgument, "a retention's size cannot be %d bytes", r.Bytes)
	default:
		return nil
	}
}

// Spares reports whether a story came from ChronoLog with files that must be left as they are.
func (e *Epoch) Spares(incarnation uint64) bool {
	return incarnation <= e.GetAdopted() && !e.GetManage()
}

// Floors returns each entry's floor.
func (r *LookupReply) Floors() []uint64 {
	floors := make([]uint64, len(r.Entries))
	for i, entry := range r.Entries {
		floors[i] = entry.Floor
	}
	return floors
}

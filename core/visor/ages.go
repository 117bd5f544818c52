package visor

import (
	"cmp"
	"hash/fnv"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// agesFor is how long one listing of the ages serves while stories come and go. Only
// those that come back with a retention, as after a recovery, make it stale unnoticed.
const agesFor = time.Minute

// ageList is a visor's last listing of the ages, which all keepers share.
type ageList struct {
	listing *env.Mutex
	ages    *wire.Ages
	root    *wire.CatalogRoot // that it is at least as new as
	until   env.Instant
}

func (l *ageList) current(root *wire.CatalogRoot, now env.Instant) bool {
	switch was := l.root; {
	case was == nil:
		return false
	case was.Epoch.GetNumber() != root.Epoch.GetNumber(), was.Epoch.GetFounding(), was.Epoch.GetManage() != root.Epoch.GetManage():
		return false
	default:
		return was.Retentions == root.Retentions && (was.Changes == root.Changes || now < l.until)
	}
}

// addAges tells a keeper the time, and the ages as of the root if it has not seen them.
func (v *Visor) addAges(root *wire.CatalogRoot, seen uint64, reply *wire.HeartbeatReply) error {
	l := &v.ages
	l.listing.Lock()
	defer l.listing.Unlock()
	if !l.current(root, v.env.Now()) {
		ages, err := view(v, func(t *txn) (*wire.Ages, error) { return listAges(t), nil })
		if err != nil {
			return err
		}
		l.ages, l.root, l.until = ages, root, v.env.Now().Add(agesFor)
	}
	if l.ages.Digest != seen {
		reply.Ages = l.ages
	}
	reply.Now = presumed(reckon(root.Reckoning, v.readClock()))
	return nil
}

func listAges(t *txn) *wire.Ages {
	inventory := &wire.Inventory{}
	for cursor := listInventory(t, "", inventory); cursor != ""; {
		cursor = listInventory(t, cursor, inventory)
	}
	ages := &wire.Ages{}
	if epoch := t.root.Epoch; !epoch.GetManage() {
		ages.Spared = epoch.GetAdopted()
	}
	for _, c := range inventory.Chronicles {
		if age := c.Retention.GetAgeNs(); age > 0 || c.Limits.Any() {
			ages.Chronicles = append(ages.Chronicles, &wire.Ages_Chronicle{Name: c.Name, AgeNs: age, Limits: c.Limits})
		}
	}
	for _, s := range inventory.Stories {
		if s.Retention != nil {
			ages.Stories = append(ages.Stories, &wire.Ages_Story{Incarnation: s.Incarnation, AgeNs: s.Retention.AgeNs})
		}
	}
	slices.SortFunc(ages.Chronicles, func(a, b *wire.Ages_Chronicle) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(ages.Stories, func(a, b *wire.Ages_Story) int { return cmp.Compare(a.Incarnation, b.Incarnation) })
	hash := fnv.New64a()
	hash.Write(wire.Marshal(ages))
	ages.Digest = hash.Sum64()
	return ages
}

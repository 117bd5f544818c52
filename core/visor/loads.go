package visor

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A load's lines that have no time take that of its first run, so the catalog must remember when
// that was. HTTP clients commonly name a new load with each request, and a key of etcd's costs
// hundreds of bytes. So a story's loads are kept in pages, sorted by a hash of the name, at 19 bytes each.
const (
	// loadHeadPrefix has a LoadHead under each incarnation that has pages.
	loadHeadPrefix = "loads/head/"
	// loadPagePrefix has a LoadPage under an incarnation and the highest hash that belongs in the
	// page. So when a page is deleted, the next takes over its range.
	loadPagePrefix = "loads/page/"
	// oldLoadPrefix is where a catalog of version 1 has a LoadReply for each load, under an
	// incarnation and the SHA-256 of the name, until they have been moved into pages.
	oldLoadPrefix = "load/"
)

const (
	// loadDays is how many whole days a load is remembered after the day of its first run.
	loadDays = 7
	// pageLoads is the most in a page. Two such pages fit in one of etcd's database.
	pageLoads = 96
	// loadsPerMiB is how many loads are remembered for each MiB of the catalog's quota. They take less than half of it.
	loadsPerMiB = 20_000
	// loadShare is how many loads a story may have for each that there is still room for. So
	// one story that floods the catalog leaves a ninth of the room to the others.
	loadShare = 8
	// loadsPerChange leaves each load three writes: its head, its page, and the page split off that.
	loadsPerChange = (env.MaxWrites - 1) / 3
	// maxLoadsWaiting is above the requests that a gateway has under way.
	maxLoadsWaiting = 8192
)

func dayOf(reckoned int64) uint32 { return uint32(max(reckoned, 0) / int64(24*time.Hour)) }

func loadPagesOf(incarnation uint64) string { return numberKey(loadPagePrefix, incarnation) + "/" }

// loadID is a load as the catalog knows it. Its hash is the start of the SHA-256 of its
// name. Two loads of a story that shared a hash would share their time.
type loadID struct{ incarnation, hash uint64 }

func oldLoadKey(incarnation uint64, digest [sha256.Size]byte) string {
	return fmt.Sprintf("%s/%x", numberKey(oldLoadPrefix, incarnation), digest)
}

// hasOwnID is set in a page's time of a load whose lines without a time go under event.UntimedClient.
const hasOwnID = 1 << 63

// loadTable is the heads and pages that a transaction has read, and which of them it has changed.
type loadTable struct {
	t     *txn
	heads map[uint64]*wire.LoadHead
	pages map[string]*wire.LoadPage
	// The incarnation of each page that has changed, by the page's key.
	changed      map[string]uint64
	changedHeads map[uint64]bool
}

func newLoadTable(t *txn) *loadTable {
	return &loadTable{t, map[uint64]*wire.LoadHead{}, map[string]*wire.LoadPage{}, map[string]uint64{}, map[uint64]bool{}}
}

func (l *loadTable) head(incarnation uint64) *wire.LoadHead {
	if l.heads[incarnation] == nil {
		stored := get[wire.LoadHead](l.t, numberKey(loadHeadPrefix, incarnation))
		l.heads[incarnation] = cmp.Or(stored, &wire.LoadHead{Incarnation: incarnation, OldestDay: math.MaxUint32})
	}
	return l.heads[incarnation]
}

// loadSlot is where a load is, or belongs.
type loadSlot struct {
	id    loadID
	key   string
	page  *wire.LoadPage
	index int
	found bool
}

// pageFor returns the first page whose key is not below the hash. Etcd's time for a listing goes
// by all the keys that have the prefix, so this looks first among the few that begin as the hash does.
func (l *loadTable) pageFor(id loadID) env.Item {
	const fewLoads = 4 * pageLoads
	prefix, digits := loadPagesOf(id.incarnation), 0
	for loads := l.head(id.incarnation).Loads / 16; loads > fewLoads; loads /= 16 {
		digits++
	}
	key, after := numberKey(prefix, id.hash), ""
	if id.hash > 0 {
		after = numberKey(prefix, id.hash-1)
	}
	for ; digits >= 0; digits-- {
		if next := l.t.page(key[:len(prefix)+digits], after, 1); len(next) > 0 {
			return next[0]
		}
	}
	return env.Item{Key: numberKey(prefix, math.MaxUint64)}
}

func (l *loadTable) find(id loadID) loadSlot {
	item := l.pageFor(id)
	if l.pages[item.Key] == nil {
		l.pages[item.Key] = cmp.Or(decode[wire.LoadPage](l.t, item), &wire.LoadPage{})
	}
	slot := loadSlot{id: id, key: item.Key, page: l.pages[item.Key]}
	slot.index, slot.found = slices.BinarySearch(slot.page.Hashes, id.hash)
	return slot
}

func (at loadSlot) reply(started uint64) *wire.LoadReply {
	if started&hasOwnID == 0 {
		return &wire.LoadReply{Started: int64(started)}
	}
	return &wire.LoadReply{Started: int64(started &^ hasOwnID), Client: event.UntimedClient(at.id.hash)}
}

func (l *loadTable) insert(at loadSlot, started uint64, day uint32) {
	page, head := at.page, l.head(at.id.incarnation)
	page.Hashes = slices.Insert(page.Hashes, at.index, at.id.hash)
	page.Started = slices.Insert(page.Started, at.index, started)
	page.Days = slices.Insert(page.Days, at.index, day)
	head.Loads, head.OldestDay = head.Loads+1, min(head.OldestDay, day)
	l.t.root.Loads++
	l.changed[at.key], l.changedHeads[at.id.incarnation] = at.id.incarnation, true
}

// store writes what has changed, and splits the pages that have grown too long.
func (l *loadTable) store() {
	for _, key := range ordered.Keys(l.changed) {
		incarnation, page := l.changed[key], l.pages[key]
		if len(page.Hashes) > pageLoads {
			half := len(page.Hashes) / 2
			lower := &wire.LoadPage{Hashes: page.Hashes[:half], Started: page.Started[:half], Days: page.Days[:half]}
			l.t.put(numberKey(loadPagesOf(incarnation), lower.Hashes[half-1]), lower, 0)
			page = &wire.LoadPage{Hashes: page.Hashes[half:], Started: page.Started[half:], Days: page.Days[half:]}
		}
		l.t.put(key, page, 0)
	}
	for _, incarnation := range ordered.Keys(l.changedHeads) {
		l.t.put(numberKey(loadHeadPrefix, incarnation), l.heads[incarnation], 0)
	}
}

// loadCall is a request that waits to share a change with others.
type loadCall struct {
	request *wire.LoadRequest
	outcome *loadOutcome
}

type loadOutcome struct {
	reply *wire.LoadReply
	err   error
}

// loadQueue lets a flood of new loads take only one place among the visor's changes.
type loadQueue struct {
	waiting []*loadCall
	serving bool
	served  env.Cond
	recalls map[uint64]*loadRecall // by incarnation: those that are under way
}

func (v *Visor) beginLoad(request *wire.LoadRequest) (*wire.LoadReply, error) {
	reply, err := v.queueLoad(request)
	if need, ok := errors.AsType[*loadRecall](err); ok {
		if err := v.awaitRecall(need); err != nil {
			return nil, err
		}
		return v.beginLoad(request)
	}
	return reply, err
}

func (v *Visor) queueLoad(request *wire.LoadRequest) (*wire.LoadReply, error) {
	q := &v.loads
	if len(q.waiting) >= maxLoadsWaiting {
		return nil, errs.New(errs.Busy, "the visor has %d new loads waiting", len(q.waiting))
	}
	call := &loadCall{request: request}
	q.waiting = append(q.waiting, call)
	for call.outcome == nil {
		if q.serving {
			q.served.Wait()
			continue
		}
		q.serving = true
		v.serveLoads()
		q.serving = false
		q.served.Broadcast()
	}
	return call.outcome.reply, call.outcome.err
}

// serveLoads gives the first of the waiting calls their outcomes.
func (v *Visor) serveLoads() {
	q := &v.loads
	calls := slices.Clone(q.waiting[:min(len(q.waiting), loadsPerChange)])
	q.waiting = slices.Delete(q.waiting, 0, len(calls))
	at, room := v.readClock(), v.quotaMiB()*loadsPerMiB
	outcomes, err := change(v, func(t *txn) (outcomes []loadOutcome, _ error) {
		if err := usable(t); err != nil {
			return nil, err
		}
		table := newLoadTable(t)
		rules := loadRules{dayOf(t.elapsed(at)), room, len(t.page(oldLoadPrefix, "", 1)) > 0}
		for _, call := range calls {
			reply, err := table.begin(call.request, rules)
			outcomes = append(outcomes, loadOutcome{reply, err})
		}
		table.store()
		for i, call := range calls {
			if reply := outcomes[i].reply; reply != nil {
				reply.Story = restamped(t, call.request.Story)
			}
		}
		return outcomes, nil
	})
	for i, call := range calls {
		call.outcome = &loadOutcome{err: err}
		if err == nil {
			call.outcome = &outcomes[i]
		}
	}
}

// restamped lets the keepers that get a load's lines witness its first run. A stamp that the catalog has lost stays, as evidence.
func restamped(t *txn, story *wire.Story) *wire.Story {
	if t.forgot(&wire.Stamp{Era: story.Era, Serial: story.Serial}) {
		return story
	}
	stamp := t.root.Stamp
	if len(t.writes) > 0 {
		stamp = t.nextStamp()
	}
	story = proto.CloneOf(story)
	story.Era, story.Serial = stamp.GetEra(), stamp.GetSerial()
	story.Seal = story.SealWith(t.root.SealKey)
	return story
}

// loadRules is what all the loads of one change go by.
type loadRules struct {
	day     uint32
	room    uint64 // for all stories together
	someOld bool   // True if some loads are yet to be moved into pages.
}

// begin returns a load's first run, and notes it if that is now.
func (l *loadTable) begin(request *wire.LoadRequest, rules loadRules) (*wire.LoadReply, error) {
	t, story := l.t, request.Story
	if story == nil || story.Seal != story.SealWith(t.root.SealKey) {
		return nil, errs.New(errs.NotAuthorized, "the load is of no story that the visor has given out")
	}
	digest := sha256.Sum256([]byte(request.Name))
	id := loadID{story.Incarnation, binary.BigEndian.Uint64(digest[:])}
	if request.Client != 0 {
		id.hash = event.UntimedHash(request.Client)
	}
	slot := l.find(id)
	if slot.found {
		return slot.reply(slot.page.Started[slot.index]), nil
	}
	if recalled := l.findRecalled(slot); recalled.found {
		return recalled.reply(recalled.page.Started[recalled.index]), nil
	}
	if rules.someOld {
		if first := get[wire.LoadReply](t, oldLoadKey(id.incarnation, digest)); first != nil {
			return first, nil
		}
	}
	if need := l.needsRecall(story, rules.day); need != nil && request.Client == 0 {
		return nil, need
	}
	if request.Peek {
		return &wire.LoadReply{}, nil
	}
	free := rules.room - min(rules.room, t.root.Loads)
	if own := l.head(id.incarnation).Loads; own >= loadShare*free {
		return nil, errs.New(errs.InvalidArgument,
			"%s has begun %d loads without times in the last week, and the catalog has no room for more (visor.catalog_quota_mb); "+
				"give the lines times, or go on under an earlier key", story.Label(), own)
	}
	if err := t.roomForMore(); err != nil {
		return nil, err
	}
	started := uint64(max(request.Now, 0)) | hasOwnID
	l.insert(slot, started, rules.day)
	return slot.reply(started), nil
}

// moveOldLoads moves some loads of version 1 into pages, where their week begins again, and reports whether none is left.
func moveOldLoads(t *txn, day uint32) (done bool) {
	const writesEach = 4
	table, items := newLoadTable(t), t.page(oldLoadPrefix, "", (env.MaxWrites-1)/writesEach)
	for _, item := range items {
		t.remove(env.Delete, item.Key)
		incarnation, digest, _ := strings.Cut(item.Key[len(oldLoadPrefix):], "/")
		var id loadID
		id.incarnation, _ = strconv.ParseUint(incarnation, 16, 64) // oldLoadKey has made both
		id.hash, _ = strconv.ParseUint(digest[:min(len(digest), 16)], 16, 64)
		if slot := table.find(id); !slot.found {
			table.insert(slot, uint64(max(decode[wire.LoadReply](t, item).GetStarted(), 0)), day)
		}
	}
	table.store()
	return len(items) == 0
}

// loadSweep is how far the forgetting of one story's old loads has got.
type loadSweep struct {
	incarnation uint64
	today       uint32
	after       string // the key of the last page that is done
	oldest      uint32 // the earliest day in those pages
	done        bool
}

// next forgets the old loads of some pages, and joins pages that have become short.
func (s loadSweep) next(t *txn) *loadSweep {
	const pagesAtOnce = env.MaxWrites - 2 // which leaves room for the head and the root
	headKey := numberKey(loadHeadPrefix, s.incarnation)
	head := get[wire.LoadHead](t, headKey)
	items := t.page(loadPagesOf(s.incarnation), s.after, pagesAtOnce)
	s.done = len(items) < pagesAtOnce || head == nil
	if head == nil {
		return &s
	}
	kept := &wire.LoadPage{}
	for i, item := range items {
		page, carried := decode[wire.LoadPage](t, item), len(kept.Hashes)
		for j, day := range page.GetDays() {
			// The reckoning may have lagged when the load was noted, and have leapt since.
			if began := dayOf(int64(page.Started[j] &^ hasOwnID)); day+loadDays < s.today && began <= s.today {
				day = max(day, began)
			}
			if day+loadDays < s.today {
				head.Loads, t.root.Loads = head.Loads-1, t.root.Loads-1
				continue
			}
			s.oldest = min(s.oldest, day)
			kept.Hashes, kept.Started, kept.Days = append(kept.Hashes, page.Hashes[j]), append(kept.Started, page.Started[j]), append(kept.Days, day)
		}
		s.after = item.Key
		// A short page joins the next, which the next load splits if that is then too long.
		if short := len(kept.Hashes) < pageLoads/4 && i+1 < len(items); short || len(kept.Hashes) == 0 {
			t.remove(env.Delete, item.Key)
			continue
		}
		if carried > 0 || len(kept.Hashes) < len(page.GetHashes()) {
			t.put(item.Key, kept, 0)
		}
		kept = &wire.LoadPage{}
	}
	if s.done {
		head.OldestDay = s.oldest
	}
	if head.Loads == 0 {
		t.remove(env.Delete, headKey)
	} else {
		t.put(headKey, head, 0)
	}
	return &s
}

// removeLoads forgets all the loads of an incarnation.
func removeLoads(t *txn, incarnation uint64) {
	key := numberKey(loadHeadPrefix, incarnation)
	t.root.Loads -= get[wire.LoadHead](t, key).GetLoads()
	t.remove(env.Delete, key)
	t.remove(env.DeletePrefix, loadPagesOf(incarnation))
}

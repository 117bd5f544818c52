package player

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

const (
	// replayBytes is about what one replay takes in memory: its own pages, the
	// keepers', and buffers for files.
	replayBytes = 4 << 20
	// pagesAhead is how far a replay runs ahead of its reader.
	pagesAhead = 2
)

// replay is one request, from its cut to its last page.
type replay struct {
	*Player
	request  *wire.ReplayRequest
	query    query.Query
	span     event.Span      // the query's
	filter   *query.Filter   // nil unless the request has a condition
	grouping *query.Grouping // nil unless it counts by group

	changes         *changes // nil unless the request has a cursor
	incarnations    []uint64
	entries         *wire.LookupReply
	rosters         []roster.Roster // of each story, as are the next two
	floors          []uint64
	limits          []manifest.Positions // of the files that it may use
	missing         roster.Missing
	pins            []*pin
	files           []*scan.File
	archived        manifest.Positions // what these cover, the keepers need not send
	outcome         *wire.Outcome
	handedOverUntil uint64 // from this time on, no event depends on a keeper that has gone
	catalogLost     bool
	skippedFile     bool
	outwaitedCaches bool // It has waited in vain for one file, and any other has had that time to show.
	full            bool // a playback has counted enough events

	memory    *budget.Claim // for large events
	roomSince env.Instant   // when that last grew

	token     uint64
	idleSince env.Instant // when it began to wait for its reader, if it is waiting
	diskSince env.Instant // and the same for the disk
	changed   env.Cond
	ahead     []page
	err       error // follows the pages ahead
	ended     bool  // the reader has gone
	number    uint64
	current   page
}

type page struct {
	reply *wire.ReplayPage
	body  []byte
}

func (p *Player) begin(request *wire.ReplayRequest) (*wire.Token, error) {
	if n := len(request.Stories); n == 0 && request.After == nil || n > wire.MaxStoriesAtOnce {
		return nil, errs.New(errs.InvalidArgument, "a replay merges from 1 to %d stories, not %d", wire.MaxStoriesAtOnce, n)
	}
	if request.Counts && (request.Newest != nil || request.After != nil) {
		return nil, errs.New(errs.InvalidArgument, "a playback has no histogram")
	}
	r := &replay{
		Player: p, request: request, query: query.Of(request), span: event.Span{Start: request.Start, End: request.End},
		incarnations: request.Incarnations, outcome: &wire.Outcome{}, changed: p.env.NewCond(),
	}
	r.grouping = query.GroupingOf(request.Grouping)
	if err := r.grouping.Check(len(request.Stories)); err != nil {
		return nil, err
	}
	r.memory = p.large.NewClaim(func() { p.leases.End(r.token) })
	p.env.Go("replay", func() {
		r.err = r.run()
		r.changed.Broadcast()
	})
	r.token = p.leases.Grant(r)
	return &wire.Token{Token: r.token}, nil
}

// End implements rpc.Leased.
func (r *replay) End() {
	r.ended = true
	r.memory.Close()
	r.changed.Broadcast()
}

func (r *replay) run() error {
	if err := r.awaitTurn(); err != nil {
		return err
	}
	r.running = append(r.running, r)
	err := r.compile()
	if err == nil {
		err = r.chooseInputs()
	}
	if err == nil {
		r.outcome.Boundary = boundary(r.pins)
		r.checkResumption()
		for err = r.stream(); errors.Is(err, errMiscounted); {
			r.env.Probe("player counts a playback again without a keeper")
			err = r.stream()
		}
	}
	r.unpin()
	r.keepLastPages()
	r.running = slices.DeleteFunc(r.running, func(other *replay) bool { return other == r })
	r.finished.Broadcast()
	return err
}

// compile comes once the replay has its turn, so that one which waits holds no program.
func (r *replay) compile() (err error) {
	if r.query.Filters() {
		r.filter, err = env.Get(r.env, r.query.Compile)
	}
	return err
}

// stillWanted is called by an offloaded search. The call also shows that it is not the disk that takes the time.
func (r *replay) stillWanted() (wanted bool) {
	r.env.Resume(func() {
		wanted = !r.ended
		if r.diskSince != 0 {
			r.diskSince = r.env.Now()
		}
	})
	return wanted
}

// idleAfter is how long a replay must have waited for its reader to lose its turn.
const idleAfter = 2 * time.Second

// awaitTurn waits a while for the memory that a replay takes. A reader who has
// paused, or gone without a word, gives way, and can go on with a new cut.
func (r *replay) awaitTurn() error {
	limit, bound := max(int(r.settings.MemoryCap/replayBytes), 1), "memory_cap_mb"
	if byFiles := r.settings.OpenFiles / maxOpenFiles; byFiles > 0 && byFiles < limit {
		limit, bound = byFiles, "limit on open files"
	}
	for deadline := r.env.Now().Add(rpc.CallTimeout); ; {
		rivals, kind := r.running, "replays"
		if searches := r.searches(); r.isSearch() && len(searches) >= limit-limit/sparedShare {
			rivals, kind = searches, "searches"
		} else if len(rivals) < limit {
			return nil
		}
		now := r.env.Now()
		if now >= deadline {
			r.env.Probe("player refuses a replay for want of memory")
			return errs.New(errs.Busy, "the player is serving %d %s, which is all that its %s allows", len(rivals), kind, bound)
		}
		idle := func(o *replay) bool { return !o.ended && o.idleSince != 0 && now.Sub(o.idleSince) >= idleAfter }
		if i := slices.IndexFunc(rivals, idle); i >= 0 {
			r.env.Probe("player ends an idle replay for another")
			r.leases.End(rivals[i].token)
		}
		r.finished.WaitUntil(min(deadline, now.Add(idleAfter/4)))
	}
}

// One turn in sparedShare is kept from searches, which may run for hours and never wait for their readers.
const sparedShare = 2

func (p *Player) searches() []*replay {
	return slices.DeleteFunc(slices.Clone(p.running), func(r *replay) bool { return !r.isSearch() })
}

func (r *replay) isSearch() bool { return r.query.Filters() || r.grouping.ReadsPayloads() }

// onDisk does work that may wait for the disk. That is the one wait without a
// deadline, so the reader is told when it gets long.
func (r *replay) onDisk(work func()) {
	r.diskSince = r.env.Now()
	work()
	r.diskSince = 0
}

func (r *replay) stalled() bool {
	return r.diskSince != 0 && r.env.Now().Sub(r.diskSince) > r.settings.KeeperTimeout+rpc.LongPoll
}

// errMiscounted ends a playback before its first page, if it has counted events that
// only a keeper had which it has lost since.
var errMiscounted = errors.New("the playback must count again")

// stream makes pages at the reader's pace.
func (r *replay) stream() error {
	missing := len(r.missing)
	m, err := r.openMerge()
	defer m.close()
	if err != nil {
		return err
	}
	for incarnations, floors := r.incarnations, r.floors; ; incarnations, floors = nil, nil {
		next, err := m.nextPage()
		if err != nil {
			return err
		}
		if incarnations != nil && r.query.Newest != nil && r.changes == nil && len(r.missing) > missing {
			return errMiscounted
		}
		if next.reply.Last {
			r.awaitReports()
		}
		reply := next.reply
		reply.Ready, reply.Outcome, reply.Incarnations, reply.Floors, reply.Full = true, proto.CloneOf(r.outcome), incarnations, floors, r.full
		if r.changes != nil {
			r.changes.describe(reply)
		}
		r.ahead = append(r.ahead, next)
		r.changed.Broadcast()
		if reply.Last {
			r.ends[reply.Outcome.State]++
			return nil
		}
		if err := m.keepPace(r.isLarge(next)); err != nil {
			return err
		}
	}
}

func (m *merge) nextPage() (page, error) {
	if m.request.Counts {
		tally, err := m.scan.Count()
		if err == nil {
			err = m.payForGroups()
		}
		if tally == nil || err != nil {
			return page{reply: &wire.ReplayPage{}}, err
		}
		last := &wire.ReplayPage{Last: true}
		m.env.Offload(func() { last.Histogram, last.Groups = tally.Message() })
		return page{reply: last}, nil
	}
	next, err := m.nextEvents()
	if packed := next.Packed; packed != nil {
		m.env.Probe("player passes blocks through")
		head := &wire.Packed{Story: next.Story, Bytes: uint64(packed.Bytes)}
		m.env.Offload(func() { head.Checksum = event.Checksum(packed.Body) })
		return page{&wire.ReplayPage{Packed: head}, packed.Body}, nil
	}
	return page{&wire.ReplayPage{Stories: next.Stories, Last: next.Last}, next.Batch}, err
}

// keepPace returns when the replay may make another page. Memory that only makes it faster does not wait long with it.
func (m *merge) keepPace(large bool) error {
	m.idleSince = m.env.Now()
	m.memory.SetIdle(true)
	mayGoOn := func() bool { return m.ended || len(m.ahead) < pagesAhead && (!large || len(m.ahead) == 0) }
	rests := m.buffers.Bytes() > 0 && !env.Await(m.changed, m.env.Now().Add(idleAfter), mayGoOn)
	if rests {
		m.env.Probe("player lets go of a slow reader's buffers")
		m.scan.Rest()
		m.buffers.Give(m.buffers.Bytes())
	}
	for !mayGoOn() {
		m.changed.Wait()
	}
	m.idleSince = 0
	m.memory.SetIdle(false)
	switch {
	case m.ended:
		return rpc.ErrLeaseLost
	case rests:
		return m.scan.Resume()
	default:
		return m.shareRoom(large)
	}
}

func (p *Player) nextPage(request *wire.PageRequest) (*wire.ReplayPage, []byte, error) {
	r, err := rpc.Use[*replay](p.leases, request.Token)
	if err != nil {
		return nil, nil, err
	}
	env.Await(r.changed, p.env.Now().Add(rpc.LongPoll), func() bool {
		return request.Number <= r.number || len(r.ahead) > 0 || r.err != nil
	})
	switch {
	case request.Number < r.number || request.Number == 0:
		return nil, nil, rpc.ErrOldPage
	case request.Number == r.number:
	case len(r.ahead) > 0:
		r.current, r.number = r.ahead[0], request.Number
		r.ahead = slices.Delete(r.ahead, 0, 1)
		r.changed.Broadcast()
	default:
		return &wire.ReplayPage{Stalled: r.stalled()}, nil, r.err
	}
	if size := uint64(len(r.current.body)); request.Room > 0 && size > request.Room {
		return &wire.ReplayPage{Needs: size}, nil, nil
	}
	return r.current.reply, r.current.body, nil
}

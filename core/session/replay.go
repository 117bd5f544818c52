package session

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Replay reads a query's events from a player. If the player or one of its
// pins is lost, it takes a new cut from its last event, and is degraded at best.
type Replay struct {
	session      *Session
	query        query.Query
	incarnations []uint64
	floors       []uint64
	// Outcome covers the events so far, and at the end the replay.
	Outcome *wire.Outcome
	// Recycle, if set, gets the memory of each block once Next has returned a later one.
	Recycle func([]byte)

	// These are for the answer to a cursor.
	answer *wire.ReplayPage_Answer
	cursor arrival.Cursor

	counts   bool
	grouping *query.Grouping
	tally    *query.Tally
	unpacked [2]event.Records // take turns for packed pages, if their memory may be used again

	left    []env.Addr // players that it has turned away from
	token   *token
	number  uint64
	call    *rpc.Call[wire.ReplayPage] // for that page
	retried bool
	ended   bool
	memory  reservation
	needs   uint64 // the room that the page asked for takes, once the player has said

	full     bool // it is a playback that must return all that were asked for
	returned uint64

	fetched, returnedIn []byte       // the pages of the newest block, and of previous
	previous            event.Block  // the last that was returned
	after               event.Record // on a new cut, all up to here has been returned
	afterFrom           uint32       // the story of that event
}

// Replay returns a replay that begins at its first Next. It must be closed.
func (s *Session) Replay(q query.Query) *Replay {
	return &Replay{session: s, query: q, Outcome: &wire.Outcome{}, memory: reservation{env: s.env}}
}

// ReserveWith has reserve offloaded with the bytes that the reader is about to hold, whenever those change. It may block.
func (r *Replay) ReserveWith(reserve func(bytes int) error) { r.memory.reserve = reserve }

// Next returns the next events, which stay valid unless they are recycled, or none at the end.
func (r *Replay) Next() (event.Block, error) {
	if err := r.letGo(); err != nil {
		return event.Block{}, err
	}
	for p, failed, kept := r.session.patience(), false, r.memory.bytes; !r.ended; {
		if err := r.memory.resize(kept + int(r.needs)); err != nil {
			return event.Block{}, err
		}
		reserved, asked := r.needs, max(r.number, 1)
		block, err := r.fetch()
		failed = failed || err != nil
		switch {
		case !failed && r.number > asked:
			p.progress() // a search may find nothing for long; but begun again, it covers old ground
		case err == nil, errors.Is(err, errStalled) && !p.exhausted():
		case errors.Is(err, errOtherPlayer):
			r.session.env.Probe("client leaves a player that answers but does not serve")
			r.restart(err)
		default:
			r.note(err)
			if !p.pause(err) {
				return event.Block{}, err
			}
		}
		block = r.unseen(block)
		r.countOff(block)
		if len(block.Records) > 0 {
			if r.Recycle != nil {
				r.Recycle(r.returnedIn)
			}
			r.previous, r.returnedIn = block, r.fetched
			return block, r.memory.resize(int(reserved))
		}
	}
	return event.Block{}, nil
}

// Count counts the events in place of Next. The grouping may be nil. After a failure it counts all again, with a new cut.
func (r *Replay) Count(g *query.Grouping) (*query.Tally, error) {
	r.counts, r.grouping = true, g
	_, err := r.Next()
	return r.tally, err
}

// countOff makes a playback partial that ends with fewer events than its player had
// counted. Some were on a lost keeper alone, and older ones should have had their places.
func (r *Replay) countOff(block event.Block) {
	if !r.full {
		return
	}
	for range block.Records.All() {
		r.returned++
	}
	if r.ended && r.returned < *r.query.Newest {
		r.Outcome.Lower(wire.State_PARTIAL, "it lost a keeper after it had begun, and has only %d of the newest %d events", r.returned, *r.query.Newest)
	}
}

// Incarnations returns the lives of the stories that the events are of, once
// Next has returned. It is nil if the catalog could not be asked.
func (r *Replay) Incarnations() []uint64 { return r.incarnations }

// Floors returns the time below which each story's events had expired at the cut.
func (r *Replay) Floors() []uint64 { return r.floors }

// Close lets go of the player. It does not block.
func (r *Replay) Close() {
	if r.call != nil {
		r.call.Abandon()
	}
	r.token.giveUp()
	r.token, r.call = nil, nil
}

func (r *Replay) begin() error {
	s, q := r.session, r.query
	if err := name.Check(append([]string{q.Chronicle}, q.Stories...)...); err != nil {
		return err
	}
	if _, err := q.Compile(); err != nil {
		return err
	}
	for len(r.previous.Records) > 0 {
		r.after, r.afterFrom = r.previous.Pop()
	}
	var floors []uint64
	if r.after != nil {
		q.Span.Start, q.Newest, floors = r.after.Time(), nil, r.floors
	}
	request := q.Request()
	request.Incarnations, request.Floors, request.Counts, request.Grouping = r.incarnations, floors, r.counts, r.grouping.Message()
	request.TakesPacked = r.memory.reserve == nil // Such a page takes more room than it says.
	addr, reply, err := askPlayer(s, wire.Replay, request)
	if err == nil {
		r.token, r.number = s.keep(addr, reply.Token), 1
	}
	return err
}

func (r *Replay) ask() {
	r.call = wire.NextPage.Start(r.session.caller, r.token.addr, &wire.PageRequest{Token: r.token.value, Number: r.number, Room: r.memory.room(r.needs)}, nil)
}

// fetch returns the next page if that is ready, and asks for the one after.
func (r *Replay) fetch() (event.Block, error) {
	e := r.session.env
	if r.token == nil {
		if err := r.begin(); err != nil {
			return event.Block{}, err
		}
	}
	if r.call == nil {
		r.ask()
	}
	call := r.call
	r.call = nil
	page, err := call.Wait(e.Now().Add(rpc.CallTimeout))
	if page.GetAnswer() != nil {
		r.answer, r.query.Stories = page.Answer, page.Answer.Stories
	}
	if err == nil {
		err = r.judgePlayer(page, len(call.Body()) == 0)
	}
	r.needs = page.GetNeeds()
	if err != nil || !page.Ready {
		return event.Block{}, err
	}
	r.number++
	if !page.Last {
		r.ask()
	}
	block, err := env.Get(e, func() (event.Block, error) { return r.parse(page, call.Body()) })
	if err != nil {
		return event.Block{}, errs.New(errs.Interrupted, "a page was damaged on its way: %w", err)
	}
	if r.counts && len(block.Records) > 0 {
		return event.Block{}, errNoTally
	}
	if r.incarnations == nil {
		r.incarnations = page.Incarnations
	}
	if r.after == nil && len(r.previous.Records) == 0 {
		r.full = page.Full
		if page.Floors != nil {
			r.floors = page.Floors
		}
	}
	r.Outcome.Absorb(page.Outcome)
	r.retried, r.ended, r.fetched = false, page.Last, call.Body()
	if r.counts && r.ended {
		return event.Block{}, r.takeTally(page)
	}
	return block, nil
}

// parse runs offloaded.
func (r *Replay) parse(page *wire.ReplayPage, body []byte) (event.Block, error) {
	packed := page.Packed
	if packed == nil {
		return event.ParsePage(body, page.Stories, len(r.query.Stories))
	}
	if event.Checksum(body) != packed.Checksum || int64(packed.Story) >= int64(len(r.query.Stories)) {
		return event.Block{}, errors.New("its checksum or its story is wrong")
	}
	// The block that was returned last must stay, to go on from if this one fails.
	free := &r.unpacked[0]
	if shareEnd(*free, r.previous.Records) {
		free = &r.unpacked[1]
	}
	records, err := table.Unpack(*free, body, int(min(packed.Bytes, math.MaxInt32)))
	if r.Recycle != nil {
		*free = records
	}
	return event.Block{Records: records, Story: packed.Story}, err
}

func shareEnd(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[len(a)-1] == &b[len(b)-1] }

var errNoTally = errs.New(errs.ProtocolMismatch, "the player has not counted the events; it is of an earlier release, so upgrade it")

func (r *Replay) takeTally(page *wire.ReplayPage) error {
	var sound bool
	r.tally, sound = query.TallyOf(page.Histogram, page.Groups, r.grouping, len(r.query.Stories))
	if !sound {
		return errNoTally
	}
	return nil
}

var (
	errStalled     = errs.New(errs.Unavailable, "the player's disk does not answer")
	errOtherPlayer = errs.New(errs.Interrupted, "its player could not go on")
)

// judgePlayer looks for another player if this one has a fault that may be its own:
// its disk hangs, or it has nothing to show but a partial result.
func (r *Replay) judgePlayer(page *wire.ReplayPage, empty bool) error {
	s, addr := r.session, r.token.addr
	partial := page.Outcome.GetState() == wire.State_PARTIAL && r.answer == nil
	if !page.Stalled && !partial {
		return nil
	}
	s.dropPlayer(addr)
	if !page.Stalled && (!empty || r.number > 1 || len(r.left) > 0) {
		return nil
	}
	if left := append(slices.Clip(r.left), addr); s.choosePlayer(left) == nil && !slices.Contains(left, s.player) {
		r.left = left
		return errOtherPlayer
	}
	if page.Stalled {
		return errStalled
	}
	return nil
}

// note decides how to go on after a failure: with the same page once more, if
// only the connection may be at fault, and otherwise with a new cut.
func (r *Replay) note(err error) {
	if code := errs.CodeOf(err); r.token != nil && (code == errs.NoConnection || code == errs.TimedOut) {
		if !r.retried && !r.session.findsSilent(r.token.addr) {
			r.retried = true
			return
		}
		r.session.dropPlayer(r.token.addr)
	} else if r.failedAtOnce(err) {
		r.session.dropPlayer(r.token.addr)
	}
	r.restart(err)
}

// failedAtOnce reports whether the player has given up before its first page. Another may reach a keeper that this one cannot.
func (r *Replay) failedAtOnce(err error) bool {
	return r.token != nil && r.number <= 1 && errs.CodeOf(err) == errs.Interrupted
}

func (r *Replay) restart(err error) {
	r.Close()
	if r.counts {
		*r.Outcome = wire.Outcome{}
	}
	if len(r.previous.Records) > 0 || r.after != nil {
		r.session.env.Probe("client resumes a replay with a new cut")
		r.Outcome.Lower(wire.State_DEGRADED, "it was resumed with a new cut: %v", err)
	}
}

func (r *Replay) unseen(block event.Block) event.Block {
	for r.after != nil && len(block.Records) > 0 {
		rest := block
		record, story := rest.Pop()
		if cmp.Or(event.Compare(record, r.after), cmp.Compare(story, r.afterFrom)) > 0 {
			r.after = nil
			break
		}
		block = rest
	}
	return block
}

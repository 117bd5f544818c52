package player

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// changes is a replay of the events that are new to a cursor. Its cut is a seq for each keeper, so it needs no barrier, any file
// may be used, and the same answer can be given again from any place.
//
// The merge has the events with a new arrival. Those of them that also have an old one are then sifted out of each page.
type changes struct {
	*replay
	choice  *wire.Choice
	chooses func(*wire.Story) bool
	cursor  arrival.Cursor
	bounded bool // It is a reader's first answer, and leaves out the older events.

	catalog *wire.LookupReply // of the keepers
	filed   arrival.Ranges    // what the archive had before they were asked
	replies map[uint64]*wire.CutArrivalsReply
	window  *arrival.Window

	names         []string
	expired       []uint64     // for each story, a floor that the merge does not apply
	oldFiles      []*scan.File // may have old arrivals of events in the merge
	passing       arrival.Place
	repeatsBefore uint64
	losses        []string
	told          bool // The reader has the answer's cursor, as it is now.
}

// errUnsteady says that the cut is to be taken again.
var errUnsteady = errs.New(errs.Interrupted, "the cluster's keepers keep changing")

// chooseChanges is chooseInputs for a request with a cursor.
func (r *replay) chooseChanges() (err error) {
	c := &changes{replay: r, cursor: arrival.CursorOf(r.request.After)}
	c.choice = &wire.Choice{Chronicle: r.query.Chronicle, Stories: r.query.Stories, Patterns: r.query.Patterns}
	c.chooses, err = c.choice.Compile()
	if err != nil {
		return err
	}
	if c.cursor.Begun() {
		r.span.Start, r.query.Newest = 0, nil
	}
	r.changes, c.bounded = c, r.span.Start > 0 || r.query.Newest != nil
	deadline := r.env.Now().Add(r.settings.KeeperTimeout)
	for backoff := (rpc.Backoff{}); ; r.env.Sleep(backoff.Next(r.env)) {
		last := r.env.Now() >= deadline
		err := c.plan(last || r.request.Follows)
		if _, absent := errors.AsType[absence](err); last || r.ended || !absent && !errors.Is(err, errUnsteady) {
			return err
		}
		r.unpin()
	}
}

// plan takes the cut, unless the cursor has one, and chooses the files. It does without keepers that cannot be spared only if it is in a hurry.
func (c *changes) plan(hurry bool) (err error) {
	request := &wire.LookupRequest{}
	if since := c.since(); since != nil {
		request.DepartedAfter = &since.Departure
	}
	c.catalog, err = c.lookUp(request)
	if err != nil {
		return err
	}
	positions := manifest.Positions{}
	c.onDisk(func() {
		positions.Raise(c.enter(c.catalog))
		positions.Raise(c.listedEnds())
		c.refresh()
		err = c.readTo(positions)
	})
	if err != nil {
		return err
	}
	if err := c.checkHistory(); err != nil {
		return err
	}
	if c.cursor.Place != nil {
		c.span.Start, c.passing = c.cursor.Place.Key.Time, arrival.Place{}
	} else if c.cursor.Begun() {
		c.span.Start = 0
	}
	if c.query.Newest == nil {
		c.archived = c.index.Whole()
	}
	earlier, _ := c.summaries()
	c.filed = arrivalsOf(earlier)
	if err := c.askKeepers(); err != nil {
		return err
	}
	if err := c.judgeAbsences(hurry); err != nil {
		return err
	}
	c.onDisk(func() { err = c.readManifest(positions) })
	if err != nil {
		return err
	}
	summaries, removed := c.summaries()
	cursor := c.advance(summaries)
	return c.chooseStories(cursor, summaries, c.removedAmongNew(cursor, summaries, removed))
}

// since returns the cut from which on departures and destroys matter, or nil.
func (c *changes) since() *arrival.Cut {
	if !c.cursor.First && c.cursor.Begun() {
		return &c.cursor.From
	}
	return c.cursor.To
}

func (c *changes) lookUp(request *wire.LookupRequest) (*wire.LookupReply, error) {
	request.Chronicle, request.Lenient = c.query.Chronicle, true
	return patiently(c.Player, func(deadline env.Instant) (*wire.LookupReply, error) {
		return wire.Lookup.Ask(c.link.Visors, request, deadline)
	})
}

// lookUpAll returns an entry for each name. The rest of the reply is from the last lookup.
func (c *changes) lookUpAll(names []string) (reply *wire.LookupReply, err error) {
	var entries []*wire.LookupReply_Entry
	for reply == nil || len(names) > 0 {
		some := names[:min(len(names), wire.MaxStoriesAtOnce)]
		request := &wire.LookupRequest{Stories: some}
		if since := c.since(); since != nil {
			request.DropsAfter = &since.Drops
		}
		reply, err = c.lookUp(request)
		if err != nil {
			return nil, err
		}
		entries, names = append(entries, reply.Entries...), names[len(some):]
	}
	reply.Entries = entries
	return reply, nil
}

// askKeepers has every keeper that runs pin its part. It cannot know which of them have a story that it has yet to hear of.
func (c *changes) askKeepers() (err error) {
	requests, calls, began := map[uint64]*wire.CutArrivalsRequest{}, map[uint64]*rpc.Call[wire.CutArrivalsReply]{}, c.env.Now()
	for _, keeper := range c.catalog.Keepers {
		if keeper.Gone() || keeper.Resting() {
			continue
		}
		from := c.cursor.From.Entry(keeper.Id)
		to := from
		if c.cursor.To != nil {
			to = c.cursor.To.Entry(keeper.Id)
		}
		request := &wire.CutArrivalsRequest{
			Keeper: keeper.Id, Choice: c.choice, Start: c.span.Start, End: c.span.End, Bounds: from.Toward(to).Message(),
			Claim: &wire.Claim{Seq: to.Seq, Start: to.Start}, Pending: c.cursor.From.Pending,
		}
		if c.cursor.To == nil {
			request.ToNow, request.Bounds.After = true, from.Seq
		}
		requests[keeper.Id], calls[keeper.Id] = request, wire.CutArrivals.Start(c.caller, c.link.Resolve(keeper.Address), request, nil)
	}
	c.missing, c.replies = roster.Missing{}, map[uint64]*wire.CutArrivalsReply{}
	for _, id := range ordered.Keys(calls) {
		keeper, patience := c.catalog.Keeper(id), c.settings.KeeperTimeout/2
		if keeper.Silent {
			patience /= 5
		}
		addr, deadline := c.link.Resolve(keeper.Address), began.Add(patience)
		reply, failure := calls[id].Wait(deadline)
		if errs.CodeOf(failure) == errs.NoConnection && c.env.Now() < deadline { // That connection may be from before a power cut.
			reply, failure = wire.CutArrivals.Start(c.caller, addr, requests[id], nil).Wait(deadline)
		}
		switch {
		case failure != nil:
			c.missing[id] = failure
		case reply.SoundThrough != nil:
			c.rewind(keeper, *reply.SoundThrough)
			err = errUnsteady
		default:
			c.replies[id], c.pins = reply, append(c.pins, &pin{CutReply: reply.Cut, keeper: keeper, addr: addr})
		}
	}
	return err
}

// absence is the error of an answer that cannot be given without a keeper.
type absence struct{ error }

func (a absence) Unwrap() error { return a.error }

// judgeAbsences sets the outcome. A new cut can leave an absent keeper's events for later. But a cut that has been
// taken needs them, and so does one that leaves older events out, since those would all come once the keeper is back.
func (c *changes) judgeAbsences(hurry bool) error {
	if err := c.judge(); err != nil {
		return err
	}
	if len(c.missing) > 0 && (!hurry || c.bounded || c.cursor.To != nil) {
		return c.needKeepers()
	}
	return nil
}

// judge looks the stories up only if the keepers that are absent could matter.
func (c *changes) judge() error {
	unsure := func(m *wire.Member) bool {
		return c.missing[m.Id] != nil || m.Stage() == wire.Membership_FORGOTTEN && m.Membership.SeatsUnknown
	}
	c.rosters = []roster.Roster{roster.OfCluster(c.catalog.Keepers)}
	if roster.Verdict(c.rosters, c.missing).State != wire.State_COMPLETE || slices.ContainsFunc(c.catalog.Keepers, unsure) {
		c.env.Probe("player looks up what an absent keeper means for a cursor")
		entries, err := c.lookUpChosen()
		if err != nil {
			return err
		}
		c.rosters = roster.Of(entries)
		for _, keepers := range c.rosters { // The cut goes by the keepers as they were when it was taken.
			for i, seat := range keepers {
				keepers[i].Member = cmp.Or(c.catalog.Keeper(seat.Id), seat.Member)
			}
		}
	}
	c.outcome = roster.Verdict(c.rosters, c.missing)
	return nil
}

func (c *changes) lookUpChosen() (*wire.LookupReply, error) {
	var names []string
	for request := (&wire.ListRequest{Chronicle: &c.query.Chronicle}); ; {
		page, err := wire.List.AskSoon(c.link.Visors, request)
		if err != nil && !errors.Is(err, errs.NotExist) {
			return nil, err
		}
		names, request.Cursor = append(names, page.GetNames()...), page.GetCursor()
		if request.Cursor == "" {
			return c.lookUpAll(slices.DeleteFunc(names, func(name string) bool { return !c.choosesName(name) }))
		}
	}
}

func (c *changes) choosesName(name string) bool {
	return c.chooses(&wire.Story{Chronicle: c.query.Chronicle, Name: name})
}

// needKeepers returns an error if some event may have all its copies on absent keepers, one of which may come back.
func (c *changes) needKeepers() error {
	for _, keepers := range c.rosters {
		missing := slices.ContainsFunc(keepers, func(s roster.Seat) bool { return c.missing[s.Id] != nil })
		if outcome := keepers.Judge(c.missing); missing && outcome.State == wire.State_PARTIAL {
			return absence{errs.New(errs.Unavailable, "%s", outcome.Reasons[0])}
		}
	}
	return nil
}

// readManifest reads all that covers what the keepers no longer have. Unlike a replay it cannot do without any of that, which would leave a gap.
func (c *changes) readManifest(positions manifest.Positions) error {
	for _, keeper := range c.catalog.Keepers {
		handedOver, _ := roster.Roster{{Member: keeper}}.HandedOver()
		positions.Raise(handedOver)
		positions.Raise(c.replies[keeper.Id].GetCut().GetPositions())
	}
	if c.outcome.State != wire.State_COMPLETE {
		c.refreshAll()
	}
	return c.readTo(positions)
}

// summaries returns those of the chosen stories, and what went with the whole chronicle.
func (c *changes) summaries() ([]manifest.Summary, arrival.Ranges) {
	all, removed := c.index.Summaries(c.query.Chronicle)
	return slices.DeleteFunc(all, func(s manifest.Summary) bool { return !c.choosesName(s.Story) }), removed
}

// candidate is a life that may have new events.
type candidate struct {
	manifest.Life
	span       event.Span
	files, old []manifest.File
}

func compareLives(a, b manifest.Life) int {
	return cmp.Or(cmp.Compare(a.Story, b.Story), cmp.Compare(a.Incarnation, b.Incarnation))
}

// candidates returns them by name and incarnation.
func (c *changes) candidates(summaries []manifest.Summary) []*candidate {
	byLife := map[manifest.Life]*candidate{}
	var all []*candidate
	of := func(life manifest.Life, span event.Span) *candidate {
		if byLife[life] == nil {
			byLife[life] = &candidate{Life: life}
			all = append(all, byLife[life])
		}
		byLife[life].span = byLife[life].span.Hull(span.Intersect(c.span))
		return byLife[life]
	}
	for _, s := range summaries {
		if c.window.New().Some(s.Arrivals) {
			for _, f := range c.index.FilesWith(s.Life, c.span, c.window.New()) {
				each := of(s.Life, f.Span)
				each.files = append(each.files, f)
			}
		}
	}
	for reply := range ordered.Values(c.replies) {
		for _, s := range reply.Stories {
			if s.End > 0 {
				of(c.lifeOf(s), event.Span{Start: s.Start, End: s.End})
			}
		}
	}
	for _, each := range all {
		each.old = c.index.FilesWith(each.Life, each.span, c.window.Old())
	}
	slices.SortFunc(all, func(a, b *candidate) int { return compareLives(a.Life, b.Life) })
	return all
}

func (c *changes) lifeOf(s *wire.CutArrivalsReply_Story) manifest.Life {
	return manifest.Life{Chronicle: c.query.Chronicle, Story: s.Name, Incarnation: s.Incarnation}
}

// chooseStories decides what the merge consists of, and makes the cursor the answer's. The files are chosen before the
// catalog is asked, so a destroy or expiry that has thinned them out shows there.
func (c *changes) chooseStories(cursor arrival.Cursor, summaries []manifest.Summary, removed removal) error {
	candidates := c.candidates(summaries)
	var names []string
	for _, each := range candidates {
		names = append(names, each.Story)
	}
	names = slices.Compact(names)
	after, err := c.lookUpAll(names)
	if err != nil {
		return err
	}
	if !c.steady(after) {
		c.env.Probe("player finds that a keeper joined or departed during a cursor's cut")
		return errUnsteady
	}
	entries := after.Entries
	c.entries, after.Entries = after, nil
	c.names, c.floors, c.expired, c.files, c.oldFiles = nil, nil, nil, nil, nil
	lives := map[manifest.Life]uint32{}
	for _, each := range candidates {
		i, _ := slices.BinarySearch(names, each.Story)
		switch found := entries[i].Story.GetIncarnation(); {
		case found == each.Incarnation:
			lives[each.Life] = uint32(len(c.names))
			if c.addStory(each, entries[i]) {
				removed.expired = append(removed.expired, each.Story)
			}
		case found != 0 && found < each.Incarnation:
			return errs.New(errs.Busy, "the catalog has gone back to an earlier life of %s", entries[i].Story.Label())
		default:
			removed.destroyed = append(removed.destroyed, each.Story)
		}
	}
	c.incarnations = c.entries.Incarnations()
	c.nameStories(lives)
	c.noteRemoval(removed, summaries)
	if len(c.destroys()) > 0 { // A restore may bring the same events back, in a later life of their story.
		c.repeatsBefore, cursor.To.RepeatsBefore = max(c.repeatsBefore, cursor.From.End), max(cursor.To.RepeatsBefore, cursor.From.End)
	}
	if c.cursor.To == nil {
		cursor.Floors = uint32(after.Expiries)
	}
	c.cursor = cursor
	return c.checkSize()
}

// steady reports whether a later lookup has the same history, and no keeper that the cut does not account for.
func (c *changes) steady(after *wire.LookupReply) bool {
	before := c.catalog
	return before.Cluster == after.Cluster && before.Epoch.GetNumber() == after.Epoch.GetNumber() && before.Inquiry == after.Inquiry &&
		before.Departure == after.Departure && !slices.ContainsFunc(after.Keepers, func(m *wire.Member) bool { return before.Keeper(m.Id) == nil })
}

// addStory reports whether the story has a file with new events that has expired. A first answer goes
// by the floor as a replay does. A later one reads below it, to find whether new events have expired.
func (c *changes) addStory(each *candidate, entry *wire.LookupReply_Entry) (expired bool) {
	story, floor := uint32(len(c.names)), uint64(0)
	if c.window.First {
		floor = entry.Floor
	}
	c.entries.Entries, c.names = append(c.entries.Entries, entry), append(c.names, each.Story)
	c.floors, c.expired = append(c.floors, floor), append(c.expired, entry.Floor-floor)
	for _, f := range each.files {
		if f.Span.End <= entry.Floor {
			expired = true
		} else {
			c.files = append(c.files, &scan.File{File: f, Wanted: c.unexpired(story), Story: story})
		}
	}
	for _, f := range each.old {
		if f.Span.End > entry.Floor {
			c.oldFiles = append(c.oldFiles, &scan.File{File: f, Wanted: each.span, Story: story})
		}
	}
	return expired
}

// nameStories tells each pin what the merge calls its stories. One that is not in the merge gets a further number, under which all has expired.
func (c *changes) nameStories(lives map[manifest.Life]uint32) {
	c.floors = append(c.floors, event.Always.End)
	for _, p := range c.pins {
		p.stories = nil
		for _, s := range c.replies[p.keeper.Id].Stories {
			story, merged := lives[c.lifeOf(s)]
			if !merged {
				story = uint32(len(c.names))
			}
			p.stories = append(p.stories, story)
		}
	}
}

func (c *changes) checkSize() error {
	const placeBytes = 128 // It also leaves room for a follower's seqs to grow.
	if len(c.cursor.To.Entries) > 256 && len(c.cursor.String()) > arrival.MaxCursorBytes-placeBytes {
		return errs.New(errs.InvalidArgument, "a cursor has at most 64 KiB, which is too little for this cluster's %d keepers", len(c.cursor.To.Entries))
	}
	return nil
}

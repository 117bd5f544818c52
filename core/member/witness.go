package member

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Every member is a witness of the catalog. It remembers the latest stamps that it has seen, with
// what must not be undone, and testifies if the catalog turns out to have gone back.

// Witness is a role that knows of stories, and says so in an inquiry.
type Witness interface {
	// Testimony blocks until it has the role's pages. The last one is sent as the last.
	Testimony(*wire.Summons) ([]*wire.Testimony, error)
}

// Memory returns a copy of what the member remembers of the catalog.
func (l *Link) Memory() *wire.Memory { return proto.CloneOf(l.memory) }

// Recall adds what was remembered before, which may be nil. The next heartbeat has it checked.
func (l *Link) Recall(earlier *wire.Memory) { l.memory.Absorb(earlier) }

// Witness adds a stamp that has come another way than in a heartbeat.
func (l *Link) Witness(era, serial uint64) { l.memory.Witness(era, serial) }

// Inquiry returns the id of the latest inquiry, as of the last heartbeat.
func (l *Link) Inquiry() uint64 { return l.inquiry }

// Doubt returns an error while an inquiry is open, as of the last heartbeat.
func (l *Link) Doubt() error {
	if l.doubt == "" {
		return nil
	}
	return errs.New(errs.Busy, "%s", l.doubt)
}

// Trouble returns why the member has been unable to testify, or nil.
func (l *Link) Trouble() error { return l.trouble }

// Vouch answers the method of that name.
func (l *Link) Vouch(*wire.Empty) (*wire.Member, error) { return l.self, l.Beat() }

// remember takes in the reply to a heartbeat whose stamps the catalog has, or has been told of.
// The catalog's own stamp then stands for all of those.
func (l *Link) remember(checked []*wire.Stamp, reply *wire.HeartbeatReply) {
	l.forget(checked)
	l.vetted.note(checked, reply)
	if len(l.memory.Stamps) == 0 && reply.Doubt == "" { // or else they may have yet to be held against the keepers
		l.memory.Wals, l.memory.Retained = reply.Wals, reply.Retained
	}
	news := &wire.Memory{Highest: reply.Highest, Process: reply.Process, InStores: reply.InStores, Drops: reply.Drops, Newcomers: reply.Newcomers}
	if l.grants.GetVersion() > l.memory.GrantsVersion {
		news.GrantsVersion, news.LastBearer = l.grants.Version, l.grants.Bearers
		for _, grant := range l.grants.Grants {
			news.Bearers = append(news.Bearers, grant.Bearer)
		}
	}
	l.memory.Absorb(news)
	l.memory.Witness(reply.Stamp.GetEra(), reply.Stamp.GetSerial())
}

// forget takes stamps out of the memory, unless later ones have come in their place.
func (l *Link) forget(stamps []*wire.Stamp) {
	l.memory.Stamps = slices.DeleteFunc(l.memory.Stamps, func(s *wire.Stamp) bool { return slices.Contains(stamps, s) })
}

// obey has a task testify, unless one is at it. If that fails, the next heartbeat brings another summons.
func (l *Link) obey(summons *wire.Summons) {
	if l.testifying {
		return
	}
	l.testifying = true
	l.env.Go("testify", func() {
		l.trouble = l.testify(summons)
		l.testifying = false
		if l.trouble == nil {
			_ = l.Beat() // there may be more to say, and the heartbeat's own task reports a failure that lasts
		}
	})
}

func (l *Link) testify(summons *wire.Summons) error {
	l.env.Log().Warn("the catalog may have gone back to an earlier state; telling it what this member knows")
	inquiry, stamps := l.inquiry, slices.Clone(l.memory.Stamps)
	pages := pagesOf(l.Memory())
	if witness, knowsMore := l.role.(Witness); knowsMore {
		own, err := witness.Testimony(summons)
		if err != nil {
			return err
		}
		pages = append(pages, own...)
	}
	pages[len(pages)-1].Last = true
	for _, page := range pages {
		page.Inquiry = inquiry
		stamp, err := rpc.Retry(l.env, l.env.Now().Add(rpc.LeaseTime), func() (*wire.Stamp, error) { return wire.Testify.AskSoon(l.Visors, page) })
		if err != nil {
			return err
		}
		if page.Last {
			l.forget(stamps)
			l.memory.Witness(stamp.Era, stamp.Serial)
		}
	}
	return nil
}

// pagesOf returns a memory as testimony, with the counters first.
func pagesOf(memory *wire.Memory) []*wire.Testimony {
	drops := memory.Drops
	memory.Drops = nil
	pages := []*wire.Testimony{{Memory: memory}}
	for some := range slices.Chunk(drops, wire.MaxTestified) {
		pages = append(pages, &wire.Testimony{Memory: &wire.Memory{Drops: some}})
	}
	return pages
}

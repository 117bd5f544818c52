package grapher

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// feed is a keeper that has delivered chunks, and what it has yet to hear.
type feed struct {
	addr    env.Addr
	stories map[uint64]*story // changed since the last report that it acknowledged
	prompt  bool              // the next report should not wait for its interval
	changed env.Cond
	fails   int // in a row
}

func (g *Grapher) feedFrom(addr env.Addr) *feed {
	f := g.feeds[addr]
	if f == nil {
		f = &feed{addr: addr, stories: map[uint64]*story{}, changed: g.env.NewCond()}
		g.feeds[addr] = f
		g.env.Go("report", func() { g.runReports(f) })
	}
	return f
}

func (s *story) noteChange(prompt bool) {
	s.changes++
	for _, f := range s.feeds {
		if len(f.stories) == 0 || prompt {
			f.changed.Broadcast()
		}
		f.stories[s.id.Incarnation], f.prompt = s, f.prompt || prompt
	}
}

func (g *Grapher) runReports(f *feed) {
	for {
		for len(f.stories) == 0 {
			f.changed.Wait()
		}
		env.Await(f.changed, g.env.Now().Add(g.settings.ReportInterval), func() bool { return f.prompt })
		env.Dawdle(g.env, "grapher is slow to report", 2*time.Second)
		f.prompt = false
		g.report(f)
	}
}

const failsBetweenInquiries = 30

// hasLeft reports whether the cluster has no keeper at a feed's address any more.
// One that has moved has restarted, and so sends again whatever it holds.
func (g *Grapher) hasLeft(f *feed) bool {
	cluster, err := wire.Members.AskSoon(g.link.Visors, &wire.Empty{})
	return err == nil && !slices.ContainsFunc(cluster.Members, func(m *wire.Member) bool {
		return m.Role == wire.Role_KEEPER && !m.Gone() && g.link.Resolve(m.Address) == f.addr
	})
}

// report tells a keeper of the stories that have changed. They stay on its list
// until it has acknowledged their newest state.
func (g *Grapher) report(f *feed) {
	g.reports++
	request := &wire.ReportRequest{
		Cluster: g.cluster, Process: g.process, Number: g.reports, HighestReceipt: g.receipts, Positions: g.positions,
	}
	stories := slices.Collect(ordered.Values(f.stories))
	changes := make([]uint64, len(stories))
	for i, s := range stories {
		changes[i] = s.changes
		request.Entries = append(request.Entries, &wire.ReportRequest_Entry{
			Incarnation: s.id.Incarnation, Watermark: s.tracker.watermark, Unwritten: s.tracker.unwrittenReceipts(),
		})
	}
	if _, err := wire.Report.Call(g.caller, f.addr, request); err != nil {
		f.fails++
		if inquire := f.fails%failsBetweenInquiries == 0 || g.env.Unlucky("grapher asks after a keeper early"); !inquire || !g.hasLeft(f) {
			return
		}
		g.env.Probe("grapher stops reporting to a keeper that has left")
	}
	f.fails = 0
	for i, s := range stories {
		if s.changes != changes[i] || s.dropped {
			continue
		}
		delete(f.stories, s.id.Incarnation)
		unheard := func(other *feed) bool { return other.stories[s.id.Incarnation] != nil }
		if s.bytes == 0 && !slices.ContainsFunc(s.feeds, unheard) {
			delete(g.stories, s.id.Incarnation)
		}
	}
}

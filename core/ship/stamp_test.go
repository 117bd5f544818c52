package ship

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/sim"
)

// pickyStore refuses what a keeper would: times from the future, and times beyond a retention of an hour.
type pickyStore struct{ storyClient }

func (s pickyStore) Append(name string, events []Event) (int, error) {
	switch age := time.Duration(sim.Epoch + int64(s.world.Now()) - int64(events[0].Key.Time)); {
	case s.world.Now() < s.downUntil:
		return 0, errOutage
	case age < -10*time.Minute:
		return 0, errs.New(errs.InvalidArgument, "the time is in the future")
	case age > time.Hour:
		return len(events), nil
	}
	return s.storyClient.Append(name, events)
}

func TestALineIsNotLostToTheTimeThatTheShipperGaveIt(t *testing.T) {
	t.Parallel()
	for name, mishap := range map[string]func(*sim.World, *sim.Host, *story){
		"the clock leaps and comes back": func(w *sim.World, h *sim.Host, _ *story) {
			h.StepClock(1000 * time.Hour)
			w.After(time.Minute, func() { h.StepClock(-1000 * time.Hour) })
		},
		"an outage outlasts the retention": func(_ *sim.World, _ *sim.Host, s *story) { s.downUntil = 61 * time.Minute },
	} {
		w := sim.New(1, nil)
		defer w.Close()
		host, dir := w.NewHost("node"), &logDir{world: w, nodes: map[string]*node{}, tick: 1}
		story := &story{world: w, offered: map[storedEvent]time.Duration{}, stored: map[storedEvent]bool{}}
		dir.set(dir.create("app.log"), []byte("one\n"))
		host.Start("shipper", func(p *sim.Process) {
			s, err := New(p, Options{
				Files: view{dir, p}, Store: pickyStore{storyClient{story, p}}, State: p.Mount(host.NewDisk()),
				Patterns: []string{logPath}, Story: func(string) string { return "app" },
			})
			if err == nil {
				err = s.Run()
			}
			w.Fail(err)
		})
		w.After(time.Second, func() {
			mishap(w, host, story)
			dir.set(dir.nodes["app.log"], []byte("one\ntwo\n"))
		})
		if err := w.RunFor(62 * time.Minute); err != nil || len(story.stored) != 2 {
			t.Errorf("%s: the story has %v (%v)", name, story.replay(), err)
		}
	}
}

package planner

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/repair"
)

// slowMachine is an Env and a Cond on which everything takes so long that the next round
// is always overdue. It adds up the time for which its one task has run and has given way.
type slowMachine struct {
	env.Env
	env.Cond
	planner    *Planner
	busy, idle time.Duration
}

func (m *slowMachine) Now() env.Instant {
	now := env.Instant(1 + m.busy + m.idle)
	m.busy += 2 * time.Second
	m.planner.stopped = m.busy > 10*time.Minute
	return now
}

func (m *slowMachine) Sleep(d time.Duration) { m.idle += d }

func (m *slowMachine) WaitUntil(deadline env.Instant) bool {
	left := max(deadline.Sub(env.Instant(m.busy+m.idle)), 0)
	m.idle += left
	return left > 0
}

func TestAPlannerThatCannotKeepUpStillLetsTheVisorWork(t *testing.T) {
	m := &slowMachine{}
	m.planner = &Planner{env: m, changed: m, plan: repair.New(settings.DefaultVisor().Planner, func() uint64 { return 1 }, 1)}
	if m.planner.runRounds(); m.idle < m.busy/4 {
		t.Errorf("it has run for %v, and given way for %v", m.busy, m.idle)
	}
}

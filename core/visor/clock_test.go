package visor

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/wire"
)

// timeline is visor processes that run one after another on a host, and record every minute.
type timeline struct {
	reading
	record *wire.Reckoning
	truth  int64
}

func (l *timeline) run(d time.Duration) {
	for range d / time.Minute {
		l.instant, l.wall, l.steady, l.truth = l.instant.Add(time.Minute), l.wall+int64(time.Minute), l.steady+int64(time.Minute), l.truth+int64(time.Minute)
		at := l.reading
		at.steady = min(at.steady, at.wall)
		l.record = reckon(l.record, at)
	}
}

func (l *timeline) leap(d time.Duration) { l.wall += int64(d) }

func (l *timeline) restartAfter(d time.Duration) {
	l.wall, l.truth = l.wall+int64(d), l.truth+int64(d)
	l.visor, l.instant, l.steady = l.visor+1, 1, l.wall
}

func TestReckoning(t *testing.T) {
	const day, year, minute, hour = 24 * time.Hour, 365 * 24 * time.Hour, time.Minute, time.Hour
	for name, c := range map[string]struct {
		script func(*timeline)
		lag    time.Duration // of the time that events expire by, behind the true one
		leapt  bool
	}{
		"a restart":                   {script: func(l *timeline) { l.restartAfter(minute); l.run(minute) }},
		"a weekend, on probation":     {script: func(l *timeline) { l.restartAfter(3 * day); l.run(hour / 2) }, lag: 3 * day},
		"a weekend, believed":         {script: func(l *timeline) { l.restartAfter(3 * day); l.run(2 * hour) }},
		"a month's downtime":          {script: func(l *timeline) { l.restartAfter(30 * day); l.run(2 * hour) }, lag: 30 * day, leapt: true},
		"a leap that stays":           {script: func(l *timeline) { l.leap(year); l.run(10 * day) }, leapt: true},
		"a small leap that is seen":   {script: func(l *timeline) { l.leap(day); l.run(2 * day) }, leapt: true},
		"a seen leap, and a restart":  {script: func(l *timeline) { l.leap(day); l.run(minute); l.restartAfter(0); l.run(day) }, lag: minute, leapt: true},
		"a leap at a restart":         {script: func(l *timeline) { l.leap(year); l.restartAfter(0); l.run(day) }, lag: minute, leapt: true},
		"a leap that comes back":      {script: func(l *timeline) { l.leap(year); l.run(day); l.leap(-year); l.run(minute) }},
		"it comes back at a restart":  {script: func(l *timeline) { l.leap(year); l.run(day); l.leap(-year); l.restartAfter(day); l.run(2 * hour) }},
		"a leap back that comes back": {script: func(l *timeline) { l.leap(-year); l.run(hour / 2); l.leap(year); l.run(minute) }},
		"a boot in the wrong zone, corrected": {
			script: func(l *timeline) {
				l.leap(9 * hour)
				l.restartAfter(0)
				l.run(hour / 2)
				l.leap(-9 * hour)
				l.run(2 * hour)
			},
		},
		"a catalog checkNoFounding by a wrong clock, which leaps again": {script: func(l *timeline) {
			l.leap(year)
			l.restartAfter(0)
			l.record = nil
			l.run(minute)
			l.leap(-year)
			l.run(2 * hour)
			l.leap(year)
			l.run(day)
		}, leapt: true},
	} {
		l := &timeline{truth: int64(50 * year)}
		l.wall = l.truth
		l.restartAfter(0)
		l.run(hour)
		c.script(l)
		lag, leapt := time.Duration(l.truth-sure(l.record)), leapOf(l.record) > 0
		if lag < c.lag || lag > c.lag+minute || leapt != c.leapt {
			t.Errorf("%s: expiry lags by %v, want %v; leapt is %v", name, lag, c.lag, leapt)
		}
	}
}

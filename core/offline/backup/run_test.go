package backup

import (
	"fmt"
	"testing"
	"time"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

// machine takes a backup after each pause, and keeps the runs that have not expired.
type machine struct {
	now   Moment
	boots int
	runs  []Run
}

func (m *machine) reboot() {
	m.boots++
	m.now.Boot, m.now.Uptime = fmt.Sprint(m.boots), 0
}

func (m *machine) backUpAfter(pause time.Duration) {
	m.now.Wall += int64(pause)
	m.now.Uptime += pause
	m.runs = m.runs[countExpired(m.runs, m.now, DefaultKeep):]
	m.runs = append(m.runs, Run{Number: m.newest() + 1, Ended: m.now})
	m.runs = m.runs[countExpired(m.runs, m.now, DefaultKeep):]
}

func (m *machine) newest() uint64 {
	if len(m.runs) == 0 {
		return 0
	}
	return m.runs[len(m.runs)-1].Number
}

func TestARunStaysForThirtyDaysAfterTheNextWhateverTheDateDoes(t *testing.T) {
	leapOnce := func(by time.Duration) func(int) time.Duration {
		return func(run int) time.Duration { return map[int]time.Duration{5: by}[run] }
	}
	swing := func(by time.Duration) func(int) time.Duration {
		return func(run int) time.Duration { return by * time.Duration(run%2*2-1) }
	}
	for name, c := range map[string]struct {
		pause   time.Duration
		reboots bool
		leap    func(run int) time.Duration
		most    time.Duration // that the first run may stay after the second
	}{
		"nightly":                        {day, false, leapOnce(0), 30 * day},
		"nightly, with reboots":          {day, true, leapOnce(0), 31 * day},
		"monthly, with reboots":          {31 * day, true, leapOnce(0), 62 * day},
		"yearly":                         {year, false, leapOnce(0), year},
		"a year ahead":                   {day, false, leapOnce(year), 30 * day},
		"a year ahead at a reboot":       {day, true, leapOnce(year), 32 * day},
		"twenty days ahead at a reboot":  {day, true, leapOnce(20 * day), 31 * day},
		"a year back":                    {day, false, leapOnce(-year), 31 * day},
		"a leap each night":              {day, false, func(int) time.Duration { return 10 * day }, 30 * day},
		"two machines twenty days apart": {day, true, swing(20 * day), 72 * day},
	} {
		m := &machine{now: Moment{Wall: int64(57 * year), Boot: "first"}}
		m.backUpAfter(0)
		m.backUpAfter(c.pause)
		var stayed time.Duration
		for run := 0; m.runs[0].Number == 1 && stayed <= c.most; run++ {
			if c.reboots {
				m.reboot()
			}
			m.now.Wall += int64(c.leap(run))
			m.backUpAfter(c.pause)
			stayed += c.pause
		}
		if stayed < DefaultKeep || stayed > c.most {
			t.Errorf("%s: the first run has stayed for %d days", name, stayed/day)
		}
	}
}

func TestEachRunIsWithinReachAfterTheDateWasSetBack(t *testing.T) {
	h := &History{}
	for i, wall := range []int64{10, 90, 20, 30} {
		h.mark.Runs = append(h.mark.Runs, Run{Number: uint64(i + 1), Ended: Moment{Wall: wall}})
	}
	for wall, want := range map[int64]uint64{9: 0, 10: 1, 19: 1, 20: 3, 89: 4, 90: 2} {
		if run, found := h.AsOf(wall); run.Number != want || found != (want > 0) {
			t.Errorf("as of %d it is run %d, want %d", wall, run.Number, want)
		}
	}
}

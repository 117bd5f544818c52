package backup

import "time"

// DefaultKeep is how long a backup keeps what a run has dropped.
const DefaultKeep = 30 * 24 * time.Hour

// Run is one run that has finished.
type Run struct {
	// Number counts the runs in a directory, from 1.
	Number uint64 `json:"number"`
	// Ended is after the run's last look at the cluster, so the run has whatever was destroyed later.
	Ended Moment `json:"ended"`
	// Keep is how long it was told to keep what runs drop.
	Keep time.Duration `json:"keep_ns"`
	// SourceEpoch is that of the cluster's manifest, which rises with each rebuild.
	SourceEpoch uint64 `json:"source_epoch"`
}

// Moment is a time by two clocks. The date can be set, and the uptime cannot.
type Moment struct {
	// Wall is the date, in Unix nanoseconds.
	Wall int64 `json:"wall"`
	// Boot tells one start of a machine from all others. It is empty if the uptime is unknown.
	Boot   string        `json:"boot,omitempty"`
	Uptime time.Duration `json:"uptime_ns,omitempty"`
}

// longestPause is a little more than lies between monthly runs. If the date alone says that
// more has, it is taken to have leapt.
const longestPause = 35 * 24 * time.Hour

// since returns the time that has passed since an earlier moment, and whether the uptime
// proves it. A date that has been set back counts as negative, to cancel the leap before.
func (m Moment) since(earlier Moment) (passed time.Duration, proven bool) {
	passed = time.Duration(m.Wall - earlier.Wall)
	proven = m.Boot != "" && m.Boot == earlier.Boot
	if proven {
		passed = min(passed, m.Uptime-earlier.Uptime)
	}
	if passed < -longestPause || passed > longestPause && !proven {
		return 0, proven
	}
	return passed, proven
}

// countExpired returns how many of the oldest runs are no longer needed. A run is needed until
// keep has passed since the next one, which dropped what it alone has. Of the pauses that only
// the date vouches for, the longest is left out, since it may be a leap.
func countExpired(runs []Run, now Moment, keep time.Duration) int {
	var passed, doubtful time.Duration
	for next, later := len(runs)-1, now; next > 0; next-- {
		pause, proven := later.since(runs[next].Ended)
		passed, later = passed+pause, runs[next].Ended
		if !proven {
			doubtful = max(doubtful, pause)
		}
		if max(passed-doubtful, 0) >= keep {
			return next
		}
	}
	return 0
}

package scenarios

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/wire"
)

// A store that hears no answers repeats its report, and its planner gives it up all the same.
func TestRepeatedReportDoesNotKeepAStoreFromSilence(t *testing.T) {
	for number, silent := range map[uint64]bool{9: true, 10: false} {
		var l orderLog
		l.report(nil, &wire.AttendRequest{Store: 1, Session: 7, Number: 9}, 0)
		l.report(nil, &wire.AttendRequest{Store: 1, Session: 7, Number: number}, wire.SessionTime-sec)
		if got := l.silent(plannersStore{nil, 1}, wire.SessionTime); got != silent {
			t.Errorf("after report %d, silent is %v", number, got)
		}
	}
}

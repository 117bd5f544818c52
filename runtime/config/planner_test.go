package config

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

func TestThePlannersDefaultsNeedNoClamping(t *testing.T) {
	if got, warnings, err := clampPlanner(settings.DefaultPlanner(), nil); got != settings.DefaultPlanner() || warnings != nil || err != nil {
		t.Errorf("got %+v, %q, %v", got, warnings, err)
	}
}

func TestAValueOutOfRangeGivesWayToTheNearestBound(t *testing.T) {
	inForce := settings.DefaultPlanner()
	for _, c := range []struct{ given, want settings.Planner }{
		{
			settings.Planner{QueueLength: 5, LoopMinTime: time.Second, LoopMaxRate: 7, InitialDelay: -1, Topology: -1, AcceptableDifference: math.NaN(), SoftDeletes: -4},
			settings.Planner{QueueLength: 1e4, LoopMinTime: time.Minute, LoopMaxRate: 1e4, AcceptableDifference: 0.1, SoftDeletes: 1},
		},
		{
			settings.Planner{QueueLength: 1e9, LoopMinTime: 3 * time.Hour, LoopMaxRate: 1e8, Topology: 3, AcceptableDifference: 11, SoftDeletes: 1},
			settings.Planner{QueueLength: 1e8, LoopMinTime: 2 * time.Hour, LoopMaxRate: 1e7, Topology: 2, AcceptableDifference: 10, SoftDeletes: 1},
		},
	} {
		if got, _, err := clampPlanner(c.given, &inForce); got != c.want || err != nil {
			t.Errorf("got %+v and %v, want %+v", got, err, c.want)
		}
	}
}

func TestAWarningShowsTheGivenValueAndTheUsedOne(t *testing.T) {
	p := settings.DefaultPlanner()
	p.LoopMinTime, p.LoopMaxRate = 5*time.Second, 20_000_000
	_, warnings, _ := clampPlanner(p, nil)
	const want = "chunks_loop_min_time is 5, which is out of range: using 60\n" +
		"chunks_loop_max_cps is 20000000, which is out of range: using 10000000"
	if got := strings.Join(warnings, "\n"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestCapListsAsTheyAreTyped(t *testing.T) {
	for text, want := range map[string]settings.Caps{"3": {3, 3, 3, 3, 3}, "2,7,1.5,4": {2, 7, 1.5, 4, 7}} {
		got, warnings, err := parseCaps("key", text, nil)
		if got != want || err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "outdated") {
			t.Errorf("%q: got %v, %q, %v", text, got, warnings, err)
		}
	}
	if got, warnings, err := parseCaps("key", " 2, 1.25 ,0,4,.5\r\n", nil); got != (settings.Caps{2, 1.25, 0, 4, 0.5}) || warnings != nil || err != nil {
		t.Errorf("got %v, %q, %v", got, warnings, err)
	}
}

func TestABadCapListStopsAStartAndChangesNothingAtAReload(t *testing.T) {
	inForce := settings.Caps{1, 2, 3, 4, 5}
	for _, text := range []string{"", "1,2", "1,2,3", "1,2,3,4,5,6", "1,2,3,4,", "x", "-1", "NaN", "inf", "1.2.3"} {
		if _, _, err := parseCaps("key", text, nil); err == nil {
			t.Errorf("%q starts", text)
		}
		if got, warnings, err := parseCaps("key", text, &inForce); got != inForce || len(warnings) != 1 || err != nil {
			t.Errorf("%q: got %v, %q, %v", text, got, warnings, err)
		}
	}
}

func TestTheHardDeleteLimitIsThreeTimesTheSoftOrElseBoundsIt(t *testing.T) {
	for given, want := range map[[2]int][2]int{{7, 0}: {7, 21}, {7, 9}: {7, 9}, {7, 4}: {4, 4}} {
		p := settings.DefaultPlanner()
		p.SoftDeletes, p.HardDeletes = given[0], given[1]
		p, _, err := clampPlanner(p, nil)
		if soft, hard := p.DeleteLimits(); [2]int{soft, hard} != want || p.SoftDeletes != soft || err != nil {
			t.Errorf("%v: got %d, %d, %v", given, soft, hard, err)
		}
	}
}

func TestASoftDeleteLimitOfZeroStopsAStartAndKeepsTheLimitsAtAReload(t *testing.T) {
	p, inForce := settings.DefaultPlanner(), settings.DefaultPlanner()
	p.SoftDeletes, p.HardDeletes, inForce.HardDeletes = 0, 99, 12
	if _, _, err := clampPlanner(p, nil); err == nil {
		t.Error("it starts")
	}
	if got, warnings, err := clampPlanner(p, &inForce); got != inForce || len(warnings) != 1 || err != nil {
		t.Errorf("got %+v, %q, %v", got, warnings, err)
	}
}

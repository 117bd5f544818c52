package throttle

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

const (
	rate = 1_000_000
	tick = time.Millisecond
)

// sender offers a batch to a keeper at every so many ticks.
type sender struct {
	keeper, copies int
	story          uint64
	bytes, every   int

	taken, refused int // in bytes, and in batches
}

func flood(keeper int, story uint64) *sender {
	return &sender{keeper: keeper, story: story, bytes: 20_000, every: 1}
}

// run lets a minute pass, with a heartbeat in each second.
func run(t *testing.T, limits *wire.Limits, senders ...*sender) {
	keepers := make([]Throttle, 3)
	demands := make([][]*wire.Portion, len(keepers))
	for i := range int(time.Minute / tick) {
		now := env.Instant(0).Add(time.Duration(i) * tick)
		for _, s := range senders {
			if i%s.every != 0 {
				continue
			}
			request := &wire.AppendRequest{Story: &wire.Story{Chronicle: "c", Incarnation: s.story}, Keepers: make([]uint64, s.copies)}
			switch err := keepers[s.keeper].Take(limits, request, s.bytes, now); {
			case err == nil:
				s.taken += s.bytes
			case errors.Is(err, errs.RateLimited):
				s.refused++
			default:
				t.Fatal(err)
			}
		}
		if k := i % int(time.Second/tick); k < len(keepers) {
			var others []*wire.Portion
			demands[k] = nil
			for _, d := range demands {
				others = append(others, d...)
			}
			demands[k] = keepers[k].Demands(now)
			keepers[k].Hear(Shares(demands[k], others), now)
		}
	}
}

// wantRate allows for the burst, and for the seconds in which keepers have yet to hear of each other.
func wantRate(t *testing.T, s *sender, want float64) {
	t.Helper()
	if got := float64(s.taken) / 60; got < 0.95*want || got > 1.1*want {
		t.Errorf("%+v has had %.0f bytes a second, want %.0f", *s, got, want)
	}
}

func TestEachStoryHasItsOwnRate(t *testing.T) {
	a, b, quiet := flood(0, 1), flood(0, 2), &sender{story: 3, bytes: 9000, every: 10}
	run(t, &wire.Limits{StoryRate: rate}, a, b, quiet)
	wantRate(t, a, rate)
	wantRate(t, b, rate)
	if quiet.refused > 0 {
		t.Errorf("a story within its rate is refused: %+v", *quiet)
	}
}

func TestAFloodDoesNotShutAQuietStoryOutOfItsChroniclesRate(t *testing.T) {
	noisy, quiet := flood(0, 1), &sender{story: 2, bytes: 1400, every: 7}
	noisy.bytes = 256 << 10
	run(t, &wire.Limits{Rate: rate}, noisy, quiet)
	wantRate(t, noisy, 0.8*rate)
	if quiet.refused > 0 {
		t.Errorf("the quiet story is refused: %+v", *quiet)
	}
}

func TestKeepersShareARateByWhatTheyWouldTake(t *testing.T) {
	for _, limits := range []*wire.Limits{{Rate: rate}, {StoryRate: rate}} {
		a, b, light := flood(0, 1), flood(1, 1), &sender{keeper: 2, story: 1, bytes: 1000, every: 10}
		run(t, limits, a, b, light)
		wantRate(t, a, 0.45*rate)
		wantRate(t, b, 0.45*rate)
		wantRate(t, light, 0.1*rate)
	}
}

func TestCopiesCountOnce(t *testing.T) {
	first, second := flood(0, 1), flood(1, 1)
	first.copies, second.copies = 2, 2
	run(t, &wire.Limits{StoryRate: rate}, first, second)
	wantRate(t, first, rate)
	wantRate(t, second, rate)
}

func TestABatchOfAnySizeIsTakenAndPaidFor(t *testing.T) {
	var throttle Throttle
	limits, request := &wire.Limits{Rate: 10, StoryRate: 10}, &wire.AppendRequest{Story: &wire.Story{Chronicle: "c", Incarnation: 1}}
	for _, step := range []struct {
		at     time.Duration
		limits *wire.Limits
		taken  bool
	}{
		{0, limits, true}, {90 * time.Second, limits, false}, {100 * time.Second, limits, true},
		{101 * time.Second, &wire.Limits{Rate: 20}, true}, {102 * time.Second, nil, true}, {103 * time.Second, limits, true},
	} {
		now := env.Instant(0).Add(step.at)
		throttle.Demands(now)
		if err := throttle.Take(step.limits, request, 1000, now); (err == nil) != step.taken {
			t.Errorf("at %v: %v", step.at, err)
		}
	}
	for _, at := range []time.Duration{time.Hour, 2 * time.Hour} {
		throttle.Demands(env.Instant(0).Add(at))
	}
	if len(throttle.chronicles) > 0 {
		t.Error("a chronicle that is not in use is remembered")
	}
}

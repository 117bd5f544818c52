package scenarios

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// recording has a story whose event n is at second n.
type recording struct{ *Recorder }

var recordedStory = StoryName{"real", "story"}

func (r recording) second(n int) time.Time { return r.began.Add(time.Duration(n) * time.Second) }

func (r recording) add(n int, err error) { r.Append(0, recordedStory, r.second(n), nil, false)(err) }

func (r recording) read(state wire.State, events ...int) {
	reading := r.Replay(1, recordedStory, time.Time{}, 0)
	for _, n := range events {
		reading.Saw(r.second(n), nil)
	}
	reading.End(state, nil)
}

func TestARecordedHistoryIsJudged(t *testing.T) {
	const complete, degraded = wire.State_COMPLETE, wire.State_DEGRADED
	doubt := errs.Doubt(errs.New(errs.TimedOut, "no answer"))
	for name, c := range map[string]struct {
		happens func(recording)
		want    Check
	}{
		"all is well":          {func(r recording) { r.add(2, nil); r.add(3, doubt); r.read(complete, 1, 2) }, ""},
		"an event is lost":     {func(r recording) { r.add(2, nil); r.read(complete, 2) }, CheckLost},
		"one is invented":      {func(r recording) { r.read(complete, 1, 2) }, CheckInvented},
		"two are swapped":      {func(r recording) { r.add(2, nil); r.read(complete, 2, 1) }, CheckOrder},
		"a needless error":     {func(r recording) { r.add(2, errs.NotAuthorized); r.read(complete, 1) }, CheckError},
		"no audit":             {func(r recording) { r.read(complete, 1); r.add(2, nil) }, CheckLive},
		"a degraded audit":     {func(r recording) { r.read(degraded, 1) }, CheckLive},
		"a seen event goes":    {func(r recording) { r.add(2, doubt); r.read(complete, 1, 2); r.read(complete, 1) }, CheckLinearizable},
		"with its disk it may": {func(r recording) { r.add(2, doubt); r.read(complete, 1, 2); r.DiskLost(); r.read(complete, 1) }, ""},
		"but not a later one": {func(r recording) {
			r.DiskLost()
			r.add(2, doubt)
			r.read(complete, 1, 2)
			r.read(complete, 1)
		}, CheckLinearizable},
		"nor an acknowledged one": {func(r recording) { r.DiskLost(); r.read(complete) }, CheckLost},
		"only the model sees a story vanish": {func(r recording) {
			r.Replay(1, recordedStory, time.Time{}, 0).End(wire.State_PARTIAL, errs.NotExist)
			r.read(complete, 1)
		}, CheckLinearizable},
	} {
		r := recording{NewRecorder()}
		r.Acquire(0, recordedStory)(nil)
		r.add(1, nil)
		c.happens(r)
		if _, err := r.Check(); (Result{Err: err}).Failed() != c.want {
			t.Errorf("%s: got %v, want it to fail %q", name, err, c.want)
		}
	}
}

package member_test

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type idleRole struct{}

func (idleRole) Ask(*wire.HeartbeatRequest)                        {}
func (idleRole) Hear(*wire.HeartbeatRequest, *wire.HeartbeatReply) {}

// visor counts signs of life, and takes as long as it is told over a heartbeat.
type visor struct {
	signs int
	delay time.Duration
}

func (v *visor) main(p *sim.Process) {
	server := must(rpc.Listen(p, wire.VisorEndpoint))
	wire.Alive.Handle(server, func(*wire.Member) (*wire.Empty, error) {
		v.signs++
		return &wire.Empty{}, nil
	})
	wire.Heartbeat.Handle(server, func(*wire.HeartbeatRequest) (*wire.HeartbeatReply, error) {
		p.Sleep(v.delay)
		return &wire.HeartbeatReply{}, nil
	})
}

func TestSignsOfLifeGoToTheVisorsThatTakeNoHeartbeats(t *testing.T) {
	w := sim.New(1, nil)
	defer w.Close()
	var first, second visor
	w.NewHost("first").Start("first", first.main)
	w.NewHost("second").Start("second", second.main)
	w.NewHost("member").Start("member", func(p *sim.Process) {
		link := member.NewLink(p, rpc.NewCaller(p), []env.Addr{"first/visor", "second/visor"}, idleRole{})
		must(0, link.Join(1, &wire.Member{}, must(rpc.Listen(p, "player"))))
	})
	must(0, w.RunFor(20*member.Interval))
	if first.signs > 1 || second.signs < 19 {
		t.Errorf("the visor with the heartbeats got %d, and the other %d", first.signs, second.signs)
	}
	first, second = visor{delay: time.Hour}, visor{delay: time.Hour}
	must(0, w.RunFor(20*member.Interval))
	if min(first.signs, second.signs) < 18 {
		t.Errorf("while no heartbeat was taken, they got %d and %d", first.signs, second.signs)
	}
}

package stores

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// serveOneByte stands in for a visor without a planner, and for a store whose every other read fails.
func serveOneByte(p *sim.Process) {
	server, err := rpc.Listen(p, wire.VisorEndpoint)
	if err != nil {
		panic(err)
	}
	self, data, fail := string(server.Addr()), []byte("x"), false
	wire.FindPlanner.Handle(server, func(*wire.FindPlannerRequest) (*wire.FindPlannerReply, error) {
		return &wire.FindPlannerReply{Stores: []string{self}}, nil
	})
	wire.ListPieces.Handle(server, func(*wire.LocateRequest) (*wire.LocateReply, error) {
		return &wire.LocateReply{Size: 1, Locations: []*wire.Location{{Address: self}}}, nil
	})
	wire.ReadPiece.HandleWithBody(server, func(*wire.ReadPieceRequest) (*wire.ReadPieceReply, []byte, error) {
		if fail = !fail; fail {
			return nil, nil, errs.New(errs.NotExist, "the piece has moved")
		}
		return &wire.ReadPieceReply{Checksum: event.Checksum(data)}, data, nil
	})
}

func TestAnOpenObjectLooksForItsPiecesAsOftenAsTheyMove(t *testing.T) {
	w, done := sim.New(1, nil), false
	defer w.Close()
	w.NewHost("site").Start("site", serveOneByte)
	w.NewHost("reader").Start("reader", func(p *sim.Process) {
		p.Sleep(time.Second)
		a := New(p, []env.Addr{"site/" + wire.VisorEndpoint})
		p.Offload(func() {
			object, err := a.Open("c/s/f")
			for i := 0; i < 3 && err == nil; i++ {
				_, err = object.ReadAt(make([]byte, 1), 0)
			}
			if err != nil {
				t.Error(err)
			}
		})
		done = true
	})
	if err := w.Run(time.Hour, func() bool { return done }); err != nil {
		t.Fatal(err)
	}
}

package store

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

var only = Key{"c/s/f", 4, class.Copy}

// bench is a host whose one disk has one piece.
type bench struct {
	*sim.Disk
	world *sim.World
	host  *sim.Host
}

func diskWithAPiece(t *testing.T) bench {
	w := sim.New(1, nil)
	t.Cleanup(w.Close)
	host := w.NewHost("store")
	b := bench{host.NewDisk(), w, host}
	if _, err := identify(b.FS(), 7, 0, 9); err != nil || put(b.FS(), only, []byte("data")) != nil {
		t.Fatal("cannot prepare the disk")
	}
	return b
}

// alone runs a test as a task of a store that has no planner, and then cuts the power.
func alone(t *testing.T, on bench, test func(*Store, *disk)) {
	t.Helper()
	done := false
	defer on.host.PowerCut()
	on.host.Start("store", func(p *sim.Process) {
		files := p.Mount(on.Disk)
		d := newDisk(p, Disk{Open: func() (env.FS, error) { return files, nil }})
		s := &Store{
			env: p, settings: settings.DefaultStore(), cluster: 7, disks: []*disk{d}, totals: &wire.Status{},
			changed: p.NewCond(), news: p.NewCond(),
		}
		if err := s.mount(d); err != nil {
			panic(err)
		}
		p.Go("inspector", func() { s.runInspector(d) })
		test(s, d)
		done = true
	})
	if err := on.world.Run(on.world.Now()+time.Hour, func() bool { return done }); err != nil {
		t.Fatal(err)
	}
}

func expectState(t *testing.T, d *disk, want state, when string) {
	t.Helper()
	if got := d.stateOf(only); got != want {
		t.Errorf("%s the piece is %v, and should be %v", when, got, want)
	}
}

// Were it counted again, a sound piece could be deleted as the surplus.
func TestDamageIsRememberedOverARestartUntilThePieceIsSound(t *testing.T) {
	on := diskWithAPiece(t)
	flip := func() {
		if err := on.FlipBit(only.File(), 3); err != nil {
			t.Fatal(err)
		}
	}
	flip()
	alone(t, on, func(s *Store, d *disk) { s.scrub(d, only.Path) })
	alone(t, on, func(_ *Store, d *disk) { expectState(t, d, invalid, "after a restart") })
	flip()
	alone(t, on, func(s *Store, d *disk) {
		s.env.Sleep(2 * probeInterval)
		expectState(t, d, valid, "once it reads well")
	})
	alone(t, on, func(_ *Store, d *disk) { expectState(t, d, valid, "after another restart") })
}

func TestAPieceThatWasUnreadableIsTriedAgainWhenAReaderLacksIt(t *testing.T) {
	on := diskWithAPiece(t)
	alone(t, on, func(s *Store, d *disk) {
		on.FailIf(func(_ sim.Op, name string) (error, bool) {
			if strings.HasSuffix(name, only.File()) {
				return errors.New("a passing fault"), false
			}
			return nil, false
		})
		s.scrub(d, only.Path)
		s.env.Sleep(2 * patience)
		expectState(t, d, invalid, "during the fault")
		on.FailIf(nil)
		_, _ = s.listPieces(&wire.LocateRequest{Path: only.Path})
		s.env.Sleep(probeInterval)
		expectState(t, d, valid, "after it")
	})
}

func TestADiskIsNotListedWhileADeleteFromBeforeIsUnderWay(t *testing.T) {
	alone(t, diskWithAPiece(t), func(s *Store, d *disk) {
		s.exclusively(d, only, func() {
			s.unmount(d, errors.New("it hangs"))
			s.env.Sleep(2 * probeInterval)
			if d.works() {
				t.Error("the listing has a piece that may be gone before it is sent")
			}
			_ = env.Do(s.env, func() error { return d.files.Remove(only.File()) })
		})
		if s.env.Sleep(2 * probeInterval); !d.works() {
			t.Error("the disk is still out of use")
		}
		expectState(t, d, absent, "in the end")
	})
}

// It could come after the listing that takes the disk back, and be in no account.
func TestNoPieceIsCommittedToADiskThatIsOutOfUse(t *testing.T) {
	on, late, hangs := diskWithAPiece(t), Key{"c/s/g", 4, class.Copy}, errors.New("it hangs")
	alone(t, on, func(s *Store, d *disk) {
		whole := newDraft(d.files, late, 2)
		if err := env.Do(s.env, func() error { return whole.add([]byte("data")) }); err != nil {
			t.Error(err)
		}
		s.unmount(d, hangs)
		if err := s.commit(d, whole); !errors.Is(err, hangs) {
			t.Errorf("the commit ended with %v", err)
		}
	})
	if err := Verify(on.FS(), late); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the piece should not be there, and reads with %v", err)
	}
}

func TestAnEmptyPieceCanBeMade(t *testing.T) {
	d, empty := newSimDisk(t), Key{"c/s/f", 0, class.Copy}
	if err := errors.Join(newDraft(d.FS(), empty, 1).commit(), Verify(d.FS(), empty)); err != nil {
		t.Error(err)
	}
}

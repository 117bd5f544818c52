// Package ship runs the shipper of core/ship on the real file system, and sends the systemd journal.
//
// This package is implementation and may change.
package ship

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ship"
	"github.com/tidemark-log/tidemark/internal/connection"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// Options say what to send, and where.
type Options struct {
	Chronicle string
	// State is the directory for the shipper's state. It is made if need be.
	State string
	Host  string
	Story Template
	// Patterns are absolute. They, OldDir, Once and Resend are as core/ship has them.
	Patterns     []string
	OldDir       string
	Once, Resend bool
	Input        lines.Options
	// Journal is nil for none.
	Journal *JournalOptions
	Log     *slog.Logger
}

// Shipper has a state directory to itself until it is closed.
type Shipper struct {
	options Options
	format  ship.Format
	lock    *flock.Flock
	state   *host.Dir
	// status is nil until Run has begun.
	status atomic.Pointer[func() ship.Status]
}

// Open takes the state directory.
func Open(o Options) (_ *Shipper, err error) {
	s := &Shipper{options: o, format: formatOf(o.Input), lock: flock.New(filepath.Join(o.State, "lock"), flock.SetPermissions(0o600))}
	if err := os.MkdirAll(o.State, 0o700); err != nil {
		return nil, err
	}
	if err := host.SyncParent(o.State); err != nil {
		return nil, err
	}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another Tidemark process; give each shipper a state directory of its own", o.State)
	}
	s.state, err = host.OpenDir(o.State)
	if err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	return s, nil
}

// Close gives the state directory up.
func (s *Shipper) Close() error { return errors.Join(s.state.Close(), s.lock.Unlock()) }

func formatOf(o lines.Options) (f ship.Format) {
	f.Begins, f.Wrapping = o.Beginnings(), lines.Wrapping
	f.Refuses = func(err error) bool { return errors.Is(err, lines.ErrWrongFlags) }
	if !o.Timed() {
		return f
	}
	f.Times = func(previous, now int64) func([]byte) (int64, error) {
		var before time.Time
		if previous != 0 {
			before = time.Unix(0, previous)
		}
		timeOf := o.Times(before, time.Unix(0, now))
		return func(line []byte) (int64, error) {
			t, err := timeOf(line)
			return t.UnixNano(), err
		}
	}
	f.Undated = map[string]ship.Undated{"previous": ship.TakePrevious, "skip": ship.Skip, "stop": ship.Stop}[o.OnBadTime()]
	return f
}

// loggingEnv gives the client's process, which logs nothing, the shipper's logger.
type loggingEnv struct {
	env.Env
	log *slog.Logger
}

func (e loggingEnv) Log() *slog.Logger { return e.log }

// Run sends until ctx ends, or with Once until all is sent. The shipper runs as tasks of the client's process.
func (s *Shipper) Run(ctx context.Context, c *client.Client) (ship.Status, error) {
	o, conn := s.options, (*connection.Conn)(c)
	e := loggingEnv{conn.Process(), o.Log}
	store := newStore(e, conn.Session(), o.Chronicle)
	files, journal := &fileSystem{}, &journal{Shipper: s, conn: conn, store: store}
	var shipper *ship.Shipper
	err := conn.Do(ctx, func() (err error) {
		e.Go("release", store.releaseIdle)
		shipper, err = ship.New(e, ship.Options{
			Files: files, Store: store, State: s.state, Host: o.Host, Chronicle: o.Chronicle, Patterns: o.Patterns, OldDir: o.OldDir,
			Story: func(path string) string { return o.Story.expand(o.Host, path) }, Format: s.format, Once: o.Once, Resend: o.Resend,
		})
		return err
	})
	if err != nil {
		return ship.Status{}, err
	}
	status := func() (status ship.Status) {
		_ = conn.Do(context.Background(), func() error { // A closed client has no status.
			status = shipper.Status().Add(journal.status)
			return nil
		})
		return status
	}
	s.status.Store(&status)

	group := &errgroup.Group{}
	if !o.Once {
		group, ctx = errgroup.WithContext(ctx) // Only a lasting failure ends a part, and then the operator must hear of it.
		files.watcher = watch(ctx, conn, shipper, o.Log)
	}
	group.Go(func() error { return conn.Do(ctx, shipper.Run) })
	if o.Journal != nil {
		group.Go(func() error { return journal.run(ctx) })
	}
	err = group.Wait()
	return status(), err
}

// Package catalog implements env.Catalog on etcd: a lone member inside this
// process, one of several inside the visors, or a cluster that others run.
//
// This package is implementation and may change.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/settings"
)

// Only a disk that hangs takes this long.
const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
)

var errClosed = errors.New("the catalog has been closed")

// Catalog is an env.Catalog on an etcd inside this process, which it reaches by
// function calls. It is safe for concurrent use.
//
// Near the end of its disk it refuses changes with env.ErrNoSpace, and takes
// them again when there is room. If a write of etcd's fails all the same, the
// Catalog halts: see Halted. Nothing that was committed is lost either way.
type Catalog struct {
	*adapter
	quota   int64
	upkeep  *upkeep
	home    *home
	monitor *monitor
	log     *slog.Logger
	etcd    *embed.Etcd
	port    *peerPort // It is nil for a lone member.
	client  *clientv3.Client
	end     context.CancelCauseFunc
	close   func() error

	admitting sync.Mutex
}

var (
	_ env.Catalog = (*Catalog)(nil)
	_ env.Replica = (*Catalog)(nil)
	_ env.Gauge   = (*Catalog)(nil)
)

// Embed opens the catalog in dir as its only member, with no port, and makes
// both if they are absent. It refuses a directory that is in use. The quota is
// in bytes, and 0 means the default. Log, if not nil, gets etcd's errors.
func Embed(dir string, quota int64, log *slog.Logger) (*Catalog, error) {
	return open(dir, quota, log, time.After(startTimeout), (*Catalog).startAlone)
}

// Isolate makes the member in dir the only one, with what it knew to be committed.
func Isolate(dir string, log *slog.Logger) error {
	c, err := open(dir, 0, log, time.After(startTimeout), func(c *Catalog) (err error) {
		if c.home.unborn {
			return errors.New("it has never been a member")
		}
		config := c.config()
		config.ForceNewCluster = true
		c.etcd, err = embed.StartEtcd(config)
		if err != nil {
			return err
		}
		return c.awaitReady(context.Background())
	})
	if err != nil {
		return err
	}
	return c.Close()
}

func open(dir string, quota int64, log *slog.Logger, timeout <-chan time.Time, start func(*Catalog) error) (_ *Catalog, err error) {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	c := &Catalog{quota: cmp.Or(quota, int64(settings.DefaultVisor().CatalogQuota)), log: log, monitor: newMonitor(log.With("dir", dir))}
	c.home, err = claimHome(dir)
	if err == nil {
		err = c.supervise(timeout, func() error {
			if err := start(c); err != nil {
				return errors.Join(err, c.shutDown())
			}
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the catalog in %s: %w", dir, err)
	}
	life, end := context.WithCancelCause(c.monitor.running)
	c.client, c.end = v3client.New(c.etcd.Server), end
	c.adapter = newAdapter(life, c.client.KV, c.client.Lease, c.home.checkRoom)
	c.close = sync.OnceValue(func() error { return c.supervise(time.After(stopTimeout), c.stop) })
	c.monitor.serving.Store(true)
	c.upkeep = &upkeep{Catalog: c}
	// The first step comes before any change, since a program may end before a later one.
	if err := c.supervise(nil, func() error { c.upkeep.report(c.upkeep.step(true)); return nil }); err != nil {
		return nil, fmt.Errorf("cannot open the catalog in %s: %w", dir, err)
	}
	go c.upkeep.run()
	return c, nil
}

// supervise runs a step in which etcd may halt or hang. Then the step is left
// behind, and the directory stays locked until the program ends.
func (c *Catalog) supervise(timeout <-chan time.Time, step func() error) error {
	done := make(chan error, 1)
	go func() { done <- step() }()
	select {
	case err := <-done:
		return err
	case <-c.Halted():
		return c.Err()
	case <-timeout:
		return errors.New("etcd has been busy for too long; check the disk")
	}
}

// ErrShared is returned by Embed, wrapped, for the directory of one member among several.
var ErrShared = errors.New("other visors share it")

func (c *Catalog) startAlone() (err error) {
	c.etcd, err = embed.StartEtcd(c.config())
	if err != nil {
		return err
	}
	if Voters(c.Members()) > 1 {
		return ErrShared
	}
	return c.awaitReady(context.Background())
}

func (c *Catalog) config() *embed.Config {
	// A catalog that is beyond its quota already needs room for the changes that make it smaller.
	limit := max(c.quota, c.home.databaseBytes()+c.parts(2*reservedParts))
	return etcdConfig(c.home.path, limit, c.monitor.logger())
}

// awaitReady waits until the member has seen a change of its own committed.
func (c *Catalog) awaitReady(ctx context.Context) error {
	select {
	case <-c.etcd.Server.ReadyNotify():
		// Who the members are is so far only in memory, and a restart reads it from the database.
		c.etcd.Server.Backend().ForceCommit()
		return errors.Join(c.home.finishFirstStart(), c.home.fillBallast())
	case <-c.etcd.Server.StopNotify():
		return errRemoved
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Catalog) stop() error {
	c.end(errClosed)
	if err := c.Err(); err != nil {
		return err
	}
	c.drain()
	_ = c.client.Close() // Without a connection, Close only reports that it was cancelled.
	c.monitor.serving.Store(false)
	return c.shutDown()
}

func (c *Catalog) shutDown() error {
	c.stopEtcd()
	if c.port != nil {
		c.port.close()
	}
	return c.home.release()
}

func (c *Catalog) stopEtcd() {
	if c.etcd != nil {
		// A leader first hands over, and would wait long for a successor that is stopping too.
		defer time.AfterFunc(electionTimeout, c.etcd.Server.HardStop).Stop()
		c.etcd.Close()
	}
}

// Close fails the calls under way and stops etcd. It may be repeated.
func (c *Catalog) Close() error { return c.close() }

// Halted is closed when etcd has met a fault that it cannot go on from, where
// on its own it would end the program. All calls then fail with Err, and only
// a new program can open the directory again.
func (c *Catalog) Halted() <-chan struct{} { return c.monitor.running.Done() }

// Err returns why the Catalog has halted, or nil.
func (c *Catalog) Err() error { return context.Cause(c.monitor.running) }

// Package catalog implements env.Catalog on etcd, and embeds a one-member etcd
// for deployments that have no other.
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
	home    *home
	monitor *monitor
	etcd    *embed.Etcd
	client  *clientv3.Client
	end     context.CancelCauseFunc
	close   func() error
}

var _ env.Catalog = (*Catalog)(nil)

// Embed opens the catalog in dir, and makes both if they are absent. It refuses
// a directory that is in use. Log, if not nil, gets etcd's errors.
func Embed(dir string, log *slog.Logger) (*Catalog, error) {
	c, err := open(dir, cmp.Or(log, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, fmt.Errorf("cannot open the catalog in %s: %w", dir, err)
	}
	return c, nil
}

func open(dir string, log *slog.Logger) (*Catalog, error) {
	home, err := claimHome(dir)
	if err != nil {
		return nil, err
	}
	c := &Catalog{home: home, monitor: newMonitor(log.With("dir", dir))}
	if err := c.supervise(startTimeout, c.start); err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(c.monitor.running)
	c.client, c.end = v3client.New(c.etcd.Server), end
	c.adapter = newAdapter(life, c.client.KV, c.client.Lease, home.checkRoom)
	c.close = sync.OnceValue(func() error { return c.supervise(stopTimeout, c.stop) })
	c.monitor.serving.Store(true)
	return c, nil
}

// supervise runs a step in which etcd may halt or hang. Then the step is left
// behind, and the directory stays locked until the program ends.
func (c *Catalog) supervise(timeout time.Duration, step func() error) error {
	done := make(chan error, 1)
	go func() { done <- step() }()
	select {
	case err := <-done:
		return err
	case <-c.Halted():
		return c.Err()
	case <-time.After(timeout):
		return fmt.Errorf("etcd has been busy for %v; check the disk", timeout)
	}
}

func (c *Catalog) start() (err error) {
	if c.etcd, err = embed.StartEtcd(etcdConfig(c.home.path, c.monitor.logger())); err != nil {
		return errors.Join(err, c.home.release())
	}
	select {
	case <-c.etcd.Server.ReadyNotify():
		// Who the members are is so far only in memory, and a restart reads it from the database.
		c.etcd.Server.Backend().ForceCommit()
		err = c.home.settle()
	case <-c.etcd.Server.StopNotify():
		err = errors.New("etcd stopped while it was starting")
	}
	if err != nil {
		c.etcd.Close()
		return errors.Join(err, c.home.release())
	}
	return nil
}

func (c *Catalog) stop() error {
	c.end(errClosed)
	if err := c.Err(); err != nil {
		return err
	}
	c.drain()
	_ = c.client.Close() // without a connection, it only reports that it was cancelled
	c.monitor.serving.Store(false)
	c.etcd.Close()
	return c.home.release()
}

// Close fails the calls under way and stops etcd. It may be repeated.
func (c *Catalog) Close() error { return c.close() }

// Halted is closed when etcd has met a fault that it cannot go on from, where
// on its own it would end the program. All calls then fail with Err, and only
// a new program can open the directory again.
func (c *Catalog) Halted() <-chan struct{} { return c.monitor.running.Done() }

// Err returns why the Catalog has halted, or nil.
func (c *Catalog) Err() error { return context.Cause(c.monitor.running) }

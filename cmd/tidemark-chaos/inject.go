package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
	"github.com/tidemark-log/tidemark/scenarios"
)

// injector carries out a schedule, and does what the manual asks of an operator.
type injector struct {
	cluster  *rig.Cluster
	recorder *scenarios.Recorder
	members  []client.Member // before any fault
	began    time.Time
	operator errgroup.Group
	done     map[faultKind]int
}

func (in *injector) run(ctx context.Context, rounds []round) error {
	for _, r := range rounds {
		for _, f := range r.faults {
			in.log("%v, for %v", f, r.lasts)
			if err := in.begin(ctx, f); err != nil {
				return err
			}
			in.done[f.kind]++
		}
		rig.Sleep(ctx, r.lasts)
		for _, f := range r.faults {
			if err := in.end(f); err != nil {
				return err
			}
		}
		if !rig.Sleep(ctx, r.calm) {
			return context.Cause(ctx)
		}
	}
	return in.operator.Wait()
}

func (in *injector) log(format string, args ...any) {
	say("%6.1fs  %s", time.Since(in.began).Seconds(), fmt.Sprintf(format, args...))
}

func (in *injector) daemon(name string) *rig.Daemon {
	all := in.cluster.Daemons
	return all[slices.IndexFunc(all, func(d *rig.Daemon) bool { return d.Name == name })]
}

func (in *injector) begin(ctx context.Context, f fault) error {
	d := in.daemon(f.victim)
	switch f.kind {
	case pause:
		return d.Pause()
	case partition:
		return in.cluster.Cut(d, slices.DeleteFunc(in.cluster.Hosts(), func(h rig.Host) bool { return !slices.Contains(f.from, h.Name) }))
	case wipe:
		d.Kill()
		in.recorder.DiskLost()
		in.operator.Go(func() error { return in.forget(ctx, d) })
		return d.Wipe()
	default:
		d.Kill()
		return nil
	}
}

func (in *injector) end(f fault) error {
	switch d := in.daemon(f.victim); f.kind {
	case pause:
		return d.Resume()
	case partition:
		return in.cluster.Heal()
	default:
		return d.Start()
	}
}

// forget gives up on the keeper that a host had at first. The visor refuses until
// it finds that one silent, and meanwhile the faults go on.
func (in *injector) forget(ctx context.Context, d *rig.Daemon) error {
	i := slices.IndexFunc(in.members, func(m client.Member) bool { return strings.HasPrefix(m.Address, d.Addr()+"/") })
	if i < 0 {
		return errors.New("the status has no keeper at " + d.Addr())
	}
	id := fmt.Sprintf("%x", in.members[i].ID)
	err := rig.Await(ctx, "the wiped keeper to be forgotten", func(ctx context.Context) error {
		rig.Sleep(ctx, time.Second)
		return in.cluster.Operate(ctx, "keeper", "forget", id)
	})
	if err == nil {
		in.log("keeper %s, which was on %s, is forgotten", id, d.Name)
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
)

const (
	// failoverBound is what the manual promises.
	failoverBound = 10 * time.Second
	// watchFor is how long clients are watched after the kill. It outlasts their
	// leases, so that a stall which comes late is seen too.
	watchFor = 15 * time.Second
)

// failoverShape has the default of every setting but the copies.
var failoverShape = rig.Shape{Visors: 3, Keepers: 3, Graphers: 2, Players: 2, Settings: "visor: {keeper_copies: 2}\n"}

const isLeader = "etcd_server_is_leader"

// target is a process to kill, which is the one of its role with the most of a metric.
type target struct {
	name, role, metric string
	// leaderLast has members and clients use a visor that does not lead etcd.
	leaderLast bool
}

var targets = []target{
	{"visor-leader-in-use", "visor", isLeader, false},
	{"visor-leader-idle", "visor", isLeader, true},
	{"visor-follower-in-use", "visor", "", true},
	{"keeper", "keeper", "tidemark_keeper_appended_events_total", false},
	{"grapher", "grapher", "tidemark_grapher_pulled_bytes_total", false},
	{"player", "player", "tidemark_player_replays_total", false},
}

func failoverCommand() *cobra.Command {
	var only string
	cmd := &cobra.Command{Use: "failover", Short: "Kill each kind of process, and report how long appends and replays stall"}
	cmd.Flags().StringVar(&only, "only", "", "run the cases whose names contain `TEXT`")
	return isolated(cmd, func(ctx context.Context, s site) error {
		say("The longest wait for a success after the kill, in seconds; the bound is %v.", failoverBound)
		say("%-32s %8s %8s %12s %11s", "killed", "appends", "replays", "open replay", "new client")
		cases, missed := 0, []string{}
		for i := range 2 * len(targets) {
			f := failover{target: targets[i/2], silently: i%2 == 1}
			if !strings.Contains(f.String(), only) {
				continue
			}
			if err := s.withCluster(ctx, f.String(), failoverShape, f.on); err != nil {
				return fmt.Errorf("%v: %w", &f, err)
			}
			say("%-32v %8.1f %8.1f %12.1f %11.1f", &f, f.appends.Seconds(), f.replays.Seconds(), f.openReplay.Seconds(), f.newClient.Seconds())
			cases++
			if max(f.appends, f.replays, f.openReplay, f.newClient) > failoverBound {
				missed = append(missed, f.String())
			}
		}
		if len(missed) > 0 || cases == 0 {
			return fmt.Errorf("%d of %d cases missed the bound: %v", len(missed), cases, missed)
		}
		return nil
	})
}

// failover is one case, on a cluster of its own.
type failover struct {
	target
	silently bool // the host is cut off first, so that no reset tells of the death

	acknowledged atomic.Int64
	// The longest waits, of a client that appends and replays over and over, of one
	// that is in the midst of a replay at the kill, and of one that starts then.
	appends, replays, openReplay, newClient time.Duration
}

func (f *failover) String() string {
	if f.silently {
		return f.name + "-cut-off"
	}
	return f.name
}

func (f *failover) on(ctx context.Context, c *rig.Cluster) error {
	if err := f.orderVisors(ctx, c); err != nil {
		return err
	}
	if err := c.StartMembers(ctx); err != nil {
		return err
	}
	user, story, err := f.begin(ctx, c)
	if err != nil {
		return err
	}
	defer user.Close()
	finish, err := openReplay(ctx, user)
	if err != nil {
		return err
	}
	victim := c.Visors[0]
	if f.metric != "" {
		victim, err = c.Busiest(ctx, f.role, f.metric)
		if err != nil {
			return err
		}
	}
	var killed atomic.Pointer[time.Time]
	all, ctx := errgroup.WithContext(ctx)
	measure := func(into *time.Duration, wait func() (time.Duration, error)) {
		all.Go(func() (err error) {
			*into, err = wait()
			return err
		})
	}
	measure(&f.appends, func() (time.Duration, error) {
		return longestStall(ctx, &killed, func() error { return f.append(ctx, story) })
	})
	measure(&f.replays, func() (time.Duration, error) {
		return longestStall(ctx, &killed, func() error { return f.replay(ctx, user) })
	})
	rig.Sleep(ctx, time.Second)
	at := time.Now()
	killed.Store(&at)
	if f.silently {
		err = c.Cut(victim, c.Hosts())
	}
	victim.Kill()
	measure(&f.openReplay, func() (time.Duration, error) { return since(at, finish()) })
	measure(&f.newClient, func() (time.Duration, error) { return since(at, f.comeAnew(ctx, c)) })
	return errors.Join(err, all.Wait())
}

func since(at time.Time, err error) (time.Duration, error) { return time.Since(at), err }

// openReplay begins one of many pages, half of them in the archive, and returns
// the function that reads the rest. It shares its client's connections with the
// other replays, and so hears of their timeouts too.
func openReplay(ctx context.Context, user *client.Client) (finish func() error, _ error) {
	const events, eventBytes = 64, 128 << 10
	story, err := user.Acquire(ctx, "failover", "long")
	for i := 0; i < events && err == nil; i++ {
		err = story.Append(ctx, make([]byte, eventBytes))
		if i == events/2 && err == nil {
			err = user.Flush(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	r := user.Replay(ctx, client.Query{Chronicle: "failover", Stories: []string{"long"}})
	r.Next()
	return func() error { return readOn(r, events-1) }, r.Err()
}

func (f *failover) orderVisors(ctx context.Context, c *rig.Cluster) error {
	return rig.Await(ctx, "etcd to have a leader", func(ctx context.Context) error {
		leader, err := c.Busiest(ctx, "visor", isLeader)
		if err == nil {
			i := slices.Index(c.Visors, leader)
			if f.leaderLast {
				i++
			}
			c.Visors = slices.Concat(c.Visors[i:], c.Visors[:i])
		}
		return err
	})
}

// begin returns a new client that has appended and replayed.
func (f *failover) begin(ctx context.Context, c *rig.Cluster) (*client.Client, *client.Story, error) {
	user, err := c.Connect(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	story, err := user.Acquire(ctx, "failover", "story")
	if err == nil {
		err = f.append(ctx, story)
	}
	if err == nil {
		err = f.replay(ctx, user)
	}
	if err != nil {
		return nil, nil, errors.Join(err, user.Close())
	}
	return user, story, nil
}

// comeAnew says so if a new client has to try more than once.
func (f *failover) comeAnew(ctx context.Context, c *rig.Cluster) error {
	return rig.Await(ctx, "a new client to append and replay", func(ctx context.Context) error {
		user, _, err := f.begin(ctx, c)
		if err != nil {
			say("%v: a new client fails: %v", f, err)
			return err
		}
		go user.Close() // which may wait for the dead, and is not what is measured
		return nil
	})
}

func (f *failover) append(ctx context.Context, story *client.Story) error {
	err := story.Append(ctx, []byte("an event"))
	if err == nil {
		f.acknowledged.Add(1)
	}
	return err
}

var errLost = errors.New("a replay that is not partial lacks acknowledged events")

func (f *failover) replay(ctx context.Context, user *client.Client) error {
	return readOn(user.Replay(ctx, client.Query{Chronicle: "failover", Stories: []string{"story"}}), f.acknowledged.Load())
}

// readOn fails if the replay is partial, or has fewer events left than it lacks.
func readOn(r *client.Replay, lacking int64) error {
	for range r.All() {
		lacking--
	}
	if r.Err() == nil && lacking > 0 {
		return errLost
	}
	return r.Err()
}

// longestStall repeats a step, and returns the longest time without a success
// since the kill. It ends with a success, however long that takes to come.
func longestStall(ctx context.Context, killed *atomic.Pointer[time.Time], step func() error) (longest time.Duration, _ error) {
	var last time.Time
	for rig.Sleep(ctx, 20*time.Millisecond) {
		err := step()
		at := killed.Load()
		switch {
		case errors.Is(err, errLost), err != nil && (at == nil || time.Since(*at) > 6*failoverBound):
			return 0, err
		case err == nil && at != nil:
			longest, last = max(longest, min(time.Since(*at), time.Since(last))), time.Now()
			if last.Sub(*at) > watchFor {
				return longest, nil
			}
		}
	}
	return 0, context.Cause(ctx)
}

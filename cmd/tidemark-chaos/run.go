package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
	"github.com/tidemark-log/tidemark/scenarios"
)

// chaosShape has short windows, so that events go all the way to the archive and
// are freed while the faults go on, and two groups, so that both graphers work.
var chaosShape = rig.Shape{Visors: 3, Keepers: 3, Graphers: 2, Players: 2, Groups: 2, Settings: `
visor:
  keeper_copies: 2
keeper:
  story_chunk_duration_secs: 1
  acceptance_window_secs: 0.5
  archive_visibility_delay_secs: 0
  watermark_resend_timeout_secs: 10
grapher:
  story_chunk_duration_secs: 2
  acceptance_window_secs: 2
`}

type chaos struct {
	seed   uint64
	length time.Duration
	stores int
}

func runCommand() *cobra.Command {
	var run chaos
	cmd := &cobra.Command{Use: "run", Short: "Kill, pause, partition and wipe daemons, and check the clients' history"}
	cmd.Flags().Uint64Var(&run.seed, "seed", 0, "draw the faults from seed `N`; 0 picks one")
	cmd.Flags().DurationVar(&run.length, "time", 5*time.Minute, "go on for `DURATION`")
	cmd.Flags().IntVar(&run.stores, "stores", 0, "keep the archive in `N` stores, and not in a directory")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if run.length < shortestRun {
			return fmt.Errorf("--time must be at least %v, to have room for each kind of fault", shortestRun)
		}
		if run.stores != 0 && (run.stores < 4 || run.stores > 8) {
			return errors.New("--stores must be from 4 to 8, to keep three copies while one is down")
		}
		return nil
	}
	return isolated(cmd, func(ctx context.Context, s site) error {
		run.seed = cmp.Or(run.seed, 1+rand.Uint64N(1e9))
		say("seed %d, for %v", run.seed, run.length)
		shape := chaosShape
		shape.Stores = run.stores
		err := s.withCluster(ctx, "cluster", shape, run.on)
		if err == nil {
			say("passed: the checks accept the history, and no log has a panic, or a race if the detector is on")
		}
		return err
	}, rig.RaceFlags()...)
}

func (run *chaos) on(ctx context.Context, c *rig.Cluster) error {
	if err := c.StartMembers(ctx); err != nil {
		return err
	}
	w := &workload{}
	actors := make([]*actor, writers+1+readers+2) // Of the last two, one follows, and the other destroys and then audits.
	for i := range actors {
		connected, err := c.Connect(ctx, retryFor)
		if err != nil {
			return err
		}
		defer connected.Close()
		actors[i] = &actor{workload: w, number: i, client: connected, dice: rand.New(rand.NewPCG(run.seed, uint64(1+i)))}
	}
	auditor := actors[len(actors)-1]
	members, err := auditor.client.Status(ctx)
	if err != nil {
		return err
	}
	w.recorder, w.began = scenarios.NewRecorder(), time.Now()
	in := &injector{cluster: c, recorder: w.recorder, members: members, began: w.began, done: map[faultKind]int{}}
	follows, endFollows := context.WithCancel(ctx)
	defer endFollows()
	follower, destroyer := actors[len(actors)-2], &destroyer{client: auditor.client}
	roles := []func(stop context.Context){
		func(stop context.Context) { follower.followEach(follows, stop) },
		func(stop context.Context) {
			for rig.Sleep(stop, time.Second/2) {
				destroyer.step(ctx)
			}
		},
	}
	for _, a := range actors[:len(actors)-2] {
		roles = append(roles, func(stop context.Context) { a.act(ctx, stop) })
	}
	if err := run.storm(ctx, in, roles); err != nil {
		return err
	}
	in.log("all is healed")
	healed := time.Since(w.began)
	unrest := auditor.audit(ctx, c)
	if unrest == nil {
		unrest = errors.Join(destroyer.audit(ctx, c), rig.Await(ctx, "the followers to catch up", func(context.Context) error { return w.recorder.CheckFollowers() }))
	}
	endFollows()
	w.following.Wait()
	history, err := w.recorder.Check()
	t := tallyOf(history, healed)
	t.print(in.done, history)
	say("destroys: %d, each of a story that was filled and read", destroyer.lives)
	// A wrong answer explains more than the failure to come to rest that it may lead to.
	return cmp.Or(errors.Join(err, unrest), t.meaningful(run.length))
}

// storm has the actors work for as long as the faults go on.
func (run *chaos) storm(ctx context.Context, in *injector, actors []func(stop context.Context)) error {
	var names []string
	for _, d := range in.cluster.Daemons {
		names = append(names, d.Name)
	}
	var acting sync.WaitGroup
	defer acting.Wait()
	stopped, stop := context.WithCancel(ctx)
	defer stop()
	for _, act := range actors {
		acting.Go(func() { act(stopped) })
	}
	return in.run(ctx, drawSchedule(run.seed, run.length, names))
}

// audit waits until the keepers have freed everything, unaided, and then replays
// each story until that is complete. So it is the archive that must have every event.
func (a *actor) audit(ctx context.Context, c *rig.Cluster) error {
	turns := a.turnNow() + 1
	if err := c.AwaitReady(ctx); err != nil {
		return err
	}
	if err := awaitRest(ctx, a.client); err != nil {
		return err
	}
	for i := range 2 * turns {
		err := rig.Await(ctx, "a complete replay", func(ctx context.Context) error {
			if err := a.replay(ctx, storyOf(i/2, i%2 == 1), time.Time{}, 0); !errors.Is(err, client.ErrNotExist) {
				return err
			}
			return nil // the checks know whether it should exist
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func awaitRest(ctx context.Context, c *client.Client) error {
	return rig.Await(ctx, "the keepers to free all they hold", func(ctx context.Context) error {
		members, err := c.Status(ctx)
		for _, m := range members {
			if m.Role == "keeper" && (m.Err != nil || m.HeldBytes > 0) {
				return fmt.Errorf("keeper %x at %s holds %d bytes: %+v %v", m.ID, m.Address, m.HeldBytes, m.Oldest, m.Err)
			}
		}
		return err
	})
}

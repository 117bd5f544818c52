package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
)

// memoryMargin is what the manual allows a keeper above its cap.
const memoryMargin = 100e6

// backlog is ten times a keeper's memory cap, appended while no grapher runs.
type backlog struct {
	capMiB, clients, eventBytes int
	oneByOne                    bool
}

func memoryCommand() *cobra.Command {
	var b backlog
	cmd := &cobra.Command{Use: "memory", Short: "Append ten times a keeper's memory cap with the grapher down, and report its peak"}
	cmd.Flags().IntVar(&b.capMiB, "cap", int(settings.DefaultKeeper().MemoryCap/settings.MiB), "set keeper.memory_cap_mb to `N`")
	cmd.Flags().IntVar(&b.clients, "clients", 8, "append with `N` clients, each to a story of its own")
	cmd.Flags().IntVar(&b.eventBytes, "event-bytes", 256, "give each event `N` bytes")
	cmd.Flags().BoolVar(&b.oneByOne, "one-by-one", false, "wait for each event, so that each takes a place in the keeper's index")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if b.capMiB < 1 || b.clients < 1 || b.eventBytes < 8 {
			return errors.New("--cap and --clients must be at least 1, and --event-bytes at least 8")
		}
		return nil
	}
	return isolated(cmd, func(ctx context.Context, s site) error {
		text := fmt.Sprintf("visor: {keeper_copies: 1}\nkeeper: {memory_cap_mb: %d}\n", b.capMiB)
		shape := rig.Shape{Visors: 1, Keepers: 1, Graphers: 1, Players: 1, Settings: text}
		return s.withCluster(ctx, "cluster", shape, b.on)
	})
}

func (b *backlog) eventsEach() int { return (10*b.capMiB<<20-1)/(b.clients*b.eventBytes) + 1 }

func (b *backlog) on(ctx context.Context, c *rig.Cluster) error {
	if err := c.StartMembers(ctx); err != nil {
		return err
	}
	keeper, grapher := c.Role("keeper")[0], c.Role("grapher")[0]
	grapher.Kill()
	bound := float64(b.capMiB<<20) + memoryMargin
	say("%d clients append %d events of %d bytes each; the cap is %d MiB, and the bound %.0f MiB.",
		b.clients, b.eventsEach(), b.eventBytes, b.capMiB, bound/(1<<20))
	say("%-24s %8s %11s %11s", "after", "seconds", "held MiB", "peak MiB")
	var peak int64
	for _, phase := range []struct {
		name string
		run  func() error
	}{
		{"the start", func() error { return nil }},
		{"appending, grapher down", func() error { return b.withEachClient(ctx, c, b.append) }},
		{"draining", func() error { return drain(ctx, c, grapher) }},
		{"replaying all of it", func() error { return b.withEachClient(ctx, c, b.replay) }},
	} {
		began := time.Now()
		err := phase.run()
		if err != nil {
			return fmt.Errorf("%s: %w", phase.name, err)
		}
		held, err := keeper.Metric(ctx, "tidemark_keeper_held_bytes")
		if err != nil {
			return err
		}
		peak, err = keeper.PeakMemory()
		if err != nil {
			return err
		}
		say("%-24s %8.1f %11.0f %11d", phase.name, time.Since(began).Seconds(), held/(1<<20), peak>>20)
	}
	if float64(peak) > bound {
		return errors.New("the keeper's peak resident memory is above the bound")
	}
	return nil
}

func (b *backlog) withEachClient(ctx context.Context, c *rig.Cluster, work func(context.Context, *client.Client, int) error) error {
	return each(ctx, b.clients, -1, func(ctx context.Context, story int) error {
		user, err := c.Connect(ctx, 0)
		if err != nil {
			return err
		}
		return errors.Join(work(ctx, user, story), user.Close())
	})
}

// payloads returns a function that gives a story's events in turn, in one buffer.
func (b *backlog) payloads(story int) func() []byte {
	payload, count := make([]byte, b.eventBytes), uint64(0)
	for i, dice := 0, rand.New(rand.NewPCG(uint64(story), 0)); i < len(payload); i++ {
		payload[i] = byte(dice.Uint32())
	}
	return func() []byte {
		count++
		binary.LittleEndian.PutUint64(payload, count)
		return payload
	}
}

func (b *backlog) append(ctx context.Context, user *client.Client, story int) error {
	handle, err := user.Acquire(ctx, "backlog", fmt.Sprint(story))
	for i, next := 0, b.payloads(story); i < b.eventsEach() && err == nil; i++ {
		if b.oneByOne {
			err = handle.Append(ctx, next())
		} else {
			_, err = handle.AppendAsync(ctx, next())
		}
	}
	if err != nil {
		return err
	}
	return handle.Release(ctx)
}

// drain brings the grapher back, and waits for as long as the keeper goes on freeing.
func drain(ctx context.Context, c *rig.Cluster, grapher *rig.Daemon) error {
	const patience = 5 * time.Minute // above the sum of the default windows
	if err := grapher.Start(); err != nil {
		return err
	}
	for before, moved := 0.0, time.Now(); time.Since(moved) < patience; rig.Sleep(ctx, 500*time.Millisecond) {
		held, err := c.Role("keeper")[0].Metric(ctx, "tidemark_keeper_held_bytes")
		if err != nil || held == 0 {
			return err
		}
		if held != before {
			before, moved = held, time.Now()
		}
	}
	return fmt.Errorf("the keeper has freed nothing for %v", patience)
}

func (b *backlog) replay(ctx context.Context, user *client.Client, story int) error {
	r := user.Replay(ctx, client.Query{Chronicle: "backlog", Stories: []string{fmt.Sprint(story)}})
	count, next := 0, b.payloads(story)
	for e := range r.All() {
		count++
		if !bytes.Equal(e.Data, next()) {
			return fmt.Errorf("event %d of story %d is not the one that was appended", count, story)
		}
	}
	if count != b.eventsEach() || r.State() != client.Complete {
		return fmt.Errorf("the replay of story %d is %v, with %d of %d events: %v %q", story, r.State(), count, b.eventsEach(), r.Err(), r.Reasons())
	}
	return nil
}

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"golang.org/x/sync/errgroup"
)

const natsConfig = `listen: "127.0.0.1:-1"
authorization { token: %q }
jetstream {
	store_dir: %q
	limits { batch { max_msgs: 100000 } }
	%s
}
`

// natsPatience replaces timeouts of a few seconds, which a queue of synced messages outlasts.
const natsPatience = 2 * time.Minute

// publishing is one of JetStream's ways to take many messages.
type publishing int

const (
	async publishing = iota
	atomicBatches
	fastBatches
)

type jetStream struct {
	trial          *trial
	publishing     publishing
	address, token string
	reader         *nats.Conn
	log            jetstream.Stream
}

func natsWith(p publishing) func(context.Context, *trial) (server, error) {
	return func(ctx context.Context, t *trial) (server, error) {
		s, syncing := &jetStream{trial: t, publishing: p, token: rand.Text()}, ""
		if t.system.syncs {
			syncing = "sync_interval: always"
		}
		config := filepath.Join(t.dir, "nats.conf")
		if err := os.WriteFile(config, fmt.Appendf(nil, natsConfig, s.token, t.dir, syncing), 0o600); err != nil {
			return nil, err
		}
		address, err := t.launch(ctx, exec.Command(t.programs.nats, "-c", config), `Listening for client connections on (\S+)`)
		if err != nil {
			return nil, err
		}
		s.address = address[0]
		js, err := s.dial()
		if err != nil {
			return nil, err
		}
		stream := jetstream.StreamConfig{
			Name: logName, Storage: jetstream.FileStorage,
			AllowAtomicPublish: p == atomicBatches, AllowBatchPublish: p == fastBatches,
		}
		// This acknowledges before it writes. It would turn syncing off, and rules out atomic batches.
		if !t.system.syncs && p != atomicBatches {
			stream.PersistMode = jetstream.AsyncPersistMode
		}
		s.reader = js.Conn()
		s.log, err = js.CreateStream(ctx, stream)
		return s, err
	}
}

func (s *jetStream) dial(options ...jetstream.JetStreamOpt) (jetstream.JetStream, error) {
	c, err := nats.Connect(s.address, nats.Token(s.token), nats.NoReconnect(), nats.Timeout(natsPatience))
	if err != nil {
		return nil, err
	}
	s.trial.closers = append(s.trial.closers, c.Close)
	return jetstream.New(c, append(options, jetstream.WithDefaultTimeout(natsPatience))...)
}

func (s *jetStream) stream(ctx context.Context, l *load) error {
	publish := map[publishing]func(context.Context, jetstream.JetStream, *lane) error{
		async: publishAsync, atomicBatches: publishAtomic, fastBatches: publishFast,
	}[s.publishing]
	group, ctx := errgroup.WithContext(ctx)
	for _, lane := range l.split(l.Connections) {
		js, err := s.dial(jetstream.WithPublishAsyncMaxPending(2 * l.Depth * l.Batch))
		if err != nil {
			return err
		}
		group.Go(func() error { return publish(ctx, js, lane) })
	}
	return group.Wait()
}

func publishAsync(ctx context.Context, js jetstream.JetStream, lane *lane) error {
	// A message is the library's until it is acknowledged.
	type slot struct {
		event []byte
		ack   jetstream.PubAckFuture
	}
	ring := make([]slot, lane.load.Depth*lane.load.Batch)
	for acknowledged := uint64(0); ; {
		if lane.sent-acknowledged < uint64(len(ring)) && lane.take(1) > 0 {
			next := &ring[lane.sent%uint64(len(ring))]
			next.event = lane.next(next.event[:0])
			var err error
			next.ack, err = js.PublishAsync(logName, next.event)
			if err != nil {
				return err
			}
			continue
		}
		if acknowledged == lane.sent {
			return nil
		}
		select {
		case <-ring[acknowledged%uint64(len(ring))].ack.Ok():
			acknowledged++
			if lane.isTimed(acknowledged - 1) {
				lane.acknowledged(acknowledged)
			}
		case err := <-ring[acknowledged%uint64(len(ring))].ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func publishAtomic(ctx context.Context, js jetstream.JetStream, lane *lane) error {
	var event []byte
	for {
		count := lane.take(lane.load.Batch)
		if count == 0 {
			return nil
		}
		batch, err := jetstreamext.NewBatchPublisher(js, jetstreamext.BatchFlowControl{AckFirst: false, AckTimeout: natsPatience})
		for ; err == nil && count > 1; count-- {
			event = lane.next(event[:0])
			err = batch.Add(logName, event)
		}
		if err == nil {
			_, err = batch.Commit(ctx, logName, lane.next(event[:0]))
		}
		if err != nil {
			return err
		}
		lane.acknowledged(lane.sent)
	}
}

func publishFast(ctx context.Context, js jetstream.JetStream, lane *lane) error {
	batch, err := jetstreamext.NewFastPublisher(js, jetstreamext.FastPublishFlowControl{
		Flow: uint16(lane.load.Batch), MaxOutstandingAcks: uint16(lane.load.Depth), AckTimeout: natsPatience,
	})
	if err != nil {
		return err
	}
	var event []byte
	for acknowledged := uint64(0); lane.take(1) > 0; {
		event = lane.next(event[:0])
		ack, err := batch.Add(logName, event)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if ack.AckSequence > acknowledged {
			acknowledged = ack.AckSequence
			lane.acknowledged(acknowledged)
		}
	}
	_, err = batch.Close(ctx)
	lane.acknowledged(lane.sent)
	return err
}

func (s *jetStream) connect(ctx context.Context, _ bool) (appender, error) {
	js, err := s.dial()
	return func(event []byte) error {
		_, err := js.Publish(ctx, logName, event)
		return err
	}, err
}

var errReplayed = errors.New("the replay has reached the stream's end")

func (s *jetStream) replay(ctx context.Context, yield func([]byte) error) error {
	info, err := s.log.Info(ctx)
	if err != nil || info.State.Msgs == 0 {
		return err
	}
	left := info.State.Msgs
	err = s.follow(ctx, func(event []byte) error {
		if err := yield(event); err != nil {
			return err
		}
		left--
		if left == 0 {
			return errReplayed
		}
		return nil
	})
	if errors.Is(err, errReplayed) {
		return nil
	}
	return err
}

// follow uses an ordered push consumer, which is in memory and needs no
// acknowledgements. It costs less CPU than pulling or direct gets.
func (s *jetStream) follow(ctx context.Context, yield func([]byte) error) error {
	js, err := s.reader.JetStream()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if _, err := js.Subscribe(logName, func(m *nats.Msg) {
		if ctx.Err() == nil {
			if err := yield(m.Data); err != nil {
				end(err)
			}
		}
	}, nats.OrderedConsumer()); err != nil {
		return err
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

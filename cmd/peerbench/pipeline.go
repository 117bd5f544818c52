package main

import (
	"bufio"
	"context"
	"net"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
)

// protocol is one in which appends are answered in order: Valkey's and the minimal log's.
type protocol interface {
	dial(context.Context) (*conn, error)
	// encode appends requests for count events of one size, which next appends, and returns how many answers they get.
	encode(dst []byte, count, size int, next func([]byte) []byte) (_ []byte, answers int)
	readAnswer(*bufio.Reader) error
}

type conn struct {
	net.Conn
	in *bufio.Reader
}

// dial returns a connection that lasts as long as the context.
func dial(ctx context.Context, address string) (*conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = c.Close() })
	return &conn{c, bufio.NewReaderSize(c, 16<<10)}, nil
}

// streamPipelined dials all connections first, since a server under load is slow to accept.
func streamPipelined(ctx context.Context, proto protocol, l *load) (err error) {
	group, ctx := errgroup.WithContext(ctx)
	conns := make([]*conn, l.Connections)
	for i := range conns {
		conns[i], err = proto.dial(ctx)
		if err != nil {
			return err
		}
	}
	for i, lane := range l.split(len(conns)) {
		p := pipeline{proto, conns[i], lane, make(chan batch, l.Depth), make(chan struct{}, l.Depth)}
		group.Go(func() error { return p.send(ctx) })
		group.Go(p.readAnswers)
	}
	return group.Wait()
}

// pipeline streams a lane on a connection.
type pipeline struct {
	proto protocol
	conn  *conn
	lane  *lane
	sent  chan batch
	// unanswered has a token for each batch, from before it is made until it is answered.
	unanswered chan struct{}
}

type batch struct {
	answers int
	end     uint64 // the lane's count of events after it
}

func (p pipeline) send(ctx context.Context) error {
	defer close(p.sent)
	var requests []byte
	for {
		select {
		case p.unanswered <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		count, answers := p.lane.take(p.lane.load.Batch), 0
		if count == 0 {
			return nil
		}
		requests, answers = p.proto.encode(requests[:0], count, p.lane.load.size, p.lane.next)
		p.sent <- batch{answers, p.lane.sent}
		if _, err := p.conn.Write(requests); err != nil {
			return err
		}
	}
}

func (p pipeline) readAnswers() error {
	for b := range p.sent {
		for range b.answers {
			if err := p.proto.readAnswer(p.conn.in); err != nil {
				return err
			}
		}
		p.lane.acknowledged(b.end)
		<-p.unanswered
	}
	return nil
}

func encodeOne(proto protocol, dst, event []byte) []byte {
	dst, _ = proto.encode(dst, 1, len(event), func(dst []byte) []byte { return append(dst, event...) })
	return dst
}

func connect(ctx context.Context, proto protocol, shared bool) (appender, error) {
	c, err := proto.dial(ctx)
	if err != nil {
		return nil, err
	}
	if shared {
		s := &sharedConn{conn: c, proto: proto, waiting: make(chan chan error, writers)}
		go s.answer(ctx)
		return func(event []byte) error { return s.append(ctx, event) }, nil
	}
	var request []byte
	return func(event []byte) error {
		request = encodeOne(proto, request[:0], event)
		if _, err := c.Write(request); err != nil {
			return err
		}
		return proto.readAnswer(c.in)
	}, nil
}

// sharedConn sends in one write the requests of all who are ready, as Tidemark's client does.
type sharedConn struct {
	*conn
	proto   protocol
	waiting chan chan error // in the order of the requests

	mu              sync.Mutex
	gathered, spare []byte
	writing         bool
}

func (s *sharedConn) append(ctx context.Context, event []byte) error {
	answer := make(chan error, 1)
	s.mu.Lock()
	s.gathered = encodeOne(s.proto, s.gathered, event)
	s.waiting <- answer
	if !s.writing {
		s.writing = true
		go s.write()
	}
	s.mu.Unlock()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sharedConn) write() {
	runtime.Gosched() // lets the others who have just been answered join
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.gathered) > 0 {
		s.gathered, s.spare = s.spare[:0], s.gathered
		s.mu.Unlock()
		if _, err := s.Write(s.spare); err != nil {
			_ = s.Close() // which fails the answers
		}
		s.mu.Lock()
	}
	s.writing = false
}

func (s *sharedConn) answer(ctx context.Context) {
	for {
		select {
		case answer := <-s.waiting:
			answer <- s.proto.readAnswer(s.in)
		case <-ctx.Done():
			return
		}
	}
}

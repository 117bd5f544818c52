package wire

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
)

// A connection is not read, which pushes back, while it has this many requests
// whose replies have not left, or this many bytes of such replies.
const (
	maxOpenRequests = 1024
	maxUnsentBytes  = 16 << 20
)

// Server answers the calls to one endpoint.
type Server struct {
	env      env.Env
	listener env.Listener
	handlers map[uint32]handler
	once     map[uint32]bool // the methods whose calls are not taken a second time

	// GrantOf returns the rights of a token other than the cluster's own, and may
	// block. Without it, such a token has none.
	GrantOf func(bearer uint64) (*Grant, error)
}

type handler func(bearer uint64, request, body []byte, reply func(message, body []byte, err error))

// Listen opens an endpoint. Its handlers must be set before the caller next blocks.
func Listen(e env.Env, endpoint string) (*Server, error) {
	listener, err := e.Listen(endpoint)
	if err != nil {
		return nil, err
	}
	s := &Server{env: e, listener: listener, handlers: map[uint32]handler{}, once: map[uint32]bool{}}
	e.Go("accept", func() {
		for {
			conn := listener.Accept()
			e.Go("serve", func() { s.serve(conn) })
		}
	})
	return s, nil
}

// Addr returns the endpoint's address.
func (s *Server) Addr() env.Addr { return s.listener.Addr() }

// Handle answers each request in a task of its own.
func (m Method[Q, R]) Handle(s *Server, answer func(*Q) (*R, error)) {
	m.HandleWithBody(s, func(request *Q) (*R, []byte, error) {
		reply, err := answer(request)
		return reply, nil, err
	})
}

// HandleStatus has s answer GetStatus.
func HandleStatus(s *Server, status func() *Status) {
	GetStatus.Handle(s, func(*Empty) (*Status, error) { return status(), nil })
}

// HandleWithBody is Handle for a method whose reply has a body.
func (m Method[Q, R]) HandleWithBody(s *Server, answer func(*Q) (*R, []byte, error)) {
	m.handle(s, func(request *Q, _ []byte, reply func(*R, []byte, error)) {
		s.env.Go(m.name, func() { reply(answer(request)) })
	})
}

// HandleInOrder passes on each connection's requests one at a time, as they
// came. While take blocks, the connection is not read. It must see to it that
// reply, which does not block, is called once. A frame that the network repeats
// is not passed on again, so a refusal is final.
func (m Method[Q, R]) HandleInOrder(s *Server, take func(request *Q, body []byte, reply func(*R, []byte, error))) {
	s.once[m.number] = true
	m.handle(s, take)
}

func (m Method[Q, R]) handle(s *Server, take func(request *Q, body []byte, reply func(*R, []byte, error))) {
	s.handlers[m.number] = func(bearer uint64, encoded, body []byte, send func(message, body []byte, err error)) {
		request, err := unmarshalRequest[Q](encoded)
		if err == nil && bearer != 0 {
			err = s.authorize(bearer, m.name, needOf(m.number, request))
		}
		if err != nil {
			send(nil, nil, err)
			return
		}
		take(request, body, func(reply *R, body []byte, err error) {
			if err != nil {
				send(nil, nil, err)
			} else {
				send(Marshal(message(reply)), body, nil)
			}
		})
	}
}

func (s *Server) serve(conn env.Conn) {
	out := &outbox{changed: s.env.NewCond()}
	room, open := s.env.NewCond(), 0
	hangUp := func() {
		conn.Close()
		out.close()
		room.Broadcast()
	}
	s.env.Go("reply", func() {
		// An error means that the caller is gone, and there is nobody to tell.
		_ = out.drain(conn, func(frames int) {
			open -= frames
			room.Broadcast()
		})
		hangUp()
	})
	for taken := (takenCalls{}); !out.closed; {
		if open >= maxOpenRequests || out.unsent >= maxUnsentBytes {
			room.Wait()
			continue
		}
		frame, err := conn.Recv()
		if err != nil {
			break
		}
		request, err := Unmarshal[Envelope](frame.Head)
		if err != nil {
			break
		}
		if s.once[request.Method] && !taken.add(request.Call) {
			continue
		}
		open++
		s.dispatch(conn.Bearer(), request, frame.Body, out)
	}
	hangUp()
}

// takenCalls is the numbers of a connection's newest calls, in order. Any below
// them counts as taken, which to its caller is a lost frame.
type takenCalls []uint64

// add reports whether the number is new.
func (t *takenCalls) add(number uint64) bool {
	i, found := slices.BinarySearch(*t, number)
	full := len(*t) == maxOpenRequests
	if found || full && i == 0 {
		return false
	}
	if *t = slices.Insert(*t, i, number); full {
		*t = (*t)[1:]
	}
	return true
}

func (s *Server) dispatch(bearer uint64, request *Envelope, body []byte, out *outbox) {
	reply := func(message, body []byte, err error) {
		envelope := &Envelope{Call: request.Call, Method: request.Method | replyBit, Message: message}
		if err != nil {
			envelope.SetErr(err)
		}
		out.put(env.Frame{Head: Marshal(envelope), Body: body})
	}
	if handle := s.handlers[request.Method]; handle != nil {
		handle(bearer, request.Message, body, reply)
	} else {
		reply(nil, nil, errs.New(errs.ProtocolMismatch,
			"%s does not know method %d; it may be of an older release", s.Addr(), request.Method))
	}
}

package rpc

import (
	"errors"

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
	heads    enveloper

	// Authorize returns an error unless a minted token may make a call, and may block. Without it, none may.
	Authorize Authorizer
}

// Authorizer judges a request by the bearer of its token.
type Authorizer func(bearer uint64, method uint32, request any) error

// ErrMembersOnly is an Authorizer's answer for a method that only the cluster's own token may call.
var ErrMembersOnly = errors.New("takes the cluster's own token")

func (m Method[Q, R]) authorize(s *Server, bearer uint64, request *Q) error {
	if bearer == 0 {
		return nil
	}
	err := ErrMembersOnly
	if s.Authorize != nil {
		err = s.Authorize(bearer, m.Number, request)
	}
	if errors.Is(err, ErrMembersOnly) {
		return errs.New(errs.NotAuthorized, "%s %w", m.Name, err)
	}
	return err
}

type handler struct {
	take func(r request)
	once bool // a call is not taken a second time
}

// request is a call as it has come, and where its reply goes.
type request struct {
	call, bearer  uint64
	message, body []byte
	out           *outbox
}

// Listen opens an endpoint. Its handlers must be set before the caller next blocks.
func Listen(e env.Env, endpoint string) (*Server, error) {
	listener, err := e.Listen(endpoint)
	if err != nil {
		return nil, err
	}
	s := &Server{env: e, listener: listener, handlers: map[uint32]handler{}}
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

// HandleWithBody is Handle for a method whose reply has a body.
func (m Method[Q, R]) HandleWithBody(s *Server, answer func(*Q) (*R, []byte, error)) {
	s.handlers[m.Number] = handler{take: func(r request) {
		q, err := m.decodeRequest(r.message)
		if err != nil {
			refuse(r.out, r.call, m.Number, err)
			return
		}
		call, bearer, out := r.call, r.bearer, r.out
		s.env.Go(m.Name, func() {
			// A visor reads the catalog for this, which must not hold up the connection's other requests.
			if err := m.authorize(s, bearer, q); err != nil {
				refuse(out, call, m.Number, err)
				return
			}
			reply, body, err := answer(q)
			m.reply(s, out, call, reply, body, err)
		})
	}}
}

// HandleInOrder passes on each connection's requests one at a time, as they
// came. While take blocks, the connection is not read. It must see to it that
// reply, which does not block, is called once. A frame that the network repeats
// is not passed on again, so a refusal is final.
func (m Method[Q, R]) HandleInOrder(s *Server, take func(request *Q, body []byte, reply func(*R, []byte, error))) {
	s.handlers[m.Number] = handler{once: true, take: func(r request) {
		if q, ok := m.admit(s, r); ok {
			call, out := r.call, r.out
			take(q, r.body, func(reply *R, body []byte, err error) { m.reply(s, out, call, reply, body, err) })
		}
	}}
}

// admit decodes a request and checks its sender's rights, or else refuses it.
func (m Method[Q, R]) admit(s *Server, r request) (*Q, bool) {
	q, err := m.decodeRequest(r.message)
	if err == nil {
		err = m.authorize(s, r.bearer, q)
	}
	if err != nil {
		refuse(r.out, r.call, m.Number, err)
	}
	return q, err == nil
}

func (m Method[Q, R]) reply(s *Server, out *outbox, call uint64, reply *R, body []byte, err error) {
	if err != nil {
		refuse(out, call, m.Number, err)
	} else {
		out.put(env.Frame{Head: s.heads.wrap(call, m.Number|ReplyBit, m.Codec, reply), Body: body})
	}
}

func refuse(out *outbox, call uint64, method uint32, err error) {
	envelope := &Envelope{Call: call, Method: method | ReplyBit, ErrorCode: int32(errs.CodeOf(err)), Error: err.Error()}
	out.put(env.Frame{Head: envelope.Append(nil)})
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
		var e Envelope
		if e.Open(frame.Head) != nil {
			break
		}
		h := s.handlers[e.Method]
		if h.once && !taken.add(e.Call) {
			continue
		}
		open++
		if h.take != nil {
			h.take(request{e.Call, conn.Bearer(), e.Message, frame.Body, out})
		} else {
			refuse(out, e.Call, e.Method, errs.New(errs.ProtocolMismatch,
				"%s does not know method %d", s.Addr(), e.Method))
		}
	}
	hangUp()
}

// takenCalls has a bit for each of the numbers up to a connection's newest call. Any below
// those counts as taken, which to its caller is a lost frame.
type takenCalls struct {
	newest uint64
	bits   [takenWords]uint64
}

const takenWords = maxOpenRequests / 64

// add reports whether the number is new.
func (t *takenCalls) add(number uint64) bool {
	if number > t.newest {
		for skipped := max(t.newest, number-min(number, maxOpenRequests)) + 1; skipped < number; skipped++ {
			t.bits[skipped/64%takenWords] &^= 1 << (skipped % 64)
		}
		t.newest = number
	} else if t.newest-number >= maxOpenRequests || t.bits[number/64%takenWords]&(1<<(number%64)) != 0 {
		return false
	}
	t.bits[number/64%takenWords] |= 1 << (number % 64)
	return true
}

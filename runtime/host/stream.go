package host

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark-log/tidemark/core/env"
)

// keepAlive frees, in about half a minute, the idle connections of a peer that
// has lost power.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

// stream is a link to another Network.
type stream struct {
	socket  net.Conn
	reader  *bufio.Reader // made by the first recv, so a peer that is refused costs none
	writer  frameWriter
	release func() bool

	life  context.Context
	end   context.CancelFunc
	room  *semaphore.Weighted
	taken atomic.Int64 // of the room, by the last frame
}

// A long frame is read only when there is room for it, and has that until its
// reader comes back for the next. So many peers who all send the largest events
// wait in their sockets, not in our memory.
const (
	longFrameBytes  = 1 << 20
	longFramesBytes = 2 * env.MaxFrameBytes
)

// newStream takes over a socket, which is closed with the Network at the latest.
func (n *Network) newStream(socket net.Conn) *stream {
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(keepAlive) // calls have timeouts of their own
	}
	life, end := context.WithCancel(n.life)
	return &stream{
		life: life, end: end, room: n.longFrames,
		socket:  socket,
		writer:  frameWriter{to: socket},
		release: context.AfterFunc(n.life, func() { _ = socket.Close() }),
	}
}

func (s *stream) send(frames []env.Frame) error { return s.writer.write(frames) }

func (s *stream) recv() (env.Frame, error) {
	if s.reader == nil {
		s.reader = bufio.NewReaderSize(s.socket, bufferBytes)
	}
	s.giveRoom()
	if lengths, err := s.reader.Peek(lengthsBytes); err == nil {
		size := int64(binary.BigEndian.Uint32(lengths)) + int64(binary.BigEndian.Uint32(lengths[4:]))
		if size >= longFrameBytes && size <= env.MaxFrameBytes {
			if s.room.Acquire(s.life, size) != nil {
				return env.Frame{}, net.ErrClosed
			}
			s.taken.Store(size)
		}
	}
	f, err := readFrame(s.reader)
	if err != nil || s.life.Err() != nil {
		s.giveRoom()
	}
	return f, err
}

func (s *stream) giveRoom() {
	if size := s.taken.Swap(0); size > 0 {
		s.room.Release(size)
	}
}

func (s *stream) close() {
	s.end()
	s.giveRoom()
	s.release()
	_ = s.socket.Close() // nothing is promised of frames in flight
}

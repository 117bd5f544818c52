package host

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/runtime/ration"
)

// stream is a link to another Network.
type stream struct {
	socket  net.Conn
	conn    net.Conn // This is the socket, or TLS over it.
	session []byte   // It names the TLS session, alike at both ends.
	inbound bool
	proved  uint64 // For an inbound stream, this is the bearer of the peer's token.

	memory *recycler
	pace   pacedReader
	reader *bufio.Reader // The first recv makes it, so a peer that is refused costs no buffer.

	writing sync.Mutex
	writer  frameWriter
	offers  offers
	raw     syscall.RawConn // It is set if the socket is TCP.

	life  context.Context
	end   context.CancelFunc
	rooms []*semaphore.Weighted // A long frame needs room in each of these.
	taken atomic.Int64          // The last frame has taken so much of the rooms.
}

// A long frame is read only when there is room for it, and has that until its
// reader comes back for the next. So thousands of peers who all send at once
// wait in their sockets, not in our memory. Requests and replies have a room each.
const (
	longFrameBytes  = 8 << 10
	longFramesBytes = 2 * env.MaxFrameBytes
)

// newStream takes over a socket, which is closed with the Network at the latest.
func (n *Network) newStream(socket net.Conn, inbound bool) *stream {
	s := &stream{socket: socket, conn: socket, inbound: inbound, memory: &n.recycler, rooms: []*semaphore.Weighted{n.longReplies}}
	if inbound {
		s.rooms[0] = n.longFrames
	}
	tcp, _ := socket.(*net.TCPConn)
	if rationed, ok := socket.(*ration.Conn); ok {
		tcp = rationed.TCPConn
	}
	if tcp != nil {
		watchPeer(tcp, inbound)
		s.raw, _ = tcp.SyscallConn() // Without it, the stream takes no offers.
	}
	s.writer.step = s.writeStep
	s.life, s.end = context.WithCancel(n.life)
	context.AfterFunc(s.life, s.interrupt)
	return s
}

func (s *stream) bearer() uint64 { return s.proved }

func (s *stream) send(frames []env.Frame) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.writeOffers(); err != nil {
		return err
	}
	return s.writer.write(frames)
}

// writeStep gives a peer that dialled us a deadline for reading, since it asked
// for what it is sent. A peer that we dialled may be pushing back, and our calls
// to it have timeouts of their own.
func (s *stream) writeStep(vector *net.Buffers) error {
	if s.inbound {
		_ = s.socket.SetWriteDeadline(time.Now().Add(stallTimeout)) // If this fails, so does the write.
	}
	_, err := vector.WriteTo(s.conn)
	return err
}

func (s *stream) recv() (env.Frame, error) {
	if s.reader == nil {
		s.pace.conn = s.conn
		s.reader = bufio.NewReaderSize(&s.pace, firstBufferBytes)
	}
	s.giveRoom()
	if err := s.awaitFrame(); err != nil {
		return env.Frame{}, err
	}
	f, err := readFrame(s.reader, s.memory)
	if err != nil || s.life.Err() != nil {
		s.giveRoom()
	}
	return f, err
}

// awaitFrame returns once a frame has begun and there is room for it.
func (s *stream) awaitFrame() error {
	s.pace.relax()
	if _, err := s.reader.Peek(1); err != nil {
		return err
	}
	s.pace.insist()
	lengths, err := s.reader.Peek(lengthsBytes)
	if err != nil {
		return cutShort(err)
	}
	size := int64(binary.BigEndian.Uint32(lengths)) + int64(binary.BigEndian.Uint32(lengths[4:]))
	if size < firstBufferBytes/2 && s.reader.Buffered() == firstBufferBytes { // The peer sends many short frames at once.
		s.reader = bufio.NewReaderSize(s.reader, bufferBytes) // This takes over what is buffered, and returns a long one as it is.
	}
	if size < longFrameBytes || size > env.MaxFrameBytes {
		return nil
	}
	// Lengths alone are too cheap a claim to room.
	if _, err := s.reader.Peek(firstBufferBytes); err != nil {
		return cutShort(err)
	}
	defer s.pace.insist() // The wait is not the peer's fault.
	return s.takeRoom(size)
}

func (s *stream) takeRoom(size int64) error {
	for i, room := range s.rooms {
		if room.Acquire(s.life, size) != nil {
			release(s.rooms[:i], size)
			return net.ErrClosed
		}
	}
	s.taken.Store(size)
	return nil
}

func (s *stream) giveRoom() {
	if size := s.taken.Swap(0); size > 0 {
		release(s.rooms, size)
	}
}

func release(rooms []*semaphore.Weighted, size int64) {
	for _, room := range rooms {
		room.Release(size)
	}
}

// interrupt fails every read and write. It goes round TLS, whose farewell could
// block; frames have lengths, so a frame that is cut short shows without it.
func (s *stream) interrupt() { _ = s.socket.Close() }

func (s *stream) close() {
	s.interrupt() // Nothing is promised of frames in flight.
	s.end()
	s.giveRoom()
}

package host

import (
	"net"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

func TestLongFramesHaveTheirRoomUntilTheReaderComesBackOrCloses(t *testing.T) {
	n := newNetwork(t, NetworkOptions{})
	const size = longFramesBytes / 4
	long := encodeFrames(t, env.Frame{Body: make([]byte, size)}, env.Frame{Head: []byte("short")})
	var streams []*stream
	for range 5 {
		near, far := net.Pipe()
		go func() { _, _ = far.Write(long) }() // until near is closed
		s := n.newStream(near, true)
		defer s.close()
		streams = append(streams, s)
	}
	for _, s := range streams[:4] {
		must(t, errOf(s.recv()))
	}
	if n.longFrames.TryAcquire(1) {
		t.Fatal("there is room for a fifth")
	}
	fifth := make(chan error)
	go func() { fifth <- errOf(streams[4].recv()) }()
	must(t, errOf(streams[0].recv()))
	must(t, <-fifth)
	for _, s := range streams {
		s.close()
	}
	if !n.longFrames.TryAcquire(longFramesBytes) {
		t.Error("a closed stream has kept its room")
	}
}

func TestAnOrdinaryBatchNeedsRoomAndAReplyHasItsOwn(t *testing.T) {
	n := newNetwork(t, NetworkOptions{})
	batch := encodeFrames(t, env.Frame{Body: make([]byte, 16<<10)})
	receive := func(inbound bool) {
		near, far := net.Pipe()
		go func() { _, _ = far.Write(batch) }()
		s := n.newStream(near, inbound)
		t.Cleanup(s.close)
		must(t, errOf(s.recv()))
	}
	receive(true)
	if n.longFrames.TryAcquire(longFramesBytes) || !n.longFrames.TryAcquire(longFramesBytes-16<<10) {
		t.Fatal("the batch has not taken its size")
	}
	receive(false)
}

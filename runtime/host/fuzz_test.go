package host

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/iotest"

	"github.com/tidemark-log/tidemark/core/env"
)

// Each parser must accept only what its encoder writes, and read no further.

func FuzzPreface(f *testing.F) {
	f.Add(preface("keeper"))
	f.Add(append(preface(""), "a proof"...))
	f.Add([]byte(magic + "\x00\x02"))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := bytes.NewReader(input)
		p, err := readPreface(iotest.OneByteReader(r))
		if read := input[:len(input)-r.Len()]; err == nil && !bytes.Equal(preface(p), read) {
			t.Errorf("%q was read as %+v", read, p)
		}
		if foreign := len(input) >= len(greeting()) && !bytes.HasPrefix(input, greeting()); foreign {
			wantError(t, err, env.ErrProtocol)
		}
	})
}

func FuzzChallenge(f *testing.F) {
	f.Add(challenge{Nonce: nonce{1}}.message())
	for v := range outOfFiles + 2 {
		f.Add(append(greeting(), byte(v)))
	}
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := bytes.NewReader(input)
		n, err := readChallenge(r)
		if read := input[:len(input)-r.Len()]; (err == nil) != bytes.Equal(n.message(), read) {
			t.Errorf("%q was read as %x, %v", read, n, err)
		}
	})
}

func FuzzRegion(f *testing.F) {
	f.Add([]byte(region{regionID{1}, "node1:7600", []byte("handle")}.encode()))
	f.Add([]byte(region{hostPort: "node1:7600"}.encode()[:20]))
	f.Fuzz(func(t *testing.T, input []byte) {
		if r, err := parseRegion(input); err == nil && !bytes.Equal(r.encode(), input) {
			t.Errorf("%q was read as %+v", input, r)
		}
	})
}

func encodeFrames(t testing.TB, frames ...env.Frame) []byte {
	var encoded bytes.Buffer
	w := frameWriter{step: func(vector *net.Buffers) error { return errOf(vector.WriteTo(&encoded)) }}
	must(t, w.write(frames))
	return encoded.Bytes()
}

func FuzzFrames(f *testing.F) {
	f.Add(encodeFrames(f, env.Frame{}, env.Frame{Head: []byte("head"), Body: make([]byte, maxGatheredBytes+1)}))
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x00"))
	f.Add([]byte("\xff\xff\xff\xff\x00\x00\x00\x02overflow"))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(input)), 16)
		var frames []env.Frame
		frame, err := readFrame(r, &recycler{})
		for ; err == nil; frame, err = readFrame(r, &recycler{}) {
			frames = append(frames, frame)
		}
		rest, same := bytes.CutPrefix(input, encodeFrames(t, frames...))
		if !same || errors.Is(err, io.EOF) != (len(rest) == 0) {
			t.Errorf("%q was read as %q, and then %v", input, frames, err)
		}
	})
}

func TestOversizedFrameIsRefusedUnread(t *testing.T) {
	lengths := bytes.NewReader([]byte("\x00\x00\x00\x01\x02\x00\x00\x00"))
	wentOn := errors.New("read on")
	_, err := readFrame(bufio.NewReader(io.MultiReader(lengths, iotest.ErrReader(wentOn))), &recycler{})
	if err == nil || errors.Is(err, wentOn) {
		t.Errorf("a frame one byte over the limit gave %v", err)
	}
}

package host

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/tidemark-log/tidemark/core/env"
)

// On a stream, a frame is the lengths of its head and its body, each in four
// big-endian bytes, and then the two themselves.
const (
	lengthsBytes = 8

	// bufferBytes is how much is read ahead, and about how much is gathered for one write.
	bufferBytes = 32 << 10
	// firstBufferBytes is how much is read ahead until a peer sends more at once. Most never do.
	firstBufferBytes = 2 << 10
	// maxGatheredBytes is the longest buffer that is cheaper to copy than to
	// give an entry of its own in a vectored write.
	maxGatheredBytes = 2 << 10
)

// readFrame reads a frame into a buffer of its own. Of a long one, only the
// two ends pass through r's buffer.
func readFrame(r *bufio.Reader, memory *recycler) (env.Frame, error) {
	lengths, err := r.Peek(lengthsBytes)
	if err != nil {
		if len(lengths) > 0 {
			err = cutShort(err)
		}
		return env.Frame{}, err
	}
	head, body := binary.BigEndian.Uint32(lengths), binary.BigEndian.Uint32(lengths[4:])
	if err := checkFrameSize(uint64(head), uint64(body)); err != nil {
		return env.Frame{}, err
	}
	_, _ = r.Discard(lengthsBytes) // This cannot fail after Peek.
	f := memory.newFrame(int(head), int(body))
	for _, part := range [][]byte{f.Head, f.Body} {
		if _, err := io.ReadFull(r, part); err != nil {
			return env.Frame{}, cutShort(err)
		}
	}
	return f, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func appendLengths(b []byte, f env.Frame) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, uint32(len(f.Head))), uint32(len(f.Body)))
}

// frameWriter sends frames in few system calls, and copies no long buffer.
type frameWriter struct {
	// step writes and uses up a vector of about stepBytes at most.
	step func(*net.Buffers) error

	gathered []byte      // Lengths and short buffers are copied here.
	listed   int         // So much of gathered is in vector.
	vector   net.Buffers // This is the next write.
	long     int         // The long buffers in vector have so many bytes.
	writing  net.Buffers // This copy is for step to use up. It is a field so that it is not allocated.
}

func (w *frameWriter) write(frames []env.Frame) error {
	for _, f := range frames {
		w.gathered = appendLengths(w.gathered, f)
		if err := w.add(f.Head); err != nil {
			return err
		}
		if err := w.add(f.Body); err != nil {
			return err
		}
	}
	return w.flush()
}

func (w *frameWriter) add(buffer []byte) error {
	for {
		part := buffer[:min(len(buffer), stepBytes-w.long)]
		if len(buffer) <= maxGatheredBytes {
			w.gathered, buffer = append(w.gathered, buffer...), nil
		} else {
			w.listGathered()
			w.vector, w.long, buffer = append(w.vector, part), w.long+len(part), buffer[len(part):]
		}
		if len(w.gathered) < bufferBytes && w.long < stepBytes {
			return nil
		}
		if err := w.flush(); err != nil {
			return err
		}
	}
}

func (w *frameWriter) listGathered() {
	if w.listed < len(w.gathered) {
		w.vector = append(w.vector, w.gathered[w.listed:])
		w.listed = len(w.gathered)
	}
}

func (w *frameWriter) flush() error {
	w.listGathered()
	if len(w.vector) == 0 {
		return nil
	}
	w.writing = w.vector
	err := w.step(&w.writing)
	clear(w.vector)
	w.gathered, w.listed, w.vector, w.long = w.gathered[:0], 0, w.vector[:0], 0
	return err
}

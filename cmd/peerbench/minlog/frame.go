// Package minlog is the least that a durable log on a network can do: it checks
// a checksum, appends to new files, syncs in groups and acknowledges. It has no
// index, order, recovery or access control, and exists to be measured against.
//
// A connection begins with Append or Replay. After Append the client sends
// frames, and gets one byte for each when it is durable. After Replay the server
// sends every frame that it has, and closes.
package minlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// The first byte of a connection.
const (
	Append = 'a'
	Replay = 'r'
)

// A frame is the length of its body, the body's CRC-32C, and the body: events,
// each behind its length. The files hold frames as they came.
const (
	headBytes = 8
	// maxFrameBytes is also the most that is read from a connection at once.
	maxFrameBytes = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendFrame adds a frame of count events to dst. Each has size bytes, which next appends.
func AppendFrame(dst []byte, count, size int, next func([]byte) []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, headBytes)...)
	for range count {
		dst = next(binary.LittleEndian.AppendUint32(dst, uint32(size)))
	}
	body := dst[start+headBytes:]
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(body)))
	binary.LittleEndian.PutUint32(dst[start+4:], crc32.Checksum(body, castagnoli))
	return dst
}

// ReadEvents yields the events of the frames in r, up to its end.
func ReadEvents(r io.Reader, yield func([]byte) error) error {
	return readFrames(r, 256<<10, func(frames []byte, _ int) error {
		for len(frames) > 0 {
			end := headBytes + int(binary.LittleEndian.Uint32(frames))
			for body := frames[headBytes:end]; len(body) > 0; {
				size := 4 + int(binary.LittleEndian.Uint32(body))
				if err := yield(body[4:size]); err != nil {
					return err
				}
				body = body[size:]
			}
			frames = frames[end:]
		}
		return nil
	})
}

// readFrames yields, after each read, the whole frames that have come. The buffer
// grows while reads fill it, up to aimBytes or what a frame needs.
func readFrames(r io.Reader, aimBytes int, yield func(frames []byte, count int) error) error {
	buffer, held := make([]byte, 4<<10), 0
	for {
		n, err := r.Read(buffer[held:])
		if errors.Is(err, io.EOF) {
			if held > 0 {
				return io.ErrUnexpectedEOF
			}
			return nil
		} else if err != nil {
			return err
		}
		held += n
		whole, count, err := checkFrames(buffer[:held])
		if err == nil && count > 0 {
			err = yield(buffer[:whole], count)
		}
		if err != nil {
			return err
		}
		rest := buffer[whole:held]
		if held == len(buffer) && (held < aimBytes || count == 0) {
			buffer = make([]byte, 2*len(buffer))
		}
		held = copy(buffer, rest)
	}
}

// checkFrames returns the length and number of the whole frames with which b begins.
func checkFrames(b []byte) (whole, count int, err error) {
	for len(b) >= headBytes {
		end := headBytes + int(binary.LittleEndian.Uint32(b))
		if end > maxFrameBytes {
			return 0, 0, errors.New("a frame is too long")
		}
		if end > len(b) {
			break
		}
		if crc32.Checksum(b[headBytes:end], castagnoli) != binary.LittleEndian.Uint32(b[4:]) {
			return 0, 0, errors.New("a frame fails its checksum")
		}
		b, whole, count = b[end:], whole+end, count+1
	}
	return whole, count, nil
}

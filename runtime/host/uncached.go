package host

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A direct write must be aligned, in memory and in the file. A write that covers part of a
// page would also collide with a cached write to the rest of it.
var directAlignment = int64(max(4<<10, unix.Getpagesize()))

const (
	stageBytes    = 4 << 20
	hugePageBytes = 2 << 20
)

// stages are the buffers that direct writes are made from. In huge pages,
// a stage is a single request to the disk; in small pages it is several.
var stages = sync.Pool{New: func() any {
	memory := make([]byte, stageBytes+hugePageBytes)
	stage := memory[-uintptr(unsafe.Pointer(unsafe.SliceData(memory)))%hugePageBytes:][:stageBytes]
	preferHugePages(stage)
	return (*[stageBytes]byte)(stage)
}}

// WriteUncached sends the whole pages straight to the disk, and the two ends through the cache.
func (f *file) WriteUncached(buffers [][]byte, offset int64) error {
	stage := stages.Get().(*[stageBytes]byte)
	defer stages.Put(stage)
	start := offset % directAlignment // A byte's place in the stage is aligned as its place in the file.
	end := start
	for _, buffer := range buffers {
		for len(buffer) > 0 {
			n := copy(stage[end:], buffer)
			buffer, end = buffer[n:], end+int64(n)
			if end < stageBytes {
				break
			}
			if err := f.writeStaged(stage[start:], offset); err != nil {
				return err
			}
			offset, start, end = offset+end-start, 0, 0
		}
	}
	return f.writeStaged(stage[start:end], offset)
}

func (f *file) writeStaged(p []byte, offset int64) error {
	head := min(-offset&(directAlignment-1), int64(len(p)))
	pages := (int64(len(p)) - head) &^ (directAlignment - 1)
	written, err := f.writeDirect(p[head:head+pages], offset+head)
	if err == nil {
		_, err = f.WriteAt(p[:head], offset)
	}
	if err == nil {
		_, err = f.WriteAt(p[head+written:], offset+head+written)
	}
	return err
}

// writeDirect stops short without an error where the file system has no direct writes, or wants another alignment.
func (f *file) writeDirect(p []byte, offset int64) (written int64, _ error) {
	if len(p) == 0 || setDirect(f.handle, true) != nil {
		return 0, nil
	}
	n, err := f.handle.WriteAt(p, offset)
	if errors.Is(err, unix.EINVAL) {
		err = nil
	}
	return int64(n), f.fail("write", errors.Join(err, setDirect(f.handle, false)))
}

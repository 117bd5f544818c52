package batchjob

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

const (
	// readBytes is the most that a pipe holds, unless root has allowed more.
	readBytes = 1 << 20
	// lingering is how long the output may stay open after the command has ended.
	lingering = time.Second
)

// output passes one of a command's pipes through, and hands its lines over.
type output struct {
	from, to *os.File
	keep     func(lines []byte)
	warn     func(format string, args ...any)
	// abandoned is closed when the user will wait no longer for the reader of what is passed through.
	abandoned <-chan struct{}

	cut     bool   // Whether some of the output has not been passed through for that reason.
	unended []byte // It is the start of a line.
}

// copy returns when the pipe has ended, or nobody reads what it passes through, or a while after commandEnded.
func (o *output) copy() {
	defer o.from.Close()
	defer func() {
		if len(o.unended) > 0 {
			o.keep(o.unended)
		}
	}()
	buffer, complained := make([]byte, readBytes), false
	for {
		n, err := o.from.Read(buffer)
		late := errors.Is(err, os.ErrDeadlineExceeded)
		if late {
			n = o.readNow(buffer)
		}
		failure := o.pass(buffer[:n])
		o.split(buffer[:n])
		switch {
		case errors.Is(failure, syscall.EPIPE):
			return // The command gets its SIGPIPE as it would have.
		case failure != nil && !complained:
			complained = true
			o.warn("%v; the output is still stored", failure)
		}
		if late && !o.cut {
			o.handOver()
		}
		if err != nil {
			return
		}
	}
}

// pass writes in a goroutine, since nothing can interrupt a write to a descriptor that blocks.
func (o *output) pass(text []byte) error {
	if o.cut || len(text) == 0 {
		return nil
	}
	text = bytes.Clone(text) // The write may outlast this call.
	written := make(chan error, 1)
	go func() {
		_, err := o.to.Write(text)
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-o.abandoned:
		o.cut = true
		return nil
	}
}

func (o *output) commandEnded() {
	_ = o.from.SetReadDeadline(time.Now().Add(lingering)) // The pipe may have ended already.
}

// readNow takes what the pipe has, which is the rest of all that the command itself has written.
func (o *output) readNow(buffer []byte) int {
	const moment = 100 * time.Millisecond
	_ = o.from.SetReadDeadline(time.Now().Add(moment))
	n, _ := o.from.Read(buffer) // Nothing may be left.
	return n
}

// handOver leaves the pipe to a cat, so that a process which the command has left behind can go on writing.
func (o *output) handOver() {
	cat := exec.Command("cat")
	cat.Stdin, cat.Stdout = o.from, o.to
	if cat.Start() == nil {
		_ = cat.Process.Release() // It ends with the pipe.
	}
}

// split hands whole lines over. A line that is too long for an event becomes several.
func (o *output) split(text []byte) {
	const maxLine = client.MaxEventBytes
	rest := bytes.IndexByte(text, '\n')
	if rest < 0 {
		rest = len(text)
	}
	if room := maxLine - len(o.unended); rest > room {
		o.keep(append(o.unended, text[:room]...))
		o.unended, text = nil, text[room:]
	}
	if end := bytes.LastIndexByte(text, '\n') + 1; end > 0 {
		o.keep(append(o.unended, text[:end]...))
		o.unended, text = nil, text[end:]
	}
	o.unended = append(o.unended, text...)
}

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strconv"

	quickbench "github.com/tidemark-log/tidemark/internal/bench"
)

type valkey struct {
	address, password string
	// streamedBytes is what stream has sent, by which replay sizes its pages.
	streamedBytes uint64
}

func startValkey(ctx context.Context, t *trial) (server, error) {
	cmd := exec.Command(t.programs.valkey, "-")
	port, password, err := quickbench.ConfigureValkey(cmd, t.dir)
	if err != nil {
		return nil, err
	}
	_, err = t.launch(ctx, cmd, "Ready to accept connections")
	return &valkey{address: "127.0.0.1:" + port, password: password}, err
}

func (v *valkey) dial(ctx context.Context) (*conn, error) {
	c, err := dial(ctx, v.address)
	if err != nil {
		return nil, err
	}
	reply := ask(c, "AUTH", v.password)
	reply.line('+')
	return c, reply.err
}

func ask(c *conn, words ...string) *replyReader {
	_, err := c.Write(appendCommand(nil, words...))
	return &replyReader{c.in, err}
}

// xadd is all of the command but its last word.
var xadd = appendStrings(appendHeader(nil, '*', 5), "XADD", logName, "*", "d")

func (*valkey) encode(dst []byte, count, size int, next func([]byte) []byte) ([]byte, int) {
	for range count {
		dst = append(next(appendHeader(append(dst, xadd...), '$', size)), "\r\n"...)
	}
	return dst, count
}

func (*valkey) readAnswer(in *bufio.Reader) error {
	reply := replyReader{in: in}
	reply.text()
	return reply.err
}

func (v *valkey) stream(ctx context.Context, l *load) error {
	err := streamPipelined(ctx, v, l)
	v.streamedBytes = l.sent() * uint64(l.size)
	return err
}

func (v *valkey) connect(ctx context.Context, shared bool) (appender, error) {
	return connect(ctx, v, shared)
}

// replay asks for spans of time, which ids begin with. Paging by the last id would
// leave the server idle while each page is read.
func (v *valkey) replay(ctx context.Context, yield func([]byte) error) error {
	const pageBytes, pagesAhead = 128 << 10, 4
	c, err := v.dial(ctx)
	if err != nil {
		return err
	}
	c.in = bufio.NewReaderSize(c.Conn, 256<<10)
	first, err := endMillisecond(c, "XRANGE", "-", "+")
	if err != nil {
		return err
	}
	last, err := endMillisecond(c, "XREVRANGE", "+", "-")
	if err != nil {
		return err
	}
	span := max(1, (last-first)/(v.streamedBytes/pageBytes+1))
	reply, id := &replyReader{in: c.in}, []byte(nil)
	for from, asked := first, 0; reply.err == nil && (from <= last || asked > 0); {
		if from <= last && asked < pagesAhead {
			reply = ask(c, "XRANGE", logName, fmt.Sprint(from), fmt.Sprint(from+span-1))
			from, asked = from+span, asked+1
		} else {
			reply.entries(&id, yield)
			asked--
		}
	}
	return reply.err
}

// endMillisecond returns the time in the first id that a range command gives.
func endMillisecond(c *conn, command, from, to string) (uint64, error) {
	var id []byte
	reply := ask(c, command, logName, from, to, "COUNT", "1")
	reply.entries(&id, func([]byte) error { return nil })
	if reply.err != nil {
		return 0, reply.err
	}
	millisecond, _, _ := bytes.Cut(id, []byte("-"))
	return strconv.ParseUint(string(millisecond), 10, 64)
}

func (v *valkey) follow(ctx context.Context, yield func([]byte) error) error {
	c, err := v.dial(ctx)
	for id := []byte("0"); err == nil; {
		reply := ask(c, "XREAD", "BLOCK", "0", "STREAMS", logName, string(id))
		reply.array() // of streams
		reply.array() // of a name and entries
		reply.text()
		reply.entries(&id, yield)
		err = reply.err
	}
	return err
}

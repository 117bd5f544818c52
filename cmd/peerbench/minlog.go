package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"

	"github.com/tidemark-log/tidemark/cmd/peerbench/minlog"
)

// minlogVariable makes this program the minimal log's server, in the directory that it names.
const minlogVariable = "PEERBENCH_MINLOG"

func serveMinlogIfAsked() {
	dir := os.Getenv(minlogVariable)
	if dir == "" {
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		fmt.Println("ready on", listener.Addr())
		err = minlog.Serve(listener, dir)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

type minimalLog struct{ address string }

func startMinlog(ctx context.Context, t *trial) (server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), minlogVariable+"="+t.dir)
	address, err := t.launch(ctx, cmd, `ready on (\S+)`)
	if err != nil {
		return nil, err
	}
	return minimalLog{address[0]}, nil
}

func (m minimalLog) open(ctx context.Context, mode byte) (*conn, error) {
	c, err := dial(ctx, m.address)
	if err == nil {
		_, err = c.Write([]byte{mode})
	}
	return c, err
}

func (m minimalLog) dial(ctx context.Context) (*conn, error) { return m.open(ctx, minlog.Append) }

func (minimalLog) encode(dst []byte, count, size int, next func([]byte) []byte) ([]byte, int) {
	return minlog.AppendFrame(dst, count, size, next), 1
}

func (minimalLog) readAnswer(in *bufio.Reader) error {
	_, err := in.ReadByte()
	return err
}

func (m minimalLog) stream(ctx context.Context, l *load) error {
	return streamPipelined(ctx, m, l)
}

func (m minimalLog) connect(ctx context.Context, shared bool) (appender, error) {
	return connect(ctx, m, shared)
}

func (m minimalLog) replay(ctx context.Context, yield func([]byte) error) error {
	c, err := m.open(ctx, minlog.Replay)
	if err != nil {
		return err
	}
	return minlog.ReadEvents(c.Conn, yield)
}

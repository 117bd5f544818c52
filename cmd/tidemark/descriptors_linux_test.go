package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

const fewFiles = 512

// serveWithFiles starts a server under a limit on open files.
func (s *sandbox) serveWithFiles(limit int, args ...string) *child {
	script := fmt.Sprintf(`ulimit -n %d; exec tidemark serve --data data --listen %s --http %[2]s "$@"`, limit, anyPort)
	return launch(s.t, s.tool("sh", append([]string{"-c", script, "sh"}, args...)...))
}

func dialUntilTheEnd(t *testing.T, addr string) net.Conn {
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestFloodsOfConnectionsLeaveTheFilesTheirDescriptors(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	syslogAddr, peerAddr := s.lastingAddr(), s.lastingAddr()
	server := s.serveWithFiles(fewFiles, "--peer-listen", peerAddr, "--set", "syslog.tcp="+syslogAddr)
	s.server = server.address()
	httpAddr, token := strings.TrimPrefix(httpURL(server), "http://"), strings.TrimSpace(s.read(".config/tidemark/token"))
	early := s.connect()
	story, err := early.Acquire(t.Context(), "c", "s")
	check(t, err)
	check(t, story.Append(t.Context(), nil))
	check(t, early.Flush(t.Context()))

	ask := func(path string) (status int, body string) {
		conn := dialUntilTheEnd(t, httpAddr)
		feed(t, conn, fmt.Sprintf("GET %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", path, token))
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, err)
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		check(t, err)
		return answer.StatusCode, string(text)
	}
	for range fewFiles {
		_, _ = ask("/v1/chronicles")
	}
	if status, body := ask("/v1/chronicles"); status != http.StatusServiceUnavailable || !strings.Contains(body, "512 open files") {
		t.Errorf("one connection too many got %d: %s", status, body)
	}
	if status, body := ask("/readyz"); status != http.StatusOK {
		t.Errorf("a probe got %d: %s", status, body)
	}
	for clients := 0; err == nil && clients < fewFiles; clients++ {
		var c *client.Client
		c, err = client.Connect(t.Context(), client.Options{Servers: []string{s.server}, Token: token})
		if err == nil {
			t.Cleanup(func() { _ = c.Close() })
		}
	}
	if err == nil || !strings.Contains(err.Error(), "open files") {
		t.Errorf("one client too many got %v", err)
	}
	for range fewFiles / 2 {
		for _, addr := range []string{syslogAddr, peerAddr, s.server} {
			dialUntilTheEnd(t, addr)
		}
	}

	// Each of these needs new files: etcd's log goes on in another segment, and the archive gets one.
	for i := range 1000 {
		check(t, early.CreateStory(t.Context(), "c", fmt.Sprintf("%0250d", i)))
	}
	check(t, story.Append(t.Context(), nil))
	check(t, early.Flush(t.Context()))
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", server.cmd.Process.Pid))
	check(t, err)
	if len(open) > fewFiles*3/4 || strings.Contains(server.stderr.String(), "too many open files") {
		t.Errorf("the server has %d files open, and has logged: %s", len(open), &server.stderr)
	}
}

func TestADaemonDoesNotStartWithTooFewDescriptors(t *testing.T) {
	t.Parallel()
	newSandbox(t).serveWithFiles(fewFiles/2).exits(1, "open files", "ulimit -n")
}

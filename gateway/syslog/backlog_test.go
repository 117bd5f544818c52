package syslog

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
)

func TestAStoryOverItsRateDelaysOnlyItsOwnSenders(t *testing.T) {
	f := newFixture(t, nil)
	f.node.LimitStories(chronicle, 1000)
	noisy, conn := numbered("noisy", 3000, 8000), f.tcp() // more than the queue and a backlog take
	sent := make(chan error, 1)
	go func() {
		_, err := io.WriteString(conn, strings.Join(noisy, "\n")+"\n")
		sent <- err
	}()
	f.eventually("a full backlog", func() bool {
		f.queue.mu.Lock()
		defer f.queue.mu.Unlock()
		return f.queue.backlogFull("noisy")
	})
	f.send(f.udp(), from("noisy", arrival, "dropped"))
	f.await("dropped_total", 1)
	for host, conn := range map[string]net.Conn{"stream": f.tcp(), "datagram": f.udp()} {
		f.send(conn, from(host, arrival, "calm"))
		f.eventually("a quiet host's message", func() bool {
			stories, err := f.Client.Stories(t.Context(), chronicle)
			return err == nil && slices.Contains(stories, host) && len(f.node.Payloads(chronicle, host)) == 1
		})
	}

	f.node.LimitStories(chronicle, 0)
	f.check(<-sent)
	f.await("stored_total", len(noisy)+2)
	f.wantStory("noisy", noisy...)
}

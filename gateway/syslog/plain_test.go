package syslog

import (
	"io"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

func TestATracebackStaysWithItsMessage(t *testing.T) {
	f := newFixture(t, nil)
	const head = "<11>Mar 15 2024 10:20:30 "
	python := []string{head + "py job: failed", "Traceback (most recent call last):", `  File "a.py", line 3`, "KeyError: 7"}
	java := []string{head + "jvm app[3]: failed", "\tat Fans.spin(Fans.java:9)", "2024-03-15T10:20:29Z quoted from a child"}
	next, other := head+"py job: again", "Mar 15 2024 10:20:30 bare cron[1]: no priority"
	conn := f.tcp()
	_, err := io.WriteString(conn, python[0]+"\n"+python[1]+"\r\n\n"+python[2]+"\n"+python[3]+"\x00after a NUL\n"+next+"\n\x00"+"after both\n"+counted(next)+"after a count\n")
	f.check(err)
	f.send(conn, append(java, other, "\tits rest")...)
	f.await("stored_total", 14)
	f.wantStory("py", append(python, next, next)...)
	f.wantStory("jvm", java...)
	f.wantStory("bare", other, "\tits rest")
	f.wantStory("127.0.0.1", "after a NUL", "after both", "after a count")
	for e := range f.node.Client.Replay(t.Context(), client.Query{Chronicle: chronicle, Stories: []string{"py", "jvm", "bare"}}).All() {
		if stamp(e.Time) != "2024-03-15T10:20:30Z" {
			t.Errorf("%q has the time %v", e.Data, e.Time)
		}
	}
}

func TestALineAfterAPauseIsNotBackdated(t *testing.T) {
	p, later := placer{queued: arrival}, arrival.Add(time.Minute)
	p.place(header{hasPriority: true}, event{story: "py", sent: arrival, arrival: arrival})
	p.place(header{}, event{story: "PEER", arrival: later})
	if e := p.event; e.story != "py" || !e.sent.IsZero() || !e.arrival.Equal(later) {
		t.Errorf("got %+v", e)
	}
}

package syslog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// sender is one RELP session. It spells frames by itself, so that it does not share the server's mistakes.
type sender struct {
	*fixture
	conn           net.Conn
	answers        *bufio.Reader
	sent, answered int
}

func (f *fixture) relp() *sender {
	s := &sender{fixture: f, conn: f.tcp(), answered: 1}
	s.answers = bufio.NewReader(s.conn)
	s.command("open", "relp_version=0\nrelp_software=test,1\ncommands=syslog")
	s.expect("1 rsp 60 200 OK\nrelp_version=0\nrelp_software=tidemark\ncommands=syslog\n")
	return s
}

func (s *sender) command(name string, data ...string) {
	for _, text := range data {
		s.sent++
		frame := fmt.Sprintf("%d %s %d", s.sent, name, len(text))
		if text != "" {
			frame += " " + text
		}
		s.send(s.conn, frame)
	}
}

func (s *sender) expect(want string) {
	s.t.Helper()
	s.check(s.conn.SetReadDeadline(time.Now().Add(hangLimit)))
	got := make([]byte, len(want))
	if n, err := io.ReadFull(s.answers, got); string(got) != want {
		s.t.Fatalf("the server says %q (%v), want %q", got[:n], err, want)
	}
}

func (s *sender) expectAllAnswered() {
	s.t.Helper()
	for s.answered < s.sent {
		s.answered++
		s.expect(fmt.Sprintf("%d rsp 6 200 OK\n", s.answered))
	}
}

func (s *sender) expectSilence() {
	s.t.Helper()
	s.check(s.conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond)))
	if got, err := s.answers.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		s.t.Fatalf("the server says %q (%v)", got, err)
	}
}

func (s *sender) expectEnd() {
	s.t.Helper()
	s.expect("0 serverclose 0\n")
	if got, err := s.answers.Peek(1); err == nil {
		s.t.Fatalf("the server goes on with %q", got)
	}
}

func TestARELPSession(t *testing.T) {
	s := newFixture(t, nil).relp()
	lines, long := from("n1", arrival, "two\nlines"), from("n1", arrival, strings.Repeat("x", 2*maxFragmentBytes))
	ahead := from("n2", time.Now().Add(time.Hour), "ahead")
	s.command("syslog", ahead, lines+"\n", "", long)
	s.expectAllAnswered()
	s.wantStory("n1", lines, long[:maxFragmentBytes], long[maxFragmentBytes:2*maxFragmentBytes], long[2*maxFragmentBytes:])
	s.wantStory("n2", ahead)
	s.send(s.conn, "0 hint 0")
	s.command("starttls", "")
	s.command("close", "")
	s.expect("6 rsp 19 500 unknown command\n7 rsp 6 200 OK\n")
	s.expectEnd()
	s.await("received_total relp", 5)
}

func TestRELPAgreesOnAVersion(t *testing.T) {
	f := newFixture(t, nil)
	for offers, want := range map[string]string{
		"\nrelp_version=1\ncommands=syslog": "1 rsp 60 200 OK\nrelp_version=1\n",
		"commands=syslog\nrelp_version=7":   "1 rsp 60 200 OK\nrelp_version=1\n",
		"commands=syslog":                   "1 rsp 31 500 no relp_version was offered\n0 serverclose 0\n",
	} {
		s := &sender{fixture: f, conn: f.tcp()}
		s.answers = bufio.NewReader(s.conn)
		s.command("open", offers)
		s.expect(want)
	}
}

func TestALineThatOnlyBeginsLikeRELPIsPlain(t *testing.T) {
	f := newFixture(t, nil)
	for i, line := range []string{"1", "1 open", "1 open 22 ports"} {
		f.send(f.tcp(), line)
		f.await("stored_total", i+1)
	}
	f.await("received_total tcp", 3)
}

func TestRELPAnswersOnlyWhatIsDurableAndBoundsItsWindow(t *testing.T) {
	f := newFixture(t, nil)
	s, messages, resume := f.relp(), numbered("n1", maxWindow+100, 0), f.stall()
	s.command("syslog", messages...)
	f.await("received_total relp", maxWindow+1)
	s.expectSilence()
	f.await("received_total relp", maxWindow+1)
	resume()
	s.expectAllAnswered()
	f.wantStory("n1", messages...)
}

func TestRELPAnswersNoMessageThatWentToADestroyedStory(t *testing.T) {
	s, messages := newFixture(t, nil).relp(), numbered("n1", 2, 0)
	s.command("syslog", messages[0])
	s.expectAllAnswered()
	s.check(s.node.Client.DestroyChronicle(t.Context(), chronicle, client.DestroyOptions{Force: true}))
	s.command("syslog", messages[1])
	s.expectAllAnswered()
	s.wantStory("n1", messages[1])
}

func TestAStopAnswersRELPBeforeItHangsUp(t *testing.T) {
	f := newFixture(t, nil)
	s, resume, stopped := f.relp(), f.stall(), make(chan error)
	s.command("syslog", numbered("n1", 10, 0)...)
	go func() { stopped <- f.Stop(t.Context()) }()
	<-f.connections.stopping.Done()
	s.expectSilence()
	resume()
	s.expectAllAnswered()
	s.expectEnd()
	f.check(<-stopped)
}

func TestABadRELPFrameEndsItsSessionAndIsNotStored(t *testing.T) {
	f, good := newFixture(t, nil), from("n1", arrival, "good")
	var want []string
	for _, bad := range []string{"3 syslog 2 abc\n", "3 syslog\n", "x", "3 syslog 1234567890 ", "3 sys-log 1 a\n", "3 syslog 9 cut"} {
		s := f.relp()
		s.command("syslog", good)
		_, err := io.WriteString(s.conn, bad)
		f.check(errors.Join(err, s.conn.(*net.TCPConn).CloseWrite()))
		s.expectAllAnswered()
		s.expectEnd()
		want = append(want, good)
	}
	f.await("refused_total protocol", len(want)-1) // A frame that is cut short is not malformed.
	f.await("received_total relp", len(want))
	f.wantStory("n1", want...)
}

func TestAResentMessageIsStoredOnceOnlyIfItHasASequenceID(t *testing.T) {
	f := newFixture(t, nil)
	message := func(host, fraction, rest string) string {
		return fmt.Sprintf("<14>1 2024-03-15T10:20:30%sZ %s app - - %s", fraction, host, rest)
	}
	start := message("once", ".5", `[meta sequenceId="11"] `)
	long := start + strings.Repeat("x", 3*maxFragmentBytes-len(start))
	once := []string{
		message("once", ".5", `[meta sequenceId="9"] same`),
		message("once", ".5", `[a b="\"]"][meta language="en" sequenceId="10"] same`),
	}
	twice := []string{
		message("twice", "", `[meta sequenceId="1"] a time in whole seconds`),
		message("twice", ".1", `- no number`),
		message("twice", ".2", `- [meta sequenceId="1"] a number in the text`),
		message("twice", ".3", `[a b="[meta sequenceId=\"1\"]" sequenceId="1"] a number of another kind`),
	}
	for range 2 {
		s := f.relp()
		s.command("syslog", append(append(twice, once...), long)...)
		s.expectAllAnswered()
	}
	piece := strings.Repeat("x", maxFragmentBytes)
	f.wantStory("once", once[0], once[1], long[:maxFragmentBytes], piece, piece)
	f.wantStory("twice", twice[0], twice[0], twice[1], twice[1], twice[2], twice[2], twice[3], twice[3])
}

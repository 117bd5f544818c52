package syslog

import (
	"bufio"
	"context"
	"net"
	"regexp"
	"strconv"
	"time"
)

// answerTimeout ends the session of a sender that has left a socket full of answers unread.
const answerTimeout = 10 * time.Second

var (
	versionOffer = regexp.MustCompile(`(?m)^relp_version=(\d+)`)

	// sequenced is a message of RFC 5424 with a fraction in its time, and a sequenceId in its structured data.
	sequenced = regexp.MustCompile(`^<\d+>1 \S+\.\d\S* (?:\S+ ){4}(?:\[[^ \]]+` + parameters + `\])*?\[meta` + parameters + ` sequenceId="(\d{1,10})"`)
)

const parameters = `(?: [^ =\]"]+="(?:[^"\\]|\\.)*")*`

// serveRELP runs a session of the Reliable Event Logging Protocol. It answers a message once that
// is durable, and never with a failure: a sender keeps what has not been answered, and sends it again.
func (s *Server) serveRELP(conn net.Conn, r *bufio.Reader, peer string) error {
	w, answered := newWindow(), make(chan struct{})
	defer context.AfterFunc(s.writing, w.abandon)()
	go func() {
		defer close(answered)
		if writeAnswers(conn, w) != nil {
			w.abandon()
			_ = conn.Close() // This ends the reading too.
		}
	}()
	err := s.readCommands(r, w, peer)
	w.end()
	<-answered
	return err
}

func writeAnswers(conn net.Conn, w *window) error {
	write := func(frames []byte) error {
		_ = conn.SetWriteDeadline(time.Now().Add(answerTimeout)) // If the connection has failed, the write shows it.
		_, err := conn.Write(frames)
		return err
	}
	for due := w.takeDue(); due != nil; due = w.takeDue() {
		var frames []byte
		for _, t := range due {
			frames = appendRELPFrame(frames, t.number, "rsp", t.answer)
		}
		if err := write(frames); err != nil {
			return err
		}
	}
	return write(appendRELPFrame(nil, 0, "serverclose", ""))
}

func (s *Server) readCommands(r *bufio.Reader, w *window, peer string) error {
	for {
		f, err := readRELPFrame(r)
		if err != nil {
			return err
		}
		t, last := &transaction{window: w, number: f.number, answer: "200 OK"}, false
		if f.command == "syslog" {
			err = s.readMessage(&f, t, peer)
		} else {
			t.answer, last, err = obey(&f)
		}
		if err != nil || f.number != 0 && !w.add(t) || last {
			return err
		}
	}
}

// obey reads any command but a message. It returns the answer, and whether the session is over.
func obey(f *relpFrame) (answer string, last bool, _ error) {
	data, err := f.next()
	switch version := versionOffer.FindSubmatch(data); {
	case err != nil:
		return "", true, err
	case !f.ended:
		return "", true, errRELPFrame
	case f.command == "close":
		return "200 OK", true, nil
	case f.command != "open":
		return "500 unknown command", false, nil
	case version == nil:
		return "500 no relp_version was offered", true, nil
	case string(version[1]) == "0": // librelp offers this draft of version 1, and refuses a higher number.
		return accepted(0), false, nil
	default:
		return accepted(1), false, nil
	}
}

func accepted(version int) string {
	return "200 OK\nrelp_version=" + strconv.Itoa(version) + "\nrelp_software=tidemark\ncommands=syslog"
}

// readMessage queues a message's events. It leaves out a piece that is cut short, since the sender will send the message again.
func (s *Server) readMessage(f *relpFrame, t *transaction, peer string) error {
	if f.unread > maxFragmentBytes {
		s.metrics.split.Inc()
	}
	var e event
	for piece := uint32(0); !f.ended; piece++ {
		data, err := f.next()
		if err != nil {
			return err
		}
		if f.ended {
			data = trimTrailer(data)
		}
		if piece == 0 {
			_, e = s.place(data, peer)
			e.key.Source, e.keyed = sequenceOf(data)
		}
		if len(data) == 0 {
			continue
		}
		e.data, e.key.Index, e.transaction = data, piece, t
		t.countEvent()
		if !s.enqueue(e, s.metrics.relp) {
			return net.ErrClosed
		}
	}
	return nil
}

// sequenceOf returns the number by which a message that is sent again differs from a line that is logged again.
// RELP has no such number, since each session counts from 1. The count of RFC 5424 starts again when the
// sender does, which may be within a second, so it serves only along with a finer time.
func sequenceOf(message []byte) (_ uint64, ok bool) {
	match := sequenced.FindSubmatch(message)
	if match == nil {
		return 0, false
	}
	sequence, err := strconv.ParseUint(string(match[1]), 10, 64)
	return sequence, err == nil
}

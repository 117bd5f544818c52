package ship

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
)

const (
	// maxSendingSteps bounds the bytes under way, in full steps, and maxBusy the logs that they are of.
	maxSendingSteps, maxBusy = 3, 128
	// maxUnpacking bounds the packed files that stay open, each of which may take megabytes.
	maxUnpacking = 2
	// A log that fails waits for leastPause, and twice as long after each further failure.
	leastPause, mostPause = 100 * time.Millisecond, 5 * time.Second
)

// ErrMayNotRead is why a log whose place is lost is not sent.
var ErrMayNotRead = errors.New("the state does not know this log, and the token may not read its story to see what has been sent; " +
	"use a token that may read, or give --resend to send the log from its beginning")

// nextTurn reports whether a log can have a look now, or else when to ask again.
func (s *Shipper) nextTurn() (wake env.Instant, due bool) {
	now := s.env.Now()
	wake = s.scanAt
	if s.options.Once {
		wake = now.Add(scanInterval)
	}
	for _, l := range s.queue {
		if !l.busy && s.hasRoom() {
			wake = min(wake, l.due)
			due = due || l.due <= now
		}
	}
	return wake, due
}

func (s *Shipper) hasRoom() bool {
	return s.sending < maxSendingSteps*s.options.StepBytes && s.busy < maxBusy
}

// A turn is a log with its look.
type turn struct {
	*log
	look      *look
	confirmed bool
}

// round looks at the logs that are due, saves all their intents with one sync, and starts to send them.
func (s *Shipper) round() {
	turns := s.lookAround()
	s.env.Offload(func() {
		s.finder.forget()
		for i, t := range turns {
			again, err := s.finder.filesOf(string(t.Path))
			unlisted := t.look.files == nil && t.look.err != nil
			turns[i].confirmed = t.look.err != errRotating && (unlisted || err == nil && t.look.confirm(again))
		}
	})
	turns = slices.DeleteFunc(turns, func(t turn) bool { return !s.accept(t) })
	err := s.save()
	for _, t := range turns {
		switch {
		case err != nil:
			s.release(t)
			s.fail(t.log, err)
		case t.look.needsHistory:
			s.env.Go("history", func() { s.fetchHistory(t) })
		default:
			s.env.Go("send", func() { s.send(t) })
		}
	}
}

// lookAround looks at the logs that are due, for as long as there is room for their steps.
func (s *Shipper) lookAround() (turns []turn) {
	s.finder.forget()
	now, waiting := s.env.Now(), s.queue
	s.queue = nil
	var later []*log
	for _, l := range waiting {
		if l.busy || l.due > now || !s.hasRoom() {
			later = append(later, l)
			continue
		}
		l.queued, l.busy = false, true
		k := s.lookAt(l)
		s.sending, s.busy = s.sending+k.bytes, s.busy+1
		turns = append(turns, turn{log: l, look: k})
	}
	s.queue = append(later, s.queue...)
	return turns
}

func (s *Shipper) lookAt(l *log) *look {
	k := &look{position: l.clone(), options: &s.options, history: l.history, now: s.env.Now(), wall: s.env.Wall(), caughtUp: l.caughtUp}
	open, notes := l.open, l.notes
	if open != nil {
		s.unpacking--
	}
	mayUnpack := s.unpacking < maxUnpacking
	s.env.Offload(func() {
		k.files, k.err = s.finder.filesOf(string(k.Path))
		for _, f := range k.files {
			f.files = s.options.Files
			if open != nil && f.Stat == open.Stat {
				f.content, open.content = open.content, nil
			}
		}
		k.notes = notes.renew(k.files, k.now)
		if k.err == nil {
			k.run()
		}
		if open != nil {
			open.close()
		}
		open = nil
		for _, f := range k.files {
			if f == k.source && f.packed && mayUnpack {
				open = f
			} else {
				f.close()
			}
		}
	})
	l.open = open
	if open != nil {
		s.unpacking++
	}
	return k
}

// accept makes a look's position the log's, if the look holds. It reports whether the turn goes on to the store.
func (s *Shipper) accept(t turn) (goesOn bool) {
	l, k, now := t.log, t.look, s.env.Now()
	if !t.confirmed || k.err != nil {
		s.release(t)
		s.closePacked(l)
		l.notes = k.notes.keepTimes()
		if t.confirmed {
			s.fail(l, k.err)
		} else {
			s.lookAgain(l, gatherTime/10)
		}
		return false
	}
	for _, loss := range k.losses {
		s.status.Losses++
		s.env.Log().Error("lines may have been lost", "log", string(l.Path), "cause", loss)
	}
	if k.doubt != nil {
		s.complaints.warn("repeated lines may have been skipped", string(l.Path), k.doubt)
	}
	l.unsaved = l.unsaved || !l.equal(k.position)
	l.position, l.notes, l.behind, l.due = k.position, k.notes, backlog(k.position, k.files), now.Add(gatherTime)
	if !l.Lost {
		l.history = nil
	}
	if k.source != nil || k.needsHistory {
		return true
	}
	s.release(t)
	l.failures = 0
	if k.unsettled {
		s.lookAgain(l, gatherTime)
		return false
	}
	if k.halfLine == nil {
		l.caughtUp, l.behind = k.wall, 0 // A packed file of nothing has a size too.
	}
	l.idle = make([]Stat, len(k.files))
	for i, f := range k.files {
		l.idle[i] = f.Stat
	}
	s.finish(t)
	return false
}

// finish ends a log's part in a run with Once.
func (s *Shipper) finish(t turn) {
	t.finished = s.options.Once
	if f := t.look.halfLine; f != nil && t.finished {
		s.env.Log().Warn("the last line has no end yet, and is left for the next run; a line ends in LF or CRLF", "file", f.path)
	}
}

func (s *Shipper) release(t turn) {
	t.busy = false
	s.sending, s.busy = s.sending-t.look.bytes, s.busy-1
	s.changed.Broadcast()
}

func (s *Shipper) lookAgain(l *log, after time.Duration) {
	l.due = s.env.Now().Add(after)
	s.enqueue(l)
}

func (s *Shipper) closePacked(l *log) {
	if f := l.open; f != nil {
		l.open, s.unpacking = nil, s.unpacking-1
		s.env.Offload(f.close)
	}
}

// fail leaves a log's lines in its files, and tries again later.
func (s *Shipper) fail(l *log, err error) {
	s.complain("a log cannot be sent for now", string(l.Path), fmt.Errorf("%s: %w", l.Path, err))
	l.finished = s.options.Once
	s.lookAgain(l, min(leastPause<<min(l.failures, 10), mostPause))
	l.failures++
}

func (s *Shipper) send(t turn) {
	l, k := t.log, t.look
	var expired int
	var err error
	if len(k.events) > 0 {
		expired, err = s.options.Store.Append(l.story, k.events)
	}
	if now := s.env.Wall(); s.needsNewStamp(l, now, expired, err) {
		l.Stamp, l.unsaved, err = now, true, cmp.Or(err, errors.New("the time of its last step has expired"))
	}
	if err != nil {
		s.closePacked(l)
		s.release(t)
		s.fail(l, err)
		return
	}
	s.release(t)
	s.count(t, expired)
	l.Intent, l.unsaved, l.failures = nil, true, 0
	l.behind = backlog(l.position, k.files)
	if !k.reachesEnd {
		l.due = 0
	} else if !k.unsettled {
		s.finish(t)
	}
	s.enqueue(l)
}

// needsNewStamp reports whether a step was refused only for the time that the shipper gave it. Either the clock
// has leapt ahead and come back, or an outage has outlasted the story's retention. The story has no line of that time.
func (s *Shipper) needsNewStamp(l *log, now int64, expired int, err error) bool {
	if err != nil {
		return errs.CodeOf(err) == errs.InvalidArgument && l.Stamp > now+int64(MaxLead)
	}
	return expired > 0 && s.options.Format.Times == nil && l.Stamp < now-int64(time.Minute)
}

func (s *Shipper) count(t turn, expired int) {
	k := t.look
	s.status.Events += uint64(len(k.events) - expired)
	s.status.Bytes += uint64(k.bytes)
	s.status.Undated += uint64(k.undated)
	s.status.Expired += uint64(expired)
	if k.cause != nil {
		s.complaints.warn("some lines have no readable time", string(t.Path), k.cause)
	}
	if expired > 0 {
		s.complaints.warn("some lines are not stored", string(t.Path), errors.New("they are older than the story's retention"))
	}
}

func (s *Shipper) fetchHistory(t turn) {
	l, depth := t.log, max(t.depth*depthFactor, firstDepth)
	h, err := readHistory(s.options.Store, l.story, l.ID, depth)
	s.release(t)
	switch forbidden := errors.Is(err, ErrMayNotRead); {
	case forbidden && s.options.Resend:
		s.env.Log().Warn("the log is sent from its beginning, so lines that were sent before may be stored again", "log", string(l.Path))
		h = &history{whole: true}
	case err != nil:
		s.fail(l, err)
		return
	}
	l.history, l.depth = h, depth
	s.lookAgain(l, 0)
}

// backlog returns about how many bytes of the files are not known to be stored.
func backlog(p position, files []*file) (bytes int64) {
	for _, f := range files {
		left := f.Size
		for _, at := range p.Places {
			switch {
			case !at.Seen.sameFile(f.Stat):
			case at.Done && at.Seen == f.Stat:
				left = 0
			case !f.packed && p.Intent != nil && p.Intent.From.Generation == at.Generation:
				left = f.Size - p.Intent.From.Offset
			case !f.packed:
				left = f.Size - at.Offset
			}
		}
		if f.original == nil {
			bytes += max(left, 0)
		}
	}
	return bytes
}

package ship

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/ship"
	"github.com/tidemark-log/tidemark/internal/connection"
)

// JournalOptions say which journal to send, and how.
type JournalOptions struct {
	// Dir has the journal's files. The default is the host's own journal.
	Dir string
	// Fields makes each event a JSON object of all the entry's fields.
	Fields bool
}

const (
	// journalName is the journal's file in the state directory, and what a Template takes for its path.
	journalName    = "journal"
	journalVersion = 1

	// A batch is sent when it has journalBatchBytes, or its first entry has waited for journalGatherTime.
	journalBatchBytes = 1 << 20
	journalGatherTime = 100 * time.Millisecond
	journalPause      = 2 * time.Second
)

// journalState names the last entry that is known to be stored.
type journalState struct {
	Version int
	Cursor  string
	// Time is that of its event.
	Time uint64
}

// A journal sends the systemd journal. An entry has its own time and number, so it needs no intent,
// and a lost state costs only the time to send everything again.
type journal struct {
	*Shipper
	conn  *connection.Conn
	store *store
	sent  journalState
	// checked is the last cursor whose entry has been reported gone.
	checked string
	// status belongs to the tasks of the connection's process.
	status ship.Status
}

func (j *journal) run(ctx context.Context) error {
	if err := j.load(); err != nil {
		return err
	}
	j.update(func(s *ship.Status) { s.Logs = 1 })
	// When it follows, journalctl may leave out earlier boots. So each try first reads to the end without following.
	for warned := (time.Time{}); ; {
		err := j.read(ctx, false)
		if j.options.Once {
			return err
		}
		if err == nil {
			j.update(func(s *ship.Status) { s.Failing = 0 })
			err = cmp.Or(j.read(ctx, true), errors.New("journalctl has ended"))
		}
		if ctx.Err() != nil || errors.Is(err, exec.ErrNotFound) {
			return cmp.Or(context.Cause(ctx), err)
		}
		j.update(func(s *ship.Status) { s.Failing = 1 })
		if time.Since(warned) > time.Minute {
			warned = time.Now()
			j.options.Log.Warn("the journal cannot be sent for now", "cause", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(journalPause):
		}
	}
}

func (j *journal) update(change func(*ship.Status)) {
	_ = j.conn.Process().Run(context.Background(), func() { change(&j.status) }) // A closed client has no status.
}

func (j *journal) load() error {
	text, err := ship.ReadFile(j.state, journalName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case json.Unmarshal(text, &j.sent) != nil:
		j.sent = journalState{}
		j.options.Log.Warn("the journal's cursor is damaged, so the journal is sent again, which stores nothing twice")
	case j.sent.Version != journalVersion:
		return fmt.Errorf("the journal's cursor has version %d, and this release knows only %d; use a later release", j.sent.Version, journalVersion)
	}
	return nil
}

// read runs journalctl once, and sends what it prints.
func (j *journal) read(ctx context.Context, follow bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(ctx, "journalctl", j.arguments(follow)...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	const ahead = 64
	entries := make(chan journalEntry, ahead)
	var unreadable error
	go func() {
		defer close(entries)
		unreadable = j.parse(ctx, out, entries)
	}()
	err = j.forward(ctx, entries)
	if err == nil {
		err = unreadable
	}
	if err != nil {
		stop()
	}
	ended := cmd.Wait()
	said := strings.TrimSpace(complaint.String())
	switch {
	case err != nil:
		return err
	case ended != nil:
		return fmt.Errorf("journalctl: %w: %s", ended, said)
	case said != "": // It may be able to read only a part of the journal.
		j.options.Log.Warn("journalctl has a warning", "text", said)
	}
	return nil
}

func (j *journal) arguments(follow bool) []string {
	args := []string{"--output=json", "--all", "--no-pager"}
	if dir := j.options.Journal.Dir; dir != "" {
		args = append(args, "--directory="+dir)
	}
	// Unlike --after-cursor, this shows whether the entry is still there.
	if j.sent.Cursor != "" {
		args = append(args, "--cursor="+j.sent.Cursor)
	}
	if follow {
		args = append(args, "--follow", "--no-tail")
	}
	return args
}

func (j *journal) parse(ctx context.Context, out io.Reader, entries chan<- journalEntry) error {
	for in := bufio.NewReaderSize(out, 64<<10); ; {
		line, err := in.ReadBytes('\n')
		if err == io.EOF {
			return nil // If the last line is cut short, journalctl's status says so.
		} else if err != nil {
			return err
		}
		entry, err := parseEntry(line, j.options.Host, j.options.Journal.Fields)
		if err != nil {
			return err
		}
		select {
		case entries <- entry:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// forward sends entries in batches until there are no more.
func (j *journal) forward(ctx context.Context, entries <-chan journalEntry) error {
	for expected := j.sent.Cursor; ; expected = "" {
		batch := gather(entries)
		if len(batch) == 0 {
			return nil
		}
		if expected != "" && batch[0].cursor == expected {
			batch = batch[1:]
		} else if expected != "" && expected != j.checked {
			j.checked = expected
			j.update(func(s *ship.Status) { s.Losses++ })
			j.options.Log.Error("lines may have been lost", "log", journalName, "cause", "the last entry that was sent is no longer in the journal")
		}
		if err := j.send(ctx, batch); err != nil {
			return err
		}
	}
}

// gather waits for an entry, and returns it with those that soon follow.
func gather(entries <-chan journalEntry) (batch []journalEntry) {
	var timeUp <-chan time.Time
	for size := 0; size < journalBatchBytes; {
		select {
		case e, open := <-entries:
			if !open {
				return batch
			}
			if batch == nil {
				timeUp = time.After(journalGatherTime)
			}
			batch, size = append(batch, e), size+len(e.Data)+len(e.cursor)
		case <-timeUp:
			return batch
		}
	}
	return batch
}

func (j *journal) send(ctx context.Context, batch []journalEntry) error {
	if len(batch) == 0 {
		return nil
	}
	var done ship.Status
	next, events, limit := j.sent, make([]ship.Event, len(batch)), uint64(time.Now().Add(ship.MaxLead).UnixNano())
	for i, e := range batch {
		if e.Key.Time > limit { // The clock was wrong. A keeper would refuse the entry, and so hold up all after it.
			e.Key.Time = next.Time
			done.Undated++
		}
		events[i], next = e.Event, journalState{journalVersion, e.cursor, e.Key.Time}
		done.Bytes += uint64(len(e.Data))
	}
	err := j.conn.Do(ctx, func() error {
		expired, err := j.store.Append(j.options.Story.expand(j.options.Host, journalName), events)
		if err == nil {
			done.Events, done.Expired = uint64(len(events)-expired), uint64(expired)
			j.status = j.status.Add(done)
		}
		return err
	})
	if err != nil {
		return err
	}
	if done.Expired > 0 {
		j.options.Log.Warn("some lines are not stored", "log", journalName, "cause", "they are older than the story's retention")
	}
	j.sent = next
	text, _ := json.Marshal(next) // It has only text and numbers.
	return ship.WriteFile(j.state, journalName, text)
}

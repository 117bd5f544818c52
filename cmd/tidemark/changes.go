package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/runtime/wholefile"
)

// cursorFile keeps a cursor between runs. One without a path keeps it only in memory.
type cursorFile struct {
	path   string
	mode   fs.FileMode
	cursor client.Cursor
}

// openCursorFile makes sure that the file can be replaced, before anything is printed that it would have to record.
func openCursorFile(path string) (*cursorFile, error) {
	f := &cursorFile{path: path, mode: 0o644}
	if path == "" {
		return f, nil
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		f.path = target
	} else if _, linkErr := os.Readlink(path); linkErr == nil {
		return nil, fmt.Errorf("%s is a link that leads nowhere; remove it to begin without a cursor", path)
	}
	if err := f.read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the cursor: %w", err)
	}
	draft, err := os.CreateTemp(filepath.Dir(f.path), ".draft-*")
	if err != nil {
		return nil, fmt.Errorf("cannot keep a cursor in %s: %w", path, err)
	}
	return f, errors.Join(draft.Close(), os.Remove(draft.Name()))
}

func (f *cursorFile) read() error {
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is no regular file", f.path)
	}
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(file, 2*client.MaxCursorBytes)) // What is cut short is no cursor.
	f.cursor, f.mode = client.Cursor(text), info.Mode().Perm()
	if err == nil && strings.TrimSpace(string(text)) == "" {
		err = fmt.Errorf("%s is empty, so the cursor is damaged; remove the file to begin without one", f.path)
	}
	return errors.Join(err, file.Close())
}

// save follows the output that the cursor covers.
func (f *cursorFile) save(cursor client.Cursor) error {
	if f.path != "" && cursor != f.cursor && cursor != "" {
		_ = os.Stdout.Sync() // It fails unless the output is a file, which a power cut must not leave behind the cursor.
		if err := wholefile.Write(f.path, []byte(cursor+"\n"), f.mode); err != nil {
			return fmt.Errorf("cannot save the cursor, so the last events will come again: %w", err)
		}
	}
	f.cursor = cursor
	return nil
}

// changePrinter prints what is new to a cursor.
type changePrinter struct {
	file *cursorFile
	out  *lines.Writer

	trouble  string // as last told
	lost     bool
	repeated bool // It has told of events that may repeat.
}

func (f *replayFlags) printChanges(ctx context.Context, c *client.Client, file *cursorFile, q client.Query, out lines.Output) (err error) {
	out.Stories = lines.MayHaveSeveral(q)
	p := changePrinter{file: file}
	p.out, err = lines.NewWriter(stdout, out)
	if err != nil {
		return err
	}
	q.ReuseData = true
	for again := true; again; again = f.selection.Follow && errors.Is(err, client.ErrPartial) {
		for batch, failure := range c.Changes(ctx, q, f.selection.Changes(file.cursor)) {
			err = failure
			if err == nil {
				err = p.print(batch, f.selection.Follow)
			}
			if err != nil {
				break
			}
		}
	}
	switch {
	case p.lost && errors.Is(err, errSignal):
		return errSomeGone
	case file.path != "" && errors.Is(err, client.ErrInvalidArgument) && strings.HasPrefix(err.Error(), "the cursor"):
		return fmt.Errorf("%s: %v", file.path, err) //nolint:errorlint // It is no fault of the command line.
	default:
		return err
	}
}

func (p *changePrinter) print(batch client.Batch, follow bool) error {
	for _, e := range batch.Events {
		p.out.Label(e.Story, batch.Labels[e.Story])
		if e.MayRepeat && !p.repeated {
			warn("some events from here on may have been printed before, since a keeper is away or events were lost or destroyed; -o json marks them")
		}
		p.repeated = p.repeated || e.MayRepeat
		if err := p.out.Write(e); err != nil {
			return err
		}
	}
	if err := p.out.Flush(); err != nil {
		return err
	}
	p.lost = p.lost || batch.Lost
	p.tell(batch, follow)
	return p.file.save(batch.Cursor)
}

// tell reports each change of state. A run that ends partial says so with its error, but its cursor may be saved before that.
func (p *changePrinter) tell(batch client.Batch, follow bool) {
	trouble := ""
	if batch.State != client.Complete {
		trouble = batch.State.String()
	}
	if batch.Lost {
		trouble = strings.Join(batch.Reasons, "; ")
	}
	switch {
	case trouble == p.trouble, !follow && batch.Current && batch.State == client.Partial:
	case trouble != "":
		warn("the replay is %s: %s", batch.State, strings.Join(batch.Reasons, "; "))
	case follow && (p.trouble == client.Partial.String() || p.trouble == client.Degraded.String()):
		say("the replay is complete again")
	}
	p.trouble = trouble
}

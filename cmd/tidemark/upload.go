package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ingest/upload"
)

// stallNotice is how long appends may go unanswered before the user is told.
const stallNotice = 5 * time.Second

// appending is one run of append.
type appending struct {
	upload  upload.Upload
	outcome upload.Outcome
	in      *inputs
	bar     *progress
	told    bool // The user has been told of the present stall.
}

func newAppending(ctx context.Context, c *client.Client, chronicle, story, id string, in *inputs) (_ *appending, err error) {
	u := &appending{in: in, bar: newProgress(in)}
	u.upload.Name, u.upload.Watch = func(part int) string { return inputName(in.paths[part]) }, u.watch
	u.upload.Warn = func(r *upload.Refusal) {
		u.bar.warn(fmt.Sprintf("%s:%d is too old for the story's retention; going on with the lines that are not", r.Name, r.Line))
	}
	u.upload.Story, err = c.Acquire(ctx, chronicle, story)
	if err == nil && id != "" {
		u.upload.Load, err = u.upload.Story.Load(ctx, id)
		u.upload.Files = &upload.Files{Name: id, Several: len(in.paths) > 1, Reopen: u.reopen, Undecided: u.undecided}
	}
	return u, err
}

// reopen returns nil for an input that can be read only once.
func (u *appending) reopen(part int) (*lines.Reader, io.Closer) {
	path := u.in.paths[part]
	if info, err := os.Stat(path); path == stdinPath || err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil
	}
	return lines.NewReader(file, inputName(path), u.in.options), file
}

func (u *appending) undecided(part int) {
	u.bar.warn(inputName(u.in.paths[part]) + " begins like an earlier input with this --id; its lines wait until it is clear whether it is the same")
}

// run returns nil when every event is durable.
func (u *appending) run(ctx context.Context) (err error) {
	u.outcome, err = u.upload.Run(ctx, func(use func(int, *lines.Reader) error) error {
		return u.in.each(u.bar.warn, use)
	})
	u.bar.clear()
	u.upload.Release(ctx)
	return err
}

func (u *appending) watch(durable uint64, stalled time.Duration) error {
	if stalled >= stallNotice && !u.told {
		u.bar.warn(fmt.Sprintf("nothing has been acknowledged for %v; trying until --retry-for has passed", stallNotice))
	}
	u.told = stalled >= stallNotice
	u.bar.show(durable)
	return nil
}

// account adds to a failure what is stored all the same. The upload is nil if
// it never began.
func (u *appending) account(err error) error {
	switch {
	case errors.As(err, new(usageError)):
		return err
	case u == nil || err != nil && u.outcome.Sent == 0:
		return fmt.Errorf("%w\nnothing was stored", err)
	case err == nil:
		if isTerminal(os.Stderr) {
			say("stored %s", counted(u.outcome.Durable, "event"))
		}
		return nil
	case errors.Is(err, client.ErrNotExist):
		return fmt.Errorf("%w\nthe story was destroyed during the load, with all its events", err)
	case errors.Is(err, client.ErrExpired):
		return fmt.Errorf("%w\n%s", err, u.outcome)
	default:
		return fmt.Errorf("%w\n%s\n%s", err, u.outcome, u.nextStep(err))
	}
}

func (u *appending) nextStep(err error) string {
	const useID = "--id NAME makes a load repeatable"
	mend := ""
	if errors.As(err, new(*upload.Refusal)) {
		mend = "correct or remove the refused line, and "
	}
	switch {
	case u.upload.Load != nil:
		return mend + "run it again with the same --id to store the rest"
	case u.outcome.Exact():
		return mend + "append only the rest, since a second run would store lines twice; " + useID
	default:
		return "see with 'tidemark replay' which later lines are stored before you append any again; " + useID
	}
}

package upload

import (
	"context"
	"errors"
	"io"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// send hands the input's records over to the story. It calls fail with an error that comes while it waits for input.
func (u *Upload) send(ctx context.Context, input Input, fail func(error)) error {
	if u.Files != nil {
		return u.sendFiles(ctx, input, fail)
	}
	return input(func(part int, r *lines.Reader) error {
		return u.read(ctx, part, r, func(rec lines.Record) error { return u.put(ctx, part, rec, u.Load, part) })
	})
}

// read passes on a part's records. It stops before one that is too far ahead, which a keeper
// would refuse only when the records after it were stored.
func (u *Upload) read(ctx context.Context, part int, r *lines.Reader, use func(lines.Record) error) error {
	for {
		rec, err := r.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if !rec.Time.IsZero() && !rec.Time.Before(u.horizon) {
			u.horizon, err = u.Story.Horizon(ctx, rec.Time)
			if err == nil {
				err = client.Times{Horizon: u.horizon}.Check(rec.Time)
			}
			if err != nil {
				return u.blame(part, rec, err)
			}
		}
		if err := use(rec); err != nil {
			return err
		}
	}
}

// put starts the append of a record. Unless load is nil, the key is that of the record's line in the given part of the load.
func (u *Upload) put(ctx context.Context, part int, rec lines.Record, load *client.Load, loadPart int) (err error) {
	if err := u.pay(ctx, rec.Data); err != nil {
		return err
	}
	n := u.sent.Load() + 1
	u.places.note(n, place{part, rec.Line, rec.More})
	u.sent.Store(n)
	switch {
	case load != nil:
		_, err = load.Append(ctx, loadPart, u.Skipped+rec.Line, rec.Time, rec.Data)
	case rec.Time.IsZero():
		_, err = u.Story.AppendAsync(ctx, rec.Data)
	default:
		_, err = u.Story.AppendAtAsync(ctx, rec.Time, rec.Data)
	}
	if err != nil {
		u.sent.Store(n - 1) // An append that fails to start has stored nothing.
		return u.blame(part, rec, err)
	}
	return nil
}

// blame names the record in an error that it has caused.
func (u *Upload) blame(part int, rec lines.Record, err error) error {
	if errors.Is(err, client.ErrInvalidArgument) {
		return &Refusal{u.Name(part), rec.Line, err}
	}
	return err
}

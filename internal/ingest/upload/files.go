package upload

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ingest/resume"
)

// The lines of a slow pipe are sent as instalments, each of which takes room in the catalog for a week.
const (
	// lingerFor is how long lines wait for others to join their instalment.
	lingerFor = 200 * time.Millisecond
	// After quickFlushes in close succession, a pipe is flushed only once in each flushInterval.
	quickFlushes, flushInterval = 60, 5 * time.Second
	// undecidedNotice is how long a pipe's lines may be held back before the user is told.
	undecidedNotice = 5 * time.Second
)

// Files describes an input whose parts are whole files.
type Files struct {
	// Name is that of the load.
	Name string
	// Several is true if there is more than one part.
	Several bool
	// Reopen returns a second reader of a part that is just being begun, or nil if there can be none.
	Reopen func(part int) (*lines.Reader, io.Closer)
	// Undecided is told of a pipe whose lines have waited long, since it may still turn out to repeat an earlier input.
	Undecided func(part int)
}

// catalog is a story's loads as a resume.Catalog.
type catalog struct{ story *client.Story }

func (c catalog) Get(ctx context.Context, name string) (value int64, found bool, _ error) {
	load, err := c.story.Load(ctx, name)
	if err != nil {
		return 0, false, err
	}
	t, err := load.Began(ctx)
	return t.UnixNano(), !t.IsZero(), err
}

func (c catalog) Add(ctx context.Context, name string, value int64) (first int64, _ error) {
	load, err := c.story.Load(ctx, name)
	if err != nil {
		return 0, err
	}
	t, err := load.Begin(ctx, time.Unix(0, value))
	return t.UnixNano(), err
}

func (u *Upload) sendFiles(ctx context.Context, input Input, fail func(error)) error {
	run := resume.NewRun(catalog{u.Story}, u.Files.Name, u.Files.Several, time.Now)
	err := input(func(part int, r *lines.Reader) error {
		f := fileUpload{upload: u, part: part}
		var again func() (lines.Record, error)
		if second, file := u.Files.Reopen(part); second != nil {
			defer file.Close()
			defer second.Close()
			again = second.Next
		}
		f.file, f.pipe = run.File(part, f.put, again), again == nil
		defer f.file.Close()
		return f.send(ctx, r, fail)
	})
	if err != nil {
		return err
	}
	return run.End(ctx)
}

// fileUpload is the sending of one part. While the reader waits for a slow input, another goroutine flushes the file.
type fileUpload struct {
	upload *Upload
	part   int
	pipe   bool

	mu       sync.Mutex
	file     *resume.File
	err      error        // It is that of a flush, or io.EOF once the reader has finished.
	load     *client.Load // It is the instalment that was sent last.
	loadName string
}

func (f *fileUpload) send(ctx context.Context, r *lines.Reader, fail func(error)) error {
	if f.pipe {
		go f.flushPipe(ctx, fail)
	}
	err := f.upload.read(ctx, f.part, r, func(rec lines.Record) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.err == nil {
			f.err = f.file.Add(ctx, rec)
		}
		return f.err
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	failure := f.err
	f.err = io.EOF
	switch {
	case failure != nil:
		return failure
	case err != nil: // The lines before a bad line are stored, but the file has not ended there.
		return cmp.Or(f.file.Flush(ctx), err)
	default:
		return f.file.End(ctx)
	}
}

func (f *fileUpload) flushPipe(ctx context.Context, fail func(error)) {
	flushes := rate.NewLimiter(rate.Every(flushInterval), quickFlushes)
	for waited := lingerFor; ; waited += lingerFor {
		time.Sleep(lingerFor)
		f.mu.Lock()
		if f.err != nil || ctx.Err() != nil {
			f.mu.Unlock()
			return
		}
		if !f.file.Undecided() {
			waited = 0
		} else if waited == undecidedNotice {
			f.upload.Files.Undecided(f.part)
		}
		if f.file.Waiting() && flushes.Allow() {
			f.err = f.file.Flush(ctx)
		}
		err := f.err
		f.mu.Unlock()
		if err != nil {
			fail(err)
			return
		}
	}
}

func (f *fileUpload) put(ctx context.Context, key resume.Key, rec lines.Record) (err error) {
	if key.Load == f.upload.Files.Name {
		return f.upload.put(ctx, f.part, rec, f.upload.Load, key.Part)
	}
	if key.Load != f.loadName {
		f.load, err = f.upload.Story.Load(ctx, key.Load)
		if err != nil {
			return err
		}
		f.loadName = key.Load
	}
	return f.upload.put(ctx, f.part, rec, f.load, key.Part)
}

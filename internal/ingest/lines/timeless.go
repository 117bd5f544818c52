package lines

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

// These are the choices of --on-bad-time.
const (
	stopAtBadTime = "stop"
	takePrevious  = "previous"
	skipBadTime   = "skip"
)

// These bound the lines at the start of a file that wait for its first time.
const (
	maxBannerLines = 1000
	maxBannerBytes = 1 << 20
)

// errExcused stands for a record that has no time and needs no message. Making
// one would be slow, as every line of a stack trace is such a record.
var errExcused = errors.New("the record has no time")

// A tally counts the records without a time by what became of them.
type tally struct {
	leading, inherited, skipped int64
	firstSkipped                int64 // It is a line's number.
}

// excused reports whether --on-bad-time can deal at once with a record that has no time.
func (r *Reader) excused() bool {
	return r.opts.onBadTime == skipBadTime || r.opts.onBadTime == takePrevious && !r.times.last.IsZero()
}

// untimed is the error for a record that has no time and is not excused.
func (r *Reader) untimed(rec Record, cause, next string) *Error {
	if r.opts.onBadTime != takePrevious {
		next += "; --on-bad-time previous gives such lines their neighbour's time, and skip leaves them out"
	}
	return &Error{Line: rec.Line, Cause: cause, Next: next, timeless: true}
}

// nextInFile returns the next record of the file, and applies --on-bad-time.
func (r *Reader) nextInFile() (Record, error) {
	for len(r.ahead) == 0 {
		if !r.joiner.holdsLongLine() {
			r.release()
		}
		rec, err := r.read()
		switch {
		case err == nil:
			return rec, nil
		case err == errExcused && r.opts.onBadTime == skipBadTime:
			r.timeless.skipped++
			r.timeless.firstSkipped = cmp.Or(r.timeless.firstSkipped, rec.Line)
		case err == errExcused:
			r.timeless.inherited++
			rec.Time = r.times.last
			return rec, nil
		case r.opts.onBadTime == takePrevious && isTimeless(err):
			r.ahead = r.readBanner(result{rec, err})
		default:
			return rec, err
		}
	}
	due := r.ahead[0]
	r.ahead[0], r.ahead = result{}, r.ahead[1:]
	return due.rec, due.err
}

func isTimeless(err error) bool {
	e, ok := err.(*Error)
	return ok && e.timeless
}

// readBanner reads on from a record that has neither a time nor an earlier one to take. It
// returns the records up to the first with a time, all with that time, or else their errors.
func (r *Reader) readBanner(next result) (banner []result) {
	for size := len(next.rec.Data); isTimeless(next.err) && len(banner) < maxBannerLines && size <= maxBannerBytes; size += len(next.rec.Data) {
		if err := r.memory.grow(size); err != nil {
			return []result{{err: r.src.failure(next.rec.Line, err)}}
		}
		next.rec.Data = bytes.Clone(next.rec.Data)
		banner = append(banner, next)
		next.rec, next.err = r.read()
	}
	obstacle, _ := next.err.(*Error)
	for i := range banner {
		switch e := banner[i].err.(*Error); {
		case next.err == nil && !next.rec.Time.IsZero():
			banner[i].rec.Time, banner[i].err = next.rec.Time, nil
			r.timeless.leading++
		case obstacle != nil && !obstacle.timeless:
			e.Cause = fmt.Sprintf("the line waits for the time of line %d, where %s", obstacle.Line, obstacle.Cause)
			e.Next, e.Err = obstacle.Next, obstacle.Err
		default:
			e.Cause += ", and no line near it has a time to give it"
		}
	}
	return append(banner, next) // Its Data lasts, since nothing is read until it has been returned.
}

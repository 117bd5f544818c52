package lines

import "fmt"

// Error is a fault in a Reader's input.
type Error struct {
	Name  string // It is the name that NewReader was given.
	Line  int64  // It counts from 1, and is the first line of the record.
	Cause string
	Next  string // It says what the user can do.
	// Fatal means that the rest of the input cannot be read. Otherwise only
	// this record is bad, and the Reader can go on.
	Fatal bool
	// Err is the failure of the underlying reader, if that was the cause.
	Err error

	timeless bool // The record is sound but has no time, so --on-bad-time applies.
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d: %s; %s", e.Name, e.Line, e.Cause, e.Next)
}

func (e *Error) Unwrap() error { return e.Err }

// A problem is why a time could not be read. Its cause continues a sentence
// that starts with the time. The common problems are made once, as every line of a
// stack trace has a problem.
type problem struct {
	cause, next string
	// curable means that the line has a time and another flag would read it,
	// so that giving it its neighbour's would misdate it.
	curable bool
}

var (
	notATime = &problem{cause: "is not a time in a known form",
		next: "check where the time is, or give its --time-format"}
	noSuchDate = &problem{cause: "is not on the calendar or the clock",
		next: "correct it, or check the order of its parts against --time-format"}
	outOfRange = &problem{cause: "is outside the years 1970 to 2262",
		next: "correct it, or check --time-format"}
	notUnix = &problem{cause: "is not a Unix time from 1990 on",
		next: "check where the time is, or give --time-format unix, unixms, unixns or a pattern such as '%y%m%d %H%M%S'"}
	serialDate = &problem{cause: "is not a Unix time from 1990 on, and may be a spreadsheet's count of days",
		next: "format the column as yyyy-mm-dd hh:mm:ss and save it again, or check where the time is"}
	roundedUnix = &problem{cause: "is a Unix time that has been rounded, and no longer shows the second",
		next: "format the column as a whole number and save it again", curable: true}
	noYear = &problem{cause: "has no year",
		next: "use --time-format syslog, and --year if the log is over a year old", curable: true}
	shortYear = &problem{cause: "has no four-digit year to show the order of its parts",
		next: "give it with --time-format, such as '%y-%m-%d %H:%M:%S' or '%d/%m/%y %H:%M'"}
	skippedHour = &problem{cause: "does not exist in the time zone, whose clocks went forward then",
		next: "check --tz", curable: true}
	unknownZone = &problem{cause: "ends in a word that is not UTC or the abbreviation of --tz on that date",
		next: "if it is a zone, name it in full, as in --tz America/Chicago", curable: true}
)

// quote makes input safe and short enough for a message.
func quote(text []byte) string {
	const limit = 60
	if len(text) > limit {
		return fmt.Sprintf("%q…", text[:limit])
	}
	return fmt.Sprintf("%q", text)
}

package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/env"
)

// sectionBytes is how much of a log is read at a time.
const sectionBytes = 4 << 20

// Cursor is how far a log has been read without a gap.
type Cursor struct {
	Records uint64
	Bytes   int64
}

// News is what one reading of a log found.
type News struct {
	Log    string
	Cursor Cursor
	// Records includes those beyond a damaged line. The cursor stays before
	// that line, so the next reading tries it, and finds them, again.
	Records []Record
	// Err says why the cursor is short of the end. A torn last line is no error.
	Err error
	// More says that the reading has stopped short, to bound its memory.
	More bool
}

// SectionRecords is where a reading stops short, unless it has met damage.
const SectionRecords = 1 << 14

// Read reads a log of the given cluster from the cursor on.
func Read(disk env.FS, cluster uint64, log string, from Cursor) News {
	return ReadSection(disk, cluster, log, from, SectionRecords)
}

// ReadSection is Read, and stops short after the given number of records.
func ReadSection(disk env.FS, cluster uint64, log string, from Cursor, records int) News {
	return read(disk, cluster, log, from, -1, records)
}

// ReadLines is Read for lines that have been fetched from the cursor on.
func ReadLines(cluster uint64, log string, from Cursor, lines []byte) News {
	news := News{Log: log, Cursor: from}
	if len(lines) > 0 {
		_ = news.scan(bufio.NewReaderSize(bytes.NewReader(lines), len(lines)+1), cluster, SectionRecords) // memory does not fail to be read
	}
	return news
}

// ErrTrimmed says that a log no longer has the records after the cursor. A checkpoint has what they did.
var ErrTrimmed = errors.New("its older records are in checkpoints alone")

// Owner returns the cluster that a log's first line names.
func Owner(disk env.FS, log string) (uint64, error) {
	news := readStart(disk, anyCluster, log)
	if news.Cursor.Records == 0 {
		return 0, cmp.Or(news.Err, fmt.Errorf("%s: %w: it has no first line", Path(log), ErrDamaged))
	}
	return news.Records[0].Cluster, nil
}

// anyCluster is no cluster's id.
const anyCluster = 0

// CheckOwner returns an error if the manifest has a log that is not this
// cluster's, whose incarnations would mean other stories, unless that is of an
// earlier epoch. A log that cannot be read counts against the archive unless
// another shows whose it is.
func CheckOwner(disk env.FS, cluster, epoch uint64) error {
	contents, err := List(disk)
	if err != nil {
		return err
	}
	var ours bool
	var unread error
	for _, log := range contents.Logs {
		if EpochOf(log) < epoch {
			continue
		}
		switch news := readStart(disk, cluster, log); {
		case errors.Is(news.Err, ErrForeign):
			return news.Err
		case EpochOf(log) > epoch:
			return fmt.Errorf("%s: %w", Path(log), ErrOtherCatalog)
		case news.Cursor.Records > 0:
			ours = true
		case errors.Is(news.Err, ErrDamaged), errors.Is(news.Err, fs.ErrNotExist):
			// The one says nothing of its owner, and the other is too new for NFS to show.
		default:
			unread = cmp.Or(unread, news.Err)
		}
	}
	if ours {
		return nil
	}
	return unread
}

// readStart reads a log's first line, and does not take one bad read for an answer.
func readStart(disk env.FS, cluster uint64, log string) (news News) {
	const firstLineBytes, tries = 1 << 10, 3
	for range tries {
		news = read(disk, cluster, log, Cursor{}, firstLineBytes, SectionRecords)
		if news.Err == nil || errors.Is(news.Err, ErrForeign) {
			break
		}
	}
	return news
}

func read(disk env.FS, cluster uint64, log string, from Cursor, limit int64, records int) News {
	news := News{Log: log, Cursor: from}
	f, err := disk.Open(Path(log))
	if err != nil {
		news.Err = err
		return news
	}
	size, err := f.Size()
	if limit >= 0 {
		size = min(size, limit)
	}
	if unread := size - from.Bytes; err == nil && unread > 0 {
		err = news.scan(bufio.NewReaderSize(io.NewSectionReader(f, from.Bytes, unread), int(min(unread+1, sectionBytes))), cluster, records)
	}
	news.Err = errors.Join(news.Err, err)
	_ = f.Close() // nothing was written
	return news
}

func (n *News) scan(lines *bufio.Reader, cluster uint64, records int) error {
	for {
		n.More = len(n.Records) >= records && n.Err == nil
		if n.More {
			return nil
		}
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		r, err := Parse(line)
		if err != nil && tornEnd(line, lines) {
			return nil
		}
		if err == nil && r.Op == OpOpen && r.Cluster != cluster && cluster != anyCluster {
			err = ErrOtherCatalog
		}
		if err == nil {
			n.Records = append(n.Records, r)
		}
		switch {
		case n.Err != nil:
		case err != nil:
			n.Err = fmt.Errorf("%s, line %d: %w", Path(n.Log), n.Cursor.Records+1, err)
		case r.Seq != n.Cursor.Records+1:
			n.Err = fmt.Errorf("%s: %w: record %d is missing", Path(n.Log), ErrDamaged, n.Cursor.Records+1)
		default:
			n.Cursor = Cursor{r.Seq, n.Cursor.Bytes + int64(len(line))}
		}
		if errors.Is(err, ErrForeign) && n.Cursor.Records == 0 {
			return nil
		}
	}
}

// tornEnd reports whether the line is the last and has a hole in it, which is
// what a power cut leaves if it keeps a later sector alone. Looking ahead may
// overwrite the line's bytes.
func tornEnd(line []byte, rest *bufio.Reader) bool {
	if bytes.IndexByte(line, 0) < 0 {
		return false
	}
	_, err := rest.Peek(1)
	return errors.Is(err, io.EOF)
}

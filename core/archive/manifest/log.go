package manifest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// Log is the end of a log, as its one writer knows it.
type Log struct {
	Name    string
	Cluster uint64
	Records uint64 // 0 until the file is made
	Bytes   int64
}

// ErrNotWritten is wrapped by an error of Append that came before any write.
var ErrNotWritten = errors.New("nothing was written")

// ErrEnded is a kind of ErrNotWritten, for the file of a story that has been destroyed.
var ErrEnded = fmt.Errorf("the story has been destroyed; %w", ErrNotWritten)

// Append adds a record and syncs it, and returns the log's new end. The file is
// opened and closed each time, which is what shows it to other NFS clients.
// After an error the log must not be appended to again, and the Log returned refuses.
func (l Log) Append(disk env.FS, r Record, now int64) (Log, error) {
	lines, next, err := l.Next(r, now)
	if err != nil {
		return Log{}, err
	}
	first := l.Records == 0
	f, err := l.open(disk, first)
	if err != nil {
		return Log{}, fmt.Errorf("%w; %w", err, ErrNotWritten)
	}
	_, err = f.WriteAt(slices.Concat(lines...), l.Bytes)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil && first {
		err = errors.Join(disk.SyncDir(Dir), disk.SyncDir("."))
	}
	if err != nil {
		return Log{}, err
	}
	return next, nil
}

// Next returns the lines that add a record to the log, and its end after them.
func (l Log) Next(r Record, now int64) (lines [][]byte, _ Log, _ error) {
	if l.Name == "" {
		return nil, Log{}, fmt.Errorf("the log has been given up; %w", ErrNotWritten)
	}
	records := []Record{r}
	if l.Records == 0 {
		records = []Record{l.Opening(now), r}
	}
	for _, r := range records {
		r.Seq = l.Records + 1
		line := r.Line()
		lines, l.Records, l.Bytes = append(lines, line), r.Seq, l.Bytes+int64(len(line))
	}
	return lines, l, nil
}

// Opening returns the log's first record.
func (l Log) Opening(now int64) Record {
	return Record{Op: OpOpen, Writer: l.Name, Time: now, Version: version, Cluster: l.Cluster, Seq: 1}
}

// WriteBase writes the whole of an epoch's base log, and returns how many records it has.
func WriteBase(w io.Writer, cluster, epoch uint64, now int64, records iter.Seq[Record]) (count uint64, err error) {
	out := bufio.NewWriter(w)
	_, _ = out.Write(Log{Name: BaseLog(epoch), Cluster: cluster}.Opening(now).Line()) // Flush reports a failure
	count = 1
	for r := range records {
		count++
		r.Seq = count
		_, _ = out.Write(r.Line())
	}
	return count, out.Flush()
}

func (l Log) open(disk env.FS, create bool) (env.File, error) {
	if create {
		if err := disk.Mkdir(Dir); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		return disk.Create(Path(l.Name))
	}
	f, err := disk.Edit(Path(l.Name))
	if err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err == nil && size != l.Bytes {
		err = fmt.Errorf("%s has %d bytes, and was left with %d", Path(l.Name), size, l.Bytes)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

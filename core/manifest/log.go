package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/tidemark-log/tidemark/core/env"
)

const logSuffix = ".log"

// LogName returns the name of a group's n-th log, counting from 0.
func LogName(group uint32, n uint64) string {
	if n == 0 {
		return strconv.FormatUint(uint64(group), 10)
	}
	return fmt.Sprintf("%d-%d", group, n)
}

// Path returns where a log lies in the archive.
func Path(log string) string { return Dir + "/" + log + logSuffix }

// Log is the end of a log, as its one writer knows it.
type Log struct {
	Name    string
	Cluster uint64
	Records uint64 // 0 until the file is made
	Bytes   int64
}

// ErrNotWritten is wrapped by an error of Append that came before any write.
var ErrNotWritten = errors.New("nothing was written")

// Append adds a record and syncs it, and returns the log's new end. The file is
// opened and closed each time, which is what shows it to other NFS clients.
// After an error the log must not be appended to again, and the Log returned refuses.
func (l Log) Append(disk env.FS, r Record, now int64) (Log, error) {
	if l.Name == "" {
		return Log{}, fmt.Errorf("the log has been given up; %w", ErrNotWritten)
	}
	var lines []byte
	first := l.Records == 0
	if first {
		l.Records++
		lines = Record{Op: OpOpen, Writer: l.Name, Time: now, Version: version, Cluster: l.Cluster, Seq: 1}.Line()
	}
	l.Records++
	r.Seq = l.Records
	lines = append(lines, r.Line()...)

	f, err := l.open(disk, first)
	if err != nil {
		return Log{}, fmt.Errorf("%w; %w", err, ErrNotWritten)
	}
	if _, err = f.WriteAt(lines, l.Bytes); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil && first {
		err = errors.Join(disk.SyncDir(Dir), disk.SyncDir("."))
	}
	if err != nil {
		return Log{}, err
	}
	l.Bytes += int64(len(lines))
	return l, nil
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

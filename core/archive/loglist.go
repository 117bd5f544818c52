package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// LogListDir lists the manifest's logs, so that a reader who has no keeper to ask still
// notices one that is lost or cut short. It lies apart from them, and has an empty file
// named <log>.<records> for each. Every writer changes only the names of its own logs,
// which is safe on NFS, and only after the records are durable, so no crash leaves the
// list ahead of a log.
const LogListDir = InventoryDir + "/logs-v1"

func entryPath(log string, records uint64) string {
	return LogListDir + "/" + log + "." + strconv.FormatUint(records, 10)
}

func parseEntry(name string) (log string, records uint64, ok bool) {
	suffix := path.Ext(name)
	log = strings.TrimSuffix(name, suffix)
	records, err := strconv.ParseUint(strings.TrimPrefix(suffix, "."), 10, 64)
	return log, records, err == nil && log != ""
}

// LogList is how many records each log is known to have had. A log with 0 is only known to exist.
type LogList manifest.Positions

// Of leaves out the logs of other epochs.
func (l LogList) Of(epoch uint64) manifest.Positions {
	positions := manifest.Positions{}
	for log, records := range l {
		if manifest.EpochOf(log) == epoch {
			positions[log] = records
		}
	}
	return positions
}

// Epoch returns the newest epoch that has had a log.
func (l LogList) Epoch() uint64 { return manifest.Contents{Logs: ordered.Keys(l)}.Epoch() }

// ReadLogList returns how far the logs are known to have reached. Call it before
// reading them: a log that then falls short has lost records.
func (d Directory) ReadLogList() (LogList, error) {
	names, err := d.List(LogListDir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of the manifest's logs: %w", err)
	}
	list := LogList{}
	for _, name := range names {
		if log, records, ok := parseEntry(name); ok {
			list[log] = max(list[log], records)
		}
	}
	return list, nil
}

// CompleteLogList lists the logs that Append has not: base logs, and those of the release
// that had no list. It is given how far each has been read.
func (d Directory) CompleteLogList(read manifest.Positions) error {
	list, err := d.ReadLogList()
	if err != nil {
		return err
	}
	for _, log := range ordered.Keys(read) {
		records, listed := list[log]
		if read[log] == 0 || listed && (records > 0 || provenRecords(read[log]) == 0) {
			continue
		}
		if err := d.listOthersLog(log, provenRecords(read[log])); err != nil {
			return err
		}
	}
	return nil
}

// listOthersLog lists a log whose writer may have died before it could make the name durable.
func (d Directory) listOthersLog(log string, records uint64) error {
	if err := errors.Join(d.FS.SyncDir(manifest.Dir), d.FS.SyncDir(".")); err != nil {
		return err
	}
	size, err := SizeOf(d, manifest.Path(log))
	if errors.Is(err, fs.ErrNotExist) || err == nil && size == 0 {
		return nil // a power cut has taken it since it was seen, or it was never used
	}
	if err != nil {
		return err
	}
	return d.addEntry(log, records)
}

// beginList lists the logs that are there before an epoch's first entry is made. A reader takes
// any entry to mean that all the logs are listed.
func (d Directory) beginList(own string) error {
	epoch := manifest.EpochOf(own)
	list, err := d.ReadLogList()
	if err != nil || len(list.Of(epoch)) > 0 {
		return err
	}
	contents, err := d.Contents()
	for _, log := range contents.Of(epoch).Logs {
		if err == nil && log != own {
			err = d.listOthersLog(log, 0)
		}
	}
	return err
}

// provenRecords returns how many of the records that a reader has seen are surely durable.
// The last write may have failed, and a log's first write has two records.
func provenRecords(read uint64) uint64 {
	const firstWrite = 2
	if read <= firstWrite {
		return 0
	}
	return read - 1
}

// noteEnd brings a log's entry up to date after an append. It does not sync a rename,
// since a power cut can only take that back to an end which was true.
func (d Directory) noteEnd(before, after manifest.Log) error {
	if before.Records > 0 {
		err := d.FS.Rename(entryPath(before.Name, before.Records), entryPath(after.Name, after.Records))
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := d.beginList(after.Name); err != nil {
		return err
	}
	return d.addEntry(after.Name, after.Records)
}

func (d Directory) addEntry(log string, records uint64) error {
	if err := d.MakeDirs(LogListDir); err != nil {
		return err
	}
	entry, err := d.FS.Create(entryPath(log, records))
	if err == nil {
		err = entry.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.FS.SyncDir(LogListDir)
}

package archive

import (
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
)

// MakeDirs makes the directories that a story's files need, durably. It syncs
// those that exist too: whoever made them may have died before it could.
func MakeDirs(disk env.FS, chronicle, story string) error {
	dir := StoryDir(chronicle, story)
	for _, each := range []string{tempDir, path.Dir(dir), dir} {
		if err := disk.Mkdir(each); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return errors.Join(disk.SyncDir("."), disk.SyncDir(path.Dir(dir)))
}

// Write stores sorted events as a new file of the story, and returns its path
// and size once it is durable under that name. A reader never meets half of it.
func Write(disk env.FS, chronicle, story string, n FileName, events []event.Record) (string, int64, error) {
	temp, final := tempDir+"/"+n.String()+".tmp", StoryDir(chronicle, story)+"/"+n.String()
	size, err := writeRows(disk, temp, hdf5.StoryID(chronicle, story), events)
	if err == nil {
		err = disk.Rename(temp, final)
	}
	if err == nil {
		err = disk.SyncDir(path.Dir(final))
	}
	if err != nil {
		// No record names the file, so one that stays only wastes space until it is cleared away.
		_, _ = disk.Remove(temp), disk.Remove(final)
		return "", 0, err
	}
	return final, size, nil
}

func writeRows(disk env.FS, name string, storyID uint64, events []event.Record) (int64, error) {
	f, err := disk.Create(name)
	if err != nil {
		return 0, err
	}
	size, err := hdf5.Write(io.NewOffsetWriter(f, 0), func(yield func(hdf5.Row) bool) {
		for _, r := range events {
			key := r.Key()
			if !yield(hdf5.Row{StoryID: storyID, Time: key.Time, Client: key.Client, Index: key.Index, Payload: r.Payload()}) {
				return
			}
		}
	})
	if err == nil {
		err = f.Sync()
	}
	return size, errors.Join(err, f.Close()) // NFS reports a failed write as late as the close
}

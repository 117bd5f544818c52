package ship

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
)

const (
	stateName    = "files"
	stateVersion = 1
	// The state is written afresh when its additions exceed this and its first entry.
	leastAdditionBytes = 1 << 20
)

var errDamagedState = errors.New("the state is damaged")

// An entry is a line of the state's file, after its checksum. The first has everything,
// and each later one has the positions that changed. So a save costs one sync, however many logs there are.
type entry struct {
	Version   int    `json:",omitempty"`
	Chronicle string `json:",omitempty"`
	horizon
	Positions []position
}

// A horizon stands for the logs that the state has lost or forgotten.
type horizon struct {
	// Since is the time from which the state has known every log. An older file may have been sent before.
	Since int64 `json:",omitempty"`
	// Next is the first generation of a new log. A log that is forgotten and comes again so goes on upwards.
	Next uint32 `json:",omitempty"`
}

// A stateFile keeps entries. Its methods belong inside Offload.
type stateFile struct {
	dir env.FS
	// file is nil if the next entry must begin a new file.
	file        env.File
	first, size int64
}

// load returns the entries as one, in which a later position replaces an earlier one of the same path.
func (s *stateFile) load() (all entry, _ error) {
	text, err := ReadFile(s.dir, stateName)
	if err != nil {
		return all, err
	}
	torn := false
	for line := range bytes.Lines(text) {
		var e entry
		sum, body, _ := bytes.Cut(line, []byte(" "))
		switch sound := string(sum) == checksum(body); {
		case !sound:
			torn = true // A crash can tear only the last entry, on which nothing was done.
		case torn, json.Unmarshal(body, &e) != nil:
			return entry{}, errDamagedState
		case all.Version == 0:
			all = e
		default:
			all.Positions = append(all.Positions, e.Positions...)
		}
	}
	switch all.Version {
	case 0:
		return entry{}, errDamagedState
	case stateVersion:
		return all, nil
	}
	return entry{}, fmt.Errorf("the state has version %d, and this release knows only %d; use a later release", all.Version, stateVersion)
}

func checksum(body []byte) string { return fmt.Sprintf("%08x", event.Checksum(body)) }

func (e entry) line() []byte {
	body, err := json.Marshal(e)
	if err != nil {
		panic(err)
	}
	body = append(body, '\n')
	return append([]byte(checksum(body)+" "), body...)
}

// takesAdditions reports whether the next save may be an add.
func (s *stateFile) takesAdditions() bool {
	return s.file != nil && s.size-s.first < max(s.first, leastAdditionBytes)
}

func (s *stateFile) add(e entry) error {
	line := e.line()
	_, err := s.file.WriteAt(line, s.size)
	if err == nil {
		err = s.file.Sync()
	}
	s.size += int64(len(line))
	if err != nil {
		s.close() // Nothing may follow an entry that may be torn.
	}
	return err
}

func (s *stateFile) replace(e entry) (err error) {
	s.close()
	e.Version = stateVersion
	line := e.line()
	if err := WriteFile(s.dir, stateName, line); err != nil {
		return err
	}
	s.first, s.size = int64(len(line)), int64(len(line))
	s.file, err = s.dir.Edit(stateName)
	return err
}

func (s *stateFile) close() {
	if s.file != nil {
		_ = s.file.Close() // All that counts has been synced.
		s.file = nil
	}
}

// ReadFile returns a file of a state directory. It belongs inside Offload.
func ReadFile(dir env.FS, name string) ([]byte, error) {
	f, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f, 0, size))
}

// WriteFile replaces a file of a state directory, durably and all at once. It belongs inside Offload.
func WriteFile(dir env.FS, name string, content []byte) error {
	draft := name + ".new"
	if err := dir.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := dir.Create(draft)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(content, 0)
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := dir.Rename(draft, name); err != nil {
		return err
	}
	return dir.SyncDir(".")
}

package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/env"
)

// pulseName is a file with a number that is random at each mount, and rises with each probe.
// Only the running store knows it, so a disk that has been emptied, swapped or put back to a
// snapshot under the store has another. Writing it also finds a disk that only reads answer.
const pulseName = "%pulse"

// maxPulseLead is how far probes may have moved the pulse on while a call was waiting for the disk.
const maxPulseLead = 1 << 10

var errChanged = errors.New("the directory has changed under the store")

// mounted is a disk as the store last saw it. Offloaded work gets a copy.
type mounted struct {
	Disk
	files env.FS
	id    uint64 // while it is out of use, that of the disk which belongs at the path; 0 for any
	pulse uint64 // 0 until one could be written
}

// confirm returns errChanged, wrapped, unless the path still leads to the disk as it was left.
func (m mounted) confirm() error {
	files, err := m.Open()
	if err == nil && files != m.files {
		return errChanged
	}
	if err == nil {
		err = m.confirmContents()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errShort) {
		return fmt.Errorf("%w: %v", errChanged, err)
	}
	return err
}

func (m mounted) confirmContents() error {
	if m.pulse == 0 {
		found, err := readIdentity(m.files)
		if err == nil && found.ID != m.id {
			return errChanged
		}
		return err
	}
	first, err := readPulse(m.files)
	if err != nil || first-m.pulse <= maxPulseLead {
		return err
	}
	second, err := readPulse(m.files) // a read can go wrong by itself
	switch {
	case err != nil || second-m.pulse <= maxPulseLead:
		return err
	case second != first:
		return fmt.Errorf("two readings of %s differ", pulseName)
	default:
		return errChanged
	}
}

func readPulse(disk env.FS) (uint64, error) {
	f, err := disk.Open(pulseName)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var text [8]byte
	err = readFull(f, text[:], 0)
	return binary.LittleEndian.Uint64(text[:]), err
}

func writePulse(disk env.FS, pulse uint64) error {
	f, err := disk.Edit(pulseName)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = disk.Create(pulseName)
	}
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(binary.LittleEndian.AppendUint64(nil, pulse), 0); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// beat moves a disk's pulse on. A disk that is full or read-only cannot, and is still worth reading.
func (s *Store) beat(d *disk) {
	files, next := d.files, d.pulse+1
	if d.pulse == 0 {
		next = s.env.Random()>>1 | 1
	}
	if s.alter(d, func() error { return writePulse(files, next) }) == nil {
		d.pulse = next
	}
}

// alter is onDisk for work that writes. That is done only to the disk that the store takes it for.
func (s *Store) alter(d *disk, work func() error) error {
	known := d.mounted
	err := s.onDisk(d, func() error {
		if err := known.confirm(); err != nil {
			return err
		}
		return work()
	})
	if errors.Is(err, errChanged) && d.works() {
		s.env.Probe("store finds that a disk has changed under it")
		s.unmount(d, err)
	}
	return err
}

package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// pulseName is a file with a number that is random at each mount, and rises with each probe.
// Only the running store knows it, so a disk that has been emptied, swapped or put back to a
// snapshot under the store has another. Writing it also finds a disk that only reads answer.
const pulseName = "%pulse"

// maxPulseLead is how far a disk's pulse may be ahead: by beats since a call was begun, and by
// beats that seemed to fail.
const maxPulseLead = 1 << 32

var errChanged = errors.New("the directory has changed under the store")

// mounted is a disk as the store last saw it. Offloaded work gets a copy.
type mounted struct {
	Disk
	files env.FS
	id    uint64 // while it is out of use, that of the disk which belongs at the path; 0 for any
	pulse uint64 // the last that is known to be written; 0 if none could be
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
	f, err := m.files.Open(pulseName)
	if err != nil {
		return err
	}
	defer f.Close()
	return checkPulse(f, m.pulse)
}

func checkPulse(f env.File, least uint64) error {
	var readings [2][8]byte // a read can go wrong by itself
	for i := range readings {
		if err := readFull(f, readings[i][:], 0); err != nil || binary.LittleEndian.Uint64(readings[i][:])-least <= maxPulseLead {
			return err
		}
	}
	if readings[0] != readings[1] {
		return fmt.Errorf("two readings of %s differ", pulseName)
	}
	return errChanged
}

// writePulse checks the one before, unless that is 0, or it could hide a change that has only just been made.
func writePulse(disk env.FS, before, pulse uint64) error {
	f, err := disk.Edit(pulseName)
	if errors.Is(err, fs.ErrNotExist) && before == 0 {
		f, err = disk.Create(pulseName)
	}
	if err != nil {
		return err
	}
	if before != 0 {
		err = checkPulse(f, before)
	}
	if err == nil {
		_, err = f.WriteAt(binary.LittleEndian.AppendUint64(nil, pulse), 0)
	}
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// maxFresh bounds the changes that are kept in mind for a disk whose pulse cannot be written.
const maxFresh = 4096

// beat moves a disk's pulse on. A disk that is full or read-only cannot, and is still worth reading.
//
// From then on any older snapshot shows in the pulse. One that has been put back already may
// have had the last beat's, and shows in the pieces that have come and gone since.
func (s *Store) beat(d *disk) {
	d.nextPulse++
	files, before, pulse, vouched := d.files, d.pulse, d.nextPulse, len(d.fresh)
	beaten := s.alter(d, func() error { return writePulse(files, before, pulse) }) == nil
	if beaten && before == 0 {
		s.unmount(d, fmt.Errorf("%w, or may have while it could not be written", errChanged))
	} else if beaten {
		d.pulse = pulse
	}
	for _, k := range slices.Clone(d.fresh) {
		beaten = s.confirmFresh(d, k) && beaten
	}
	if !beaten {
		vouched = max(len(d.fresh)-maxFresh, 0)
	}
	d.fresh = slices.Delete(d.fresh, 0, vouched)
}

// confirmFresh reports whether a piece is there, or is not, as the store believes.
func (s *Store) confirmFresh(d *disk, k Key) (confirmed bool) {
	s.exclusively(d, k, func() {
		files, believed := d.files, d.stateOf(k)
		if !d.works() || believed == invalid {
			confirmed = true
			return
		}
		err := s.onDisk(d, func() error { return measure(files, k) })
		gone := errors.Is(err, fs.ErrNotExist)
		switch {
		case errors.Is(err, errShort) && believed == valid:
			s.suspect(d, k)
		case err != nil && !gone:
		case gone != (believed == absent):
			s.unmount(d, errChanged)
		default:
			confirmed = true
		}
	})
	return confirmed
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

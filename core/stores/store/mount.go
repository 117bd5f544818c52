package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// contents is what a disk has as it is taken into use.
type contents struct {
	files     env.FS
	id, pulse uint64
	pieces    []Key
	condemned []Key // by an earlier verdict
	cutShort  []Key
	free      int64
}

// mount takes a disk into use, with all that is on it. The store goes by that listing alone,
// so a disk that has gone back to an earlier time counts for just what it has now.
func (s *Store) mount(d *disk) error {
	found, err := s.listOwnOrInherited(d)
	if err == nil && slices.ContainsFunc(s.disks, func(other *disk) bool { return other.works() && other.id == found.id }) {
		err = fmt.Errorf("it is another of the store's disks, or a copy of one; %w", errForeign)
	}
	if err != nil {
		d.fault = err
		return err
	}
	d.files, d.id, d.pulse = found.files, found.id, found.pulse
	d.objects, d.count, d.used, d.failingSince, d.fresh = map[string][]held{}, 0, 0, 0, nil
	d.litter = slices.DeleteFunc(d.litter, func(made *draft) bool { return made.disk != d.files && made.file == nil })
	for _, k := range found.pieces {
		d.set(k, valid)
	}
	for _, k := range found.cutShort {
		if !slices.Contains(found.condemned, k) {
			s.countDamage(d, k, errShort)
		}
	}
	for _, k := range slices.Concat(found.condemned, found.cutShort) {
		d.set(k, invalid)
		s.suspect(d, k)
	}
	d.free, d.fault = found.free, nil
	d.mounts++
	d.alarm.Broadcast()
	s.endSession()
	return nil
}

func (s *Store) list(d *disk, cluster uint64) (contents, error) {
	d.nextPulse = s.env.Random()>>1 | 1
	open, expected, fresh, pulse := d.Open, d.id, s.env.Random()>>1|1, d.nextPulse
	return askDisk(s, d, hangTime, func() (found contents, err error) {
		found.files, err = open()
		if err != nil {
			return found, err
		}
		files := s.stepping(d, found.files)
		found.id, err = identify(files, cluster, expected, fresh)
		if err != nil {
			return found, err
		}
		if writePulse(files, 0, pulse) == nil { // first, so that it vouches for the listing
			found.pulse = pulse
		}
		found.pieces, err = survey(files, ".")
		if err != nil {
			return found, err
		}
		found.condemned, err = readVerdicts(files, found.pieces)
		if err != nil {
			return found, err
		}
		found.cutShort = slices.DeleteFunc(newest(found.pieces), func(k Key) bool { return !errors.Is(measure(files, k), errShort) })
		found.free, err = files.Free()
		return found, err
	})
}

// unmount takes a disk out of use. The next session does not have its pieces.
func (s *Store) unmount(d *disk, why error) {
	d.fault = why
	if !d.works() {
		return
	}
	s.env.Probe("store gives up a disk")
	s.env.Log().Error("a disk is out of use, and is tried again now and then", "disk", d.Path, "cause", why)
	d.objects, d.count, d.used = nil, 0, 0
	s.endSession()
}

// remount tries a disk that is out of use.
func (s *Store) remount(d *disk) {
	// A delete that has hung since before could take a piece that has just been listed.
	if len(d.busy) > 0 || d.calls > 0 {
		return
	}
	if errors.Is(d.fault, errStranger) {
		if found, err := s.askCatalog(); err == nil { // an operator may have replaced the disk
			d.id = found.Store.DiskAt(wire.Text(d.Path)).GetId()
		}
	}
	if s.mount(d) == nil {
		s.env.Log().Info("a disk is in use again", "disk", d.Path)
	}
}

// problem names each disk that is out of use, with the cause and the next step.
func (s *Store) problem() string {
	var problems []string
	for _, d := range s.disks {
		if !d.works() {
			problems = append(problems, fmt.Sprintf("the disk %s is out of use: %v; %s", d.Path, d.fault, s.stepFor(d)))
		}
	}
	return wire.Text(strings.Join(problems, "; also, "))
}

func (s *Store) stepFor(d *disk) string {
	replace := fmt.Sprintf("'tidemark store replace %x %s'", s.id, d.Path)
	switch {
	case errors.Is(d.fault, errStranger):
		return "mount that disk there, or if it is gone for good run " + replace
	case errors.Is(d.fault, errChanged), errors.Is(d.fault, errUnlisted):
		return "wait while the store lists it"
	case errors.Is(d.fault, errForeign):
		return "mount the store's own disk there, or if that is lost empty the directory"
	case errors.Is(d.fault, errHung):
		return "see to the device or its mount, and the store uses it again as soon as it answers"
	default:
		return "see to the device or its mount, or put an empty disk there and run " + replace
	}
}

var errUnlisted = errors.New("the store is starting")

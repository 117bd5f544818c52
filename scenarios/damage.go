package scenarios

import (
	"bytes"
	"path"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/faults"
)

// Damage implements faults.Machine. Damage to as many copies as there are excuses
// a loss, but never a replay that hides it.
func (m *machine) Damage(kind faults.Kind, choice int64) {
	files := filesUnder(m.disk.FS(), ".")
	switch {
	case m.isStore():
		m.damageStore(kind, choice)
	case kind == faults.LoseDisk:
		m.noteDamage("")
		m.wipe()
	case m.host.Name() != filesHost:
		m.flipInWAL(files, choice)
	case len(files) > 0 && kind == faults.LoseFile:
		if file := files[choice%int64(len(files))]; m.disk.FS().Remove(file) == nil {
			m.noteDamage(file)
		}
	case len(files) > 0:
		file := files[choice%int64(len(files))]
		m.flip(file, 0, len(contentOf(m.disk.FS(), file)), choice/int64(len(files)))
	}
}

// damageStore takes a disk or a piece, or spoils as many pieces as the choice says: to any
// one object, that is the same.
func (m *machine) damageStore(kind faults.Kind, choice int64) {
	d, s := m.disks()[choice%int64(len(m.disks()))], m.cluster.shelves
	pieces := piecesOn(m, d)
	m.cluster.noteStoreDamage()
	if kind == faults.LoseDisk {
		s.noteLoss(pieces)
		m.PowerCut()
		d.Wipe()
		return
	}
	for i, p := range pieces {
		switch {
		case choice>>(1+i%32)&1 == 0:
		case kind == faults.LoseFile:
			s.noteLoss([]storedPiece{p})
			_ = d.FS().Remove(p.File())
		default:
			s.noteLoss([]storedPiece{p})
			m.cluster.world.Tracef("a bit flips in %s on %s", p.File(), m.host.Name())
			_ = d.FlipBit(p.File(), choice/2%(8*int64(len(contentOf(d.FS(), p.File())))))
		}
	}
}

// spared returns the stories that damage to a directory has left whole. It knows of none if more than files of events have suffered.
func (cl *cluster) spared() []StoryName {
	isRelapse := func(f faults.Fault) bool { return f.Kind.IsRelapse() }
	if len(cl.damagedFiles) == 0 || cl.keeperDamage+len(cl.forgotten) > 0 || slices.ContainsFunc(cl.Faults, isRelapse) ||
		slices.ContainsFunc(cl.damagedFiles, func(file string) bool { return path.Ext(file) != ".h5" }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(Stories), func(n StoryName) bool {
		return slices.ContainsFunc(cl.damagedFiles, func(file string) bool { return path.Dir(file) == name.Dir(n.Chronicle, n.Story) })
	})
}

func (m *machine) noteDamage(file string) {
	if m.host.Name() == filesHost {
		m.cluster.archiveDamaged, m.cluster.damagedFiles = true, append(m.cluster.damagedFiles, file)
	} else {
		m.noteWALLoss()
		m.damaged, m.cluster.keeperDamage = true, m.cluster.keeperDamage+1
	}
}

func (m *machine) wipe() {
	m.PowerCut()
	m.disk.Wipe()
	m.damaged = false
}

// tendDamagedKeepers most often restarts them, as their message says, and otherwise empties their directories.
func (cl *cluster) tendDamagedKeepers() {
	for _, m := range cl.machines {
		switch {
		case !m.damaged:
		case cl.world.Rand().IntN(4) == 0:
			m.wipe()
		case m.process != nil:
			m.damaged = false
			m.process.Crash()
		}
	}
}

// flipInWAL damages a batch that has a later group behind it, so that the keeper must notice
// even if nothing knows how far it had got.
func (m *machine) flipInWAL(files []string, choice int64) {
	batches := m.cluster.watcher.buried(m.host)
	if len(batches) == 0 {
		return
	}
	// The newer ones are the likelier to be still there.
	batch := batches[len(batches)-1-int(choice%int64(min(len(batches), 8)))]
	for _, file := range files {
		if at := bytes.Index(contentOf(m.disk.FS(), file), batch); at >= 0 {
			m.flip(file, at, len(batch), choice/8)
			return
		}
	}
}

// flip inverts a bit in a stretch of a file.
func (m *machine) flip(file string, offset, size int, choice int64) {
	if size > 0 && m.disk.FlipBit(file, 8*int64(offset)+choice%(8*int64(size))) == nil {
		m.cluster.world.Tracef("a bit flips in %s on %s", file, m.host.Name())
		m.noteDamage(file)
	}
}

func filesUnder(disk env.FS, dir string) (files []string) {
	names, _ := disk.List(dir)
	for _, name := range names {
		name = path.Join(dir, name)
		if _, err := disk.List(name); err == nil {
			files = append(files, filesUnder(disk, name)...)
		} else {
			files = append(files, name)
		}
	}
	return files
}

// contentOf returns as much of a file as can be read.
func contentOf(disk env.FS, name string) []byte {
	f, err := disk.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	size, _ := f.Size()
	content := make([]byte, size)
	n, _ := f.ReadAt(content, 0)
	return content[:n]
}

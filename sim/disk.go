package sim

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

const defaultCapacity = 64 << 30

// Disk is a file system and its page cache. Space is counted in the lengths of
// files, and a removed file holds its space until it is closed.
type Disk struct {
	world *World // nil if it stands alone
	name  string
	dice  dice

	root           *node
	changes        uint64 // to directories, ever
	boot           uint64 // rises when the page cache is lost, which voids open files
	used, capacity int64
	openFiles      int

	faults       DiskFaults
	failIf       func(op Op, name string) (err error, takeEffect bool)
	stalledUntil time.Duration
}

// NewDisk returns an empty disk of 64 GiB that belongs to no world. It is for
// unit tests, through FS and FaultyFS.
func NewDisk(seed uint64) *Disk {
	return &Disk{dice: newDice(seed), root: newDirectory(), capacity: defaultCapacity}
}

// NewDisk adds an empty disk of 64 GiB to the host.
func (h *Host) NewDisk() *Disk {
	d := NewDisk(h.world.seeds.Uint64())
	d.world, d.name = h.world, fmt.Sprintf("%s:disk%d", h.name, len(h.disks))
	h.disks = append(h.disks, d)
	return d
}

// FS returns the disk without faults, time or a scheduler. Reading through it
// leaves no mark on the history.
func (d *Disk) FS() env.FS { return &mount{disk: d} }

// FaultyFS is FS under FailIf and SetFaults, slowness aside.
func (d *Disk) FaultyFS() env.FS { return &mount{disk: d, faulty: true} }

// Durable returns a read-only view, always current, of what a power cut would
// leave if it kept nothing that it may lose.
func (d *Disk) Durable() env.FS { return &mount{disk: d, durable: true} }

// Mount returns the disk as a local file system of the process.
func (p *Process) Mount(d *Disk) env.FS { return p.mount(d) }

func (p *Process) mount(d *Disk) *mount {
	if d.world != p.world {
		panic("sim: the disk is not of this world")
	}
	return &mount{disk: d, process: p, faulty: true}
}

// SetCapacity sets the disk's size, which may be less than what is on it.
func (d *Disk) SetCapacity(bytes int64) { d.capacity = bytes }

// Used returns how many bytes the files take.
func (d *Disk) Used() int64 { return d.used }

// OpenFiles counts the files that are open, other than through FS and Durable.
func (d *Disk) OpenFiles() int { return d.openFiles }

func (d *Disk) free() int64 { return max(d.capacity-d.used, 0) }

// grow lengthens a file to at least size, or as far as there is space.
func (d *Disk) grow(n *node, size int64) error {
	wanted := max(size-n.size, 0)
	granted := min(wanted, d.free())
	n.size += granted
	if n.links > 0 || n.opens > 0 {
		d.used += granted
	}
	if granted < wanted {
		return env.ErrNoSpace
	}
	return nil
}

// write puts as much into the page cache as there is space for.
func (d *Disk) write(n *node, data []byte, offset int64) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if offset-n.size >= d.free() {
		return 0, env.ErrNoSpace
	}
	err := d.grow(n, offset+int64(len(data)))
	data = data[:min(int64(len(data)), n.size-offset)]
	n.unsynced = n.unsynced.with(data, offset)
	return len(data), err
}

// PowerCut loses the page cache. Each unsynced sector and directory entry is
// kept, lost or torn by chance, and files that were open fail from now on.
//
// A rename within a directory is atomic. One across directories may leave either
// name or both. It leaves neither only if the old directory alone was synced.
func (d *Disk) PowerCut() {
	d.count("disk.power-cut")
	d.boot, d.openFiles = d.boot+1, 0
	d.keepEntries()
	d.reload()
}

// Wipe replaces the disk with an empty one.
func (d *Disk) Wipe() {
	d.count("disk.wipe")
	d.boot, d.openFiles = d.boot+1, 0
	d.root, d.used = newDirectory(), 0
}

// FlipBit inverts a bit of a file, for good. Bit 0 is the lowest of the first byte.
func (d *Disk) FlipBit(name string, bit int64) error {
	n, err := (&mount{disk: d}).find(name, regular)
	if err == nil && (bit < 0 || bit/8 >= n.size) {
		err = fs.ErrInvalid
	}
	if err != nil {
		return &fs.PathError{Op: "flip a bit of", Path: name, Err: err}
	}
	d.count("disk.bit-flip")
	n.flip(bit)
	return nil
}

// Symlink durably puts a symbolic link at name, in place of whatever is there.
// As links are never followed, it needs no target.
func (d *Disk) Symlink(name string) error {
	e, err := (&mount{disk: d}).locate(name)
	if err != nil {
		return &fs.PathError{Op: "symlink", Path: name, Err: err}
	}
	d.apply(&change{dir: e.dir, new: e.name, node: &node{kind: symlink}}, nil)
	e.dir.syncEntries()
	return nil
}

func (d *Disk) now() time.Duration {
	if d.world == nil {
		return 0
	}
	return d.world.now
}

func (d *Disk) count(fault string) {
	if d.world != nil {
		d.world.fault(d.name, fault)
	}
}

package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

type nodeKind uint8

const (
	regular nodeKind = iota
	directory
	symlink
)

// node is an inode.
type node struct {
	kind nodeKind

	content          // of a regular file
	links, opens int // it takes up space while either is above zero

	entries, storedEntries table     // of a directory
	changes                []*change // from storedEntries to entries

	// For NFS: the change that last named the node, its time, and who last took a name away.
	namedIn   uint64
	namedAt   time.Duration
	unnamedBy *Host
}

func newDirectory() *node {
	return &node{kind: directory, entries: table{nodes: map[string]*node{}}, storedEntries: table{nodes: map[string]*node{}}}
}

// table is what a directory has.
type table struct {
	nodes  map[string]*node
	sorted []string // nil until it is asked for after a change
}

// names returns them in order, in a slice that is shared and never changes.
func (t *table) names() []string {
	if t.sorted == nil && len(t.nodes) > 0 {
		t.sorted = slices.Sorted(maps.Keys(t.nodes))
	}
	return t.sorted
}

// entry is a name in a directory, whether or not anything has it.
type entry struct {
	dir  *node
	name string
}

func (e entry) node() *node { return e.dir.entries.nodes[e.name] }

// change is one atomic step in a directory. It takes the name old away, gives
// the name new to a node, or both.
type change struct {
	number   uint64 // in the order of the whole disk
	dir      *node
	old, new string
	node     *node
	needs    *change // may reach the medium by chance only if that one has
	stored   bool
}

func (c *change) applyTo(t *table) {
	delete(t.nodes, c.old)
	if c.new != "" {
		t.nodes[c.new] = c.node
	}
	t.sorted = nil
}

func (c *change) store() {
	c.applyTo(&c.dir.storedEntries)
	c.stored, c.node = true, nil
}

// apply makes a change visible, and not yet durable.
func (d *Disk) apply(c *change, by *Host) *change {
	d.changes++
	c.number = d.changes
	if c.new != "" {
		c.node.links++
		c.node.namedIn, c.node.namedAt = c.number, d.now()
		if replaced := c.dir.entries.nodes[c.new]; replaced != nil { // the name itself has been there since then
			c.node.namedIn, c.node.namedAt = replaced.namedIn, replaced.namedAt
		}
	}
	for _, name := range [...]string{c.old, c.new} {
		if n := c.dir.entries.nodes[name]; n != nil {
			n.links--
			n.unnamedBy = by
			d.reclaim(n)
		}
	}
	c.applyTo(&c.dir.entries)
	c.dir.changes = append(c.dir.changes, c)
	return c
}

// move is one change within a directory and two across directories. Of those
// a power cut may keep the first alone, which leaves both names.
func (d *Disk) move(from, to entry, by *Host) {
	arrival := &change{dir: to.dir, new: to.name, node: from.node()}
	if from.dir == to.dir {
		arrival.old = from.name
		d.apply(arrival, by)
	} else {
		d.apply(&change{dir: from.dir, old: from.name, needs: d.apply(arrival, by)}, by)
	}
}

func (d *Disk) reclaim(n *node) {
	if n.links == 0 && n.opens == 0 {
		d.used -= n.size
	}
}

func (n *node) syncEntries() {
	for _, c := range n.changes {
		c.store()
	}
	n.changes = nil
}

// walk visits the tree from the root down, in the order of the names. It reads
// a directory after visiting it, and visits a node once for each of its names.
func (d *Disk) walk(visit func(*node)) {
	for queue := []*node{d.root}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		visit(n)
		for _, name := range n.entries.names() {
			queue = append(queue, n.entries.nodes[name])
		}
	}
}

// keepEntries decides which unsynced changes outlive a power cut. Once one is
// lost, so are the later ones to the same names: no file system would keep the
// reuse of a name and lose the rename that freed it.
func (d *Disk) keepEntries() {
	var changes []*change
	d.walk(func(n *node) { changes, n.changes = append(changes, n.changes...), nil })
	slices.SortFunc(changes, func(a, b *change) int { return cmp.Compare(a.number, b.number) })
	luck, lost := drawLuck(&d.dice), map[entry]bool{}
	for _, c := range changes {
		from, to := entry{c.dir, c.old}, entry{c.dir, c.new}
		if !lost[from] && !lost[to] && (c.needs == nil || c.needs.stored) && luck.keeps(&d.dice) {
			c.store()
		} else {
			lost[from], lost[to] = c.old != "", c.new != ""
		}
	}
}

// reload rebuilds what is visible from what is stored, as mounting does.
func (d *Disk) reload() {
	seen := map[*node]bool{}
	d.used = 0
	d.walk(func(n *node) {
		if !seen[n] {
			seen[n], n.links, n.opens = true, 0, 0
			n.entries = table{nodes: maps.Clone(n.storedEntries.nodes)}
			n.powerCut(&d.dice)
			d.used += n.size
		}
		n.links++
	})
}

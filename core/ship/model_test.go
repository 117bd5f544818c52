package ship

import (
	"cmp"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/sim"
)

// logDir is a model of a directory of logs. The simulator's disks have no times, inodes or truncation.
type logDir struct {
	world *sim.World
	nodes map[string]*node
	// tick is how coarse the files' times are.
	tick       time.Duration
	knowsBirth bool
}

type node struct {
	Stat
	// data is what a packed file decompresses to, and cutShort means that it is still being packed.
	data     []byte
	cutShort bool
	synced   int
}

func (d *logDir) now() int64 { return sim.Epoch + int64(d.world.Now().Truncate(d.tick)) }

// create takes the lowest free inode, as ext4 does.
func (d *logDir) create(name string) *node {
	n := &node{Stat: Stat{Inode: 1, Modified: d.now()}}
	for slices.ContainsFunc(slices.Collect(maps.Values(d.nodes)), func(o *node) bool { return o.Inode == n.Inode }) {
		n.Inode++
	}
	if d.knowsBirth {
		n.Born = d.now()
	}
	d.nodes[name] = n
	return n
}

func (d *logDir) set(n *node, data []byte) {
	n.data, n.Size, n.Modified, n.synced = data, int64(len(data)), d.now(), min(n.synced, len(data))
}

func (d *logDir) rename(from, to string) {
	if n := d.nodes[from]; n != nil {
		d.nodes[to] = n
		delete(d.nodes, from)
	}
}

// view is a logDir as one process's Files. Anything may happen between two of its calls.
type view struct {
	*logDir
	process *sim.Process
}

func (v view) pause() {
	const rarely = 200
	d := time.Duration(v.world.Rand().IntN(300)) * time.Microsecond
	if v.world.Rand().IntN(rarely) == 0 {
		d *= 1000
	}
	v.process.Resume(func() { v.process.Sleep(d) })
}

func (view) Dirs(pattern string) ([]string, error) { return []string{pattern}, nil }

func (v view) List(string) ([]string, error) {
	v.pause()
	return slices.Sorted(maps.Keys(v.nodes)), nil
}

func (v view) find(name string) (*node, error) {
	v.pause()
	if n := v.nodes[path.Base(name)]; n != nil {
		return n, nil
	}
	return &node{}, fs.ErrNotExist
}

func (v view) Stat(name string) (Stat, error) {
	n, err := v.find(name)
	return n.Stat, err
}

func (v view) Open(name string, _ bool) (Content, error) {
	n, err := v.find(name)
	if err != nil {
		return nil, err
	}
	return openNode{v, n}, nil
}

type openNode struct {
	view view
	*node
}

func (o openNode) ReadAt(buf []byte, offset int64) (int, error) {
	o.view.pause()
	switch n := copy(buf, o.data[min(offset, int64(len(o.data))):]); {
	case n == len(buf):
		return n, nil
	case o.cutShort:
		return n, ErrDamaged
	default:
		return n, io.EOF
	}
}

func (o openNode) Sync() error {
	o.synced = len(o.data)
	return nil
}

func (openNode) Close() error { return nil }

// story is a model of a story. Its values are when each event was first offered.
type story struct {
	world   *sim.World
	offered map[storedEvent]time.Duration
	stored  map[storedEvent]bool
	// downUntil ends an outage.
	downUntil time.Duration
}

type storedEvent struct {
	key  event.Key
	data string
}

func (s *story) replay() []storedEvent {
	return slices.SortedFunc(maps.Keys(s.stored), func(a, b storedEvent) int {
		return cmp.Or(cmp.Compare(a.key.Time, b.key.Time), cmp.Compare(a.key.Client, b.key.Client), cmp.Compare(a.key.Index, b.key.Index),
			cmp.Compare(a.data, b.data))
	})
}

// storyClient is a story as one process's Store.
type storyClient struct {
	*story
	process *sim.Process
}

// transit is the longest that a batch is on its way. It may arrive after its sender has died.
const transit = 10 * time.Millisecond

var errOutage = errs.New(errs.NoConnection, "the store is down")

func (c storyClient) Append(_ string, events []Event) (int, error) {
	dice, down := c.world.Rand(), c.world.Now() < c.downUntil
	var batch []storedEvent
	for _, e := range events {
		stored := storedEvent{e.Key, string(e.Data)}
		batch, c.offered[stored] = append(batch, stored), cmp.Or(c.offered[stored], c.world.Now())
		c.world.Tracef("offers %v %q", e.Key, e.Data)
	}
	if !down || dice.IntN(4) == 0 {
		c.world.After(time.Duration(dice.Int64N(int64(transit))), func() {
			for _, e := range batch {
				c.stored[e] = true
			}
		})
	}
	c.process.Sleep(transit)
	if down {
		return 0, errs.Doubt(errOutage)
	}
	return 0, nil
}

func (c storyClient) Newest(_ string, n int, visit func(Event)) error {
	c.process.Sleep(transit)
	if c.world.Now() < c.downUntil {
		return errOutage
	}
	all := c.replay()
	for _, e := range all[max(len(all)-n, 0):] {
		visit(Event{e.key, []byte(e.data)})
	}
	return nil
}

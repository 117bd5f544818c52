package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// NFSOptions describe an NFS mount and its server. The zero value is Linux on
// both sides, with NFSv3 and the default mount options.
type NFSOptions struct {
	// AcDirMax bounds how long a look-up or a listing is cached, and AcRegMax
	// the size of a file. Both are a minute by default.
	AcDirMax, AcRegMax time.Duration
	// LookupPositive is lookupcache=positive: failed look-ups are not cached.
	LookupPositive bool
	// ForeignLookup is the chance that another program on the host looked a
	// name up just before it appeared.
	ForeignLookup float64
	// IgnoreRevalidate is a server with which opening a directory clears
	// nothing. Revalidate is then of no use, and listings go stale.
	IgnoreRevalidate bool
	// V4 keeps a removed or replaced file while it is open. Instead of ErrStale
	// there is old content, also for a fresh Open by a name that is still cached.
	V4 bool
	// Stall is the chance that a call hangs for StallTime, by default 1 to 30 s.
	Stall     float64
	StallTime Range
}

var (
	nfsRoundTrip     = Range{100 * time.Microsecond, 500 * time.Microsecond}
	defaultStallTime = Range{time.Second, 30 * time.Second}
)

// MountNFS returns the disk as the process's host sees it over NFS. A host has
// one cache for each disk, which outlives processes, under its latest options.
func (p *Process) MountNFS(d *Disk, options NFSOptions) env.FS {
	m, h := p.mount(d), p.host
	if h.nfs[d] == nil {
		h.nfs[d] = &nfsCache{
			host: h, disk: d, dice: p.world.seeds.fork(), boot: d.boot,
			dirs: map[*node]*nfsDir{}, files: map[*node]*nfsFile{},
		}
	}
	m.nfs = h.nfs[d]
	m.nfs.options = options
	return m
}

// SetNFSOptions changes the options of the host's mount of the disk, if it has
// one. What is cached already stays for as long as it would have.
func (h *Host) SetNFSOptions(d *Disk, options NFSOptions) {
	if c := h.nfs[d]; c != nil {
		c.options = options
	}
}

// nfsCache is what one host believes about one disk.
type nfsCache struct {
	host    *Host
	disk    *Disk
	options NFSOptions
	dice    dice

	boot  uint64 // of the disk
	since uint64 // the disk's last change when the cache was last lost
	dirs  map[*node]*nfsDir
	files map[*node]*nfsFile
}

type nfsDir struct {
	lookups     map[string]nfsLookup
	since       uint64 // the disk's last change when lookups was last cleared
	listing     []string
	listedUntil time.Duration
}

type nfsLookup struct {
	node  *node // nil if it failed
	until time.Duration
}

// drop is a power cut, which takes the writes that were not yet sent with it.
func (c *nfsCache) drop() {
	for _, f := range c.files {
		f.unsent = nil
	}
	c.forget()
}

func (c *nfsCache) forget() {
	clear(c.dirs)
	clear(c.files)
	c.boot, c.since = c.disk.boot, c.disk.changes
}

// check forgets everything if the server has restarted, since the nodes that
// were cached may be no more.
func (c *nfsCache) check() {
	if c.boot != c.disk.boot {
		c.forget()
	}
}

func (c *nfsCache) dir(n *node) *nfsDir {
	c.check()
	d := c.dirs[n]
	if d == nil {
		d = &nfsDir{lookups: map[string]nfsLookup{}, since: c.since}
		c.dirs[n] = d
	}
	return d
}

// lifetime is how long something stays cached: what is left of a timeout that
// began at some earlier time.
func (c *nfsCache) lifetime(limit time.Duration) time.Duration {
	return c.dice.upTo(cmp.Or(limit, time.Minute))
}

func (c *nfsCache) count(fault string) { c.host.world.fault(c.host.name, fault) }

func (c *nfsCache) latency() time.Duration {
	span := c.dice.within(nfsRoundTrip)
	if c.dice.chance(c.options.Stall) {
		c.count("nfs.stall")
		span += c.dice.within(c.options.StallTime.or(defaultStallTime))
	}
	return span
}

func (c *nfsCache) lookup(e entry) *node {
	d, truth := c.dir(e.dir), e.node()
	l := d.lookups[e.name]
	if !c.holds(l) {
		l = c.ask(d, l.node, truth)
		d.lookups[e.name] = l
	}
	if l.node != truth {
		c.count("nfs.stale-lookup")
	}
	return l.node
}

func (c *nfsCache) holds(l nfsLookup) bool {
	switch {
	case l.until <= c.disk.now():
		return false
	case l.node == nil:
		return !c.options.LookupPositive
	default:
		// Opening a node that the server has let go of makes the client ask again.
		return l.node.links > 0 || c.options.V4 && l.node.opens > 0
	}
}

// ask gets the truth from the server, unless it turns out that another program
// missed the name first. That cannot be if the host has had the name before, or
// has cleared the directory since it appeared.
func (c *nfsCache) ask(d *nfsDir, before, truth *node) nfsLookup {
	lifetime := c.lifetime(c.options.AcDirMax)
	if before == nil && truth != nil && truth.namedIn > d.since && c.dice.chance(c.options.ForeignLookup) {
		if missed := (nfsLookup{until: truth.namedAt + lifetime}); c.holds(missed) {
			return missed
		}
	}
	return nfsLookup{truth, c.disk.now() + lifetime}
}

func (c *nfsCache) learn(e entry) {
	d := c.dir(e.dir)
	d.lookups[e.name] = nfsLookup{e.node(), c.disk.now() + c.lifetime(c.options.AcDirMax)}
	d.listedUntil = 0
}

func (c *nfsCache) openDir(n *node) {
	if d := c.dir(n); !c.options.IgnoreRevalidate {
		clear(d.lookups)
		d.since, d.listedUntil = c.disk.changes, 0
	}
}

func (c *nfsCache) list(n *node) []string {
	d, truth := c.dir(n), n.entries.names()
	if now := c.disk.now(); d.listedUntil <= now {
		d.listing, d.listedUntil = truth, now+c.lifetime(c.options.AcDirMax)
	} else if !slices.Equal(d.listing, truth) {
		c.count("nfs.stale-listing")
	}
	return d.listing
}

// gone reports whether the server has let go of an open file. A client that
// removes one itself only hides it under another name until it is closed.
func (c *nfsCache) gone(n *node) bool {
	if n.links > 0 || c.options.V4 || n.unnamedBy == c.host {
		return false
	}
	c.count("nfs.estale")
	return true
}

// nfsFile is what a host believes about a file, and what it has yet to send.
// Together they make close-to-open: Close sends the writes, and Open asks for the size.
type nfsFile struct {
	cache      *nfsCache
	node       *node
	knownSize  int64
	knownUntil time.Duration
	page       extent // what was read last, which is cached for as long as the size
	unsent     extents
	err        error // of sending writes, kept for a writer's next Sync or Close
}

func (c *nfsCache) openFile(n *node) *nfsFile {
	c.check()
	f := c.files[n]
	if f == nil {
		f = &nfsFile{cache: c, node: n}
		c.files[n] = f
	}
	f.refresh()
	return f
}

func (f *nfsFile) refresh() {
	c := f.cache
	f.knownSize, f.knownUntil = f.node.size, c.disk.now()+c.lifetime(c.options.AcRegMax)
	f.page.data = f.page.data[:0]
}

// trusted reports whether the host answers from its cache, and so would not learn that the file is gone.
func (f *nfsFile) trusted() bool { return f.cache.disk.now() < f.knownUntil }

// recall serves a read that the cached page covers, as far as the file is known to go.
func (f *nfsFile) recall(dst []byte, offset int64) (n int, ok bool) {
	if !f.trusted() || len(f.page.data) == 0 || len(f.unsent) > 0 || offset < f.page.offset || offset > f.page.end() ||
		int64(len(dst)) > f.page.end()-offset && f.page.end() < f.knownSize {
		return 0, false
	}
	return copy(dst, f.page.data[offset-f.page.offset:]), true
}

func (f *nfsFile) remember(read []byte, offset int64) {
	if len(read) > 0 {
		f.page.offset, f.page.data = offset, append(f.page.data[:0], read...)
	}
}

func (f *nfsFile) size() int64 {
	if f.knownUntil <= f.cache.disk.now() {
		f.refresh()
	} else if f.knownSize != f.node.size {
		f.cache.count("nfs.stale-size")
	}
	size := f.knownSize
	for _, e := range f.unsent {
		size = max(size, e.end())
	}
	return size
}

// write keeps the bytes on the client, which sends them early now and then.
func (f *nfsFile) write(data []byte, offset int64) (int, error) {
	if len(data) > 0 {
		f.unsent = f.unsent.with(data, offset)
	}
	if f.cache.dice.oneIn(4) {
		f.send()
	}
	return len(data), nil
}

func (f *nfsFile) send() {
	if len(f.unsent) == 0 {
		return
	}
	for _, e := range f.unsent {
		if _, err := f.cache.disk.write(f.node, e.data, e.offset); err != nil {
			f.err = err
		}
	}
	f.unsent = nil
	f.refresh()
}

package nfscases

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// brief is the timeout of the cases that wait for a cache to lapse.
const brief = 2 * time.Second

func (c *client) outwait() { c.sleep(brief + brief/4) }

// All is the table. In an outcome, <text> is a file's content and [names] a listing.
var All = []Case{
	// Failed look-ups.
	{Name: "a new name shows at once", V3: "<x>", V4: "<x>", steps: func(a, b *client) {
		a.create("d/f", "x")
		b.read("d/f")
	}},
	{Name: "a miss lasts until its parent is opened", V3: "absent absent absent <x>", V4: "absent absent absent <x>", steps: func(a, b *client) {
		b.read("d/f")
		a.create("d/f", "x")
		b.read("d/f")
		b.revalidate(".")
		b.read("d/f")
		b.revalidate("d")
		b.read("d/f")
	}},
	{Name: "a miss at the mount point", V3: "absent absent <x>", V4: "absent absent <x>", steps: func(a, b *client) {
		b.read("f")
		a.create("f", "x")
		b.read("f")
		b.revalidate(".")
		b.read("f")
	}},
	{Name: "a missed directory hides its files", V3: "absent absent absent <x>", V4: "absent absent absent <x>", steps: func(a, b *client) {
		b.read("d/e/f")
		a.mkdir("d/e")
		a.create("d/e/f", "x")
		b.read("d/e/f")
		b.revalidate("d/e")
		b.revalidate("d")
		b.read("d/e/f")
	}},
	{Name: "a miss lapses", CacheFor: brief, V3: "absent absent <x>", V4: "absent absent <x>", steps: func(a, b *client) {
		b.read("d/f")
		a.create("d/f", "x")
		b.read("d/f")
		b.outwait()
		b.read("d/f")
	}},
	{Name: "no miss is kept under lookupcache=positive", LookupPositive: true, V3: "absent <x>", V4: "absent <x>", steps: func(a, b *client) {
		b.read("d/f")
		a.create("d/f", "x")
		b.read("d/f")
	}},
	{Name: "a listing is fresh and ends a miss", V3: "[] absent [f] <x>", V4: "[] absent [f] <x>", steps: func(a, b *client) {
		b.list("d")
		b.read("d/f")
		a.create("d/f", "x")
		b.list("d")
		b.read("d/f")
	}},
	{Name: "creating another name ends a miss", V3: "absent <x>", V4: "absent <x>", steps: func(a, b *client) {
		b.read("d/f")
		a.create("d/f", "x")
		b.create("d/g", "y")
		b.read("d/f")
	}},
	{Name: "the server judges an exclusive create", V3: "absent exists <x>", V4: "absent exists <x>", steps: func(a, b *client) {
		b.read("d/f")
		a.create("d/f", "x")
		b.create("d/f", "y")
		b.read("d/f")
	}},
	{Name: "a missed name cannot be removed", V3: "absent absent <x>", V4: "absent absent <x>", steps: func(a, b *client) {
		b.read("d/f")
		a.create("d/f", "x")
		b.remove("d/f")
		a.read("d/f")
	}},

	// Contents.
	{Name: "opening shows what was closed", V3: "<1> <12>", V4: "<1> <12>", steps: func(a, b *client) {
		a.create("d/f", "1")
		b.read("d/f")
		a.edit("d/f", 1, "2")
		b.read("d/f")
	}},
	{Name: "an open file keeps its size", CacheFor: brief, V3: "<1> <1> <1> <12>", V4: "<1> <1> <1> <12>", steps: func(a, b *client) {
		holdAndRead(a, b, "1")
		a.edit("d/f", 1, "2")
		b.readHeld()
		b.outwait()
		b.readHeld()
	}},
	{Name: "opening again refreshes an open file", V3: "<1> <1> <12> <12>", V4: "<1> <1> <12> <12>", steps: func(a, b *client) {
		holdAndRead(a, b, "1")
		a.edit("d/f", 1, "2")
		b.read("d/f")
		b.readHeld()
	}},
	{Name: "an open file keeps what it has read", CacheFor: brief, V3: "<1> <1> <1> <2>", V4: "<1> <1> <1> <2>", steps: func(a, b *client) {
		holdAndRead(a, b, "1")
		a.edit("d/f", 0, "2")
		b.readHeld()
		b.outwait()
		b.readHeld()
	}},
	{Name: "writes wait for a sync", V3: "<1> <12>", V4: "<1> <12>", steps: func(a, b *client) {
		a.create("d/f", "1")
		a.hold(env.FS.Edit, "d/f")
		a.appendHeld("2")
		b.read("d/f")
		a.syncHeld()
		b.read("d/f")
	}},
	{Name: "appends overwrite one another", V3: "<b>", V4: "<b>", steps: func(a, b *client) {
		a.create("d/f", "")
		a.hold(env.FS.Edit, "d/f")
		b.hold(env.FS.Edit, "d/f")
		a.appendHeld("a")
		a.close()
		b.appendHeld("b")
		b.close()
		b.read("d/f")
	}},

	// Files that lose their names.
	{Name: "a closed file is replaced", V3: "<old> <new>", V4: "<old> <new>", steps: func(a, b *client) {
		a.create("d/f", "old")
		b.read("d/f")
		a.replace("d/f", "new")
		b.read("d/f")
	}},
	{Name: "a closed file is removed", V3: "<old> absent", V4: "<old> absent", steps: func(a, b *client) {
		a.create("d/f", "old")
		b.read("d/f")
		a.remove("d/f")
		b.read("d/f")
	}},
	{Name: "a file is replaced while its replacer has it open", V3: "<old> <old> <new> <new>", V4: "<old> <old> <old> <new>", steps: func(a, b *client) {
		a.create("d/f", "old")
		b.read("d/f")
		a.hold(env.FS.Open, "d/f")
		a.replace("d/f", "new")
		a.readHeld()
		b.read("d/f")
		b.revalidate("d")
		b.read("d/f")
	}},
	{Name: "a file is replaced while another has it open", V3: "stale <new> <new>", V4: "<old> <old> <new>", steps: func(a, b *client) {
		a.create("d/f", "old")
		b.hold(env.FS.Open, "d/f")
		a.replace("d/f", "new")
		b.readHeld()
		b.read("d/f")
		b.revalidate("d")
		b.read("d/f")
	}},
	{Name: "a file is removed while another has it open", V3: "stale absent", V4: "<old> <old>", steps: func(a, b *client) {
		a.create("d/f", "old")
		b.hold(env.FS.Open, "d/f")
		a.remove("d/f")
		b.readHeld()
		b.read("d/f")
	}},
	{Name: "a file is removed after another has read it", CacheFor: brief, V3: "<old> <old> <old> stale", V4: "<old> <old> <old> <old>", steps: func(a, b *client) {
		holdAndRead(a, b, "old")
		a.remove("d/f")
		b.readHeld()
		b.outwait()
		b.readHeld()
	}},
	{Name: "a closed file is renamed", V3: "<x> absent absent", V4: "<x> <x> absent", steps: func(a, b *client) {
		a.create("d/f", "x")
		b.read("d/f")
		a.do(func(disk env.FS) error { return disk.Rename("d/f", "d/g") })
		b.read("d/f")
		b.revalidate("d")
		b.read("d/f")
	}},
}

// holdAndRead reads twice, since after the first read Linux asks the server for the time of that access.
func holdAndRead(a, b *client, content string) {
	a.create("d/f", content)
	b.hold(env.FS.Open, "d/f")
	b.readHeld()
	b.readHeld()
}

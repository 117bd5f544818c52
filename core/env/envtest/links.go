package envtest

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

// Link is the name of the symbolic link that TestLinks wants in the root.
const Link = "link"

// TestLinks checks that an FS goes through no symbolic link, and changes none.
func TestLinks(t *testing.T, run FSHarness) {
	ended := expectEnd(t)
	run(t, func(e env.Env, disk env.FS) {
		e.Offload(func() {
			check(t, func(c *checker) {
				f, err := disk.Create("file")
				c.ok(err)
				c.ok(f.Close())
				for _, err := range []error{
					errOf(disk.Open(Link)), errOf(disk.Edit(Link)), errOf(disk.List(Link)), disk.SyncDir(Link), disk.Revalidate(Link),
					errOf(disk.Create(Link + "/f")), disk.Mkdir(Link + "/d"), disk.Rename("file", Link+"/f"),
					disk.Remove(Link), disk.Rename(Link, "other"), disk.Rename("file", Link),
				} {
					c.is(err, env.ErrSymlink)
				}
				names, err := disk.List(".")
				c.ok(err)
				c.equal(names, []string{"file", Link})
			})
		})
		ended()
	})
}

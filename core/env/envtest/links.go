package envtest

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

// Link is the name of the symbolic link that TestLinks wants in the root.
const Link = "link"

// TestLinks checks that an FS goes through no symbolic link, and changes none.
func TestLinks(t *testing.T, run FSHarness) {
	run.play(t, func(c fsCase) {
		c.put("file", "")
		for _, err := range []error{
			errOf(c.Open(Link)), errOf(c.Edit(Link)), errOf(c.List(Link)), c.SyncDir(Link), c.Revalidate(Link),
			errOf(c.Create(Link + "/f")), c.Mkdir(Link + "/d"), c.Rename("file", Link+"/f"),
			c.Remove(Link), c.Rename(Link, "other"), c.Rename("file", Link),
		} {
			c.is(err, env.ErrSymlink)
		}
		c.equal(c.names("."), "file "+Link)
	})
}

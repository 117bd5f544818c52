//go:build vm

package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/internal/testing/nfscases"
)

func TestLinuxAgreesWithTheNFSModel(t *testing.T) {
	for _, c := range nfscases.All {
		for version, want := range map[string]string{"v3": c.V3, "v4": c.V4} {
			t.Run(version+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				// On a slow machine a cache can lapse in mid-case. The model must allow for that too.
				var got string
				for try := 0; try < 3 && got != want; try++ {
					got = c.Play(linuxStage(t, version, c))
					if err := c.ModelAllows(version == "v4", got); err != nil {
						t.Error(err)
					}
				}
				if got != want {
					t.Errorf("Linux gives %q, and the table %q", got, want)
				}
			})
		}
	}
}

func linuxStage(t *testing.T, version string, c nfscases.Case) nfscases.Stage {
	export, options := newExport(t), ""
	if c.LookupPositive {
		options += "lookupcache=positive,"
	}
	if c.CacheFor > 0 {
		options += fmt.Sprintf("actimeo=%.0f", c.CacheFor.Seconds())
	}
	on := func(client nfsClient) func(func(env.FS)) {
		disk := openDir(t, client.mount(t, export, version, options))
		return func(work func(env.FS)) {
			// The server's timestamps are a kernel tick coarse, and NFSv3 cannot tell two changes in one tick apart.
			time.Sleep(10 * time.Millisecond)
			work(disk)
		}
	}
	return nfscases.Stage{A: on(clientA), B: on(clientB), Sleep: time.Sleep}
}

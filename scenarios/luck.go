package scenarios

import (
	_ "embed"
	"hash/fnv"
	"math/rand/v2"
	"strings"
)

// A test keeps these lists equal to what the core's source has.
//
//go:generate go test -run TestListsMatchTheCore -update .
var (
	//go:embed probes.txt
	probesText string
	//go:embed badluck.txt
	badLuckText string

	probes       = strings.Split(strings.TrimSpace(probesText), "\n")
	badLuckSites = strings.Split(strings.TrimSpace(badLuckText), "\n")
)

// drawBadLuck switches on a quarter of the sites. Each is drawn by its name, so
// a new one does not change the others.
func drawBadLuck(seed uint64) (sites []string) {
	for _, site := range badLuckSites {
		name := fnv.New64a()
		name.Write([]byte(site))
		if (dice{rand.New(rand.NewPCG(seed, name.Sum64()))}).oneIn(4) {
			sites = append(sites, site)
		}
	}
	return sites
}

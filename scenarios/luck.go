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
	//go:embed knobs.txt
	knobsText string

	probes       = strings.Split(strings.TrimSpace(probesText), "\n")
	badLuckSites = strings.Split(strings.TrimSpace(badLuckText), "\n")
	knobs        = strings.Split(strings.TrimSpace(knobsText), "\n")
)

// diceFor returns a seed's dice for one thing, so that a new thing does not change the others.
func diceFor(seed uint64, thing string) dice {
	name := fnv.New64a()
	name.Write([]byte(thing))
	return dice{rand.New(rand.NewPCG(seed, name.Sum64()))}
}

// drawBadLuck switches on a quarter of the sites.
func drawBadLuck(seed uint64) (sites []string) {
	for _, site := range badLuckSites {
		if diceFor(seed, site).oneIn(4) {
			sites = append(sites, site)
		}
	}
	return sites
}

// maxDoublings is the most that a shrunk knob has above its least size.
const maxDoublings = 2

// drawKnobs shrinks a third of the knobs.
func drawKnobs(seed uint64) map[string]int {
	doublings := map[string]int{}
	for _, knob := range knobs {
		if d := diceFor(seed, knob); d.oneIn(3) {
			doublings[knob] = oneOf(d, 0, 0, 1, maxDoublings)
		}
	}
	return doublings
}

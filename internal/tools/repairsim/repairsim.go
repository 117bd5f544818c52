// Package repairsim times the real repair planner on a large model cluster that
// has just lost two stores. Objects are sizes only, and links are fluid: a store's
// bandwidth in each direction is shared equally among its transfers.
// docs/figures.md has the method and the results.
package repairsim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/repair"
)

// The stores that fail. Objects lie on stores at random, so any would do.
const (
	lostStores = 2
	flapper    = lostStores
)

// latency is what an order costs besides its bytes: messages, and a sync.
const latency = 5 * time.Millisecond

// Config describes the cluster.
type Config struct {
	Stores, Objects int
	Class           class.Class
	Bandwidth       float64 // of a store, in bytes a second each way
	Seed            uint64
}

// Policy is a way to run the planner.
type Policy string

// The policies.
const (
	Default Policy = "default"
	Strict  Policy = "repair_strict"
	FIFO    Policy = "one FIFO queue"
)

// Policies lists them all.
var Policies = []Policy{Default, Strict, FIFO}

func (p Policy) settings() settings.Planner {
	s := settings.DefaultPlanner()
	s.Strict, s.OneQueue = p == Strict, p == FIFO
	return s
}

// Result is the outcome of one run. Times are simulated seconds from the loss.
type Result struct {
	Policy   Policy `json:"policy"`
	Flapping bool   `json:"flapping"`
	// Seconds is when the last object that the loss endangered could lose a store again.
	Seconds float64 `json:"seconds"`
	// Paused is how much of that a pause let no such object be worked on.
	Paused    float64 `json:"paused_seconds"`
	Ratio     float64 `json:"times_bound"` // of the rest to the bound
	Transfers int64   `json:"transfers"`
}

// Cluster is the objects and where they lie before the loss.
type Cluster struct {
	Config
	sizes   []int64
	holders []uint16 // for each object, the store of each slot
}

// New lays each object on distinct stores, chosen at random.
func New(config Config) (*Cluster, error) {
	slots := config.Class.Slots()
	switch least := slots + config.Class.Level() + lostStores; {
	case config.Class.Level() < 1 || config.Class.Labelled():
		return nil, fmt.Errorf("class %s will not do: the model needs redundancy, and its stores have no labels", config.Class)
	case config.Stores < least || config.Stores > math.MaxUint16:
		return nil, fmt.Errorf("class %s needs %d to %d stores here, not %d", config.Class, least, math.MaxUint16, config.Stores)
	case config.Objects < 1 || config.Objects > math.MaxInt32:
		return nil, fmt.Errorf("the number of objects must be 1 to %d, not %d", math.MaxInt32, config.Objects)
	case !(config.Bandwidth > 0) || math.IsInf(config.Bandwidth, 0):
		return nil, errors.New("the bandwidth must be a number above 0")
	}
	c := &Cluster{Config: config}
	random := rand.New(rand.NewPCG(config.Seed, 0))
	for object := range config.Objects {
		c.sizes = append(c.sizes, drawSize(random))
		for first := object * slots; len(c.holders) < first+slots; {
			if store := uint16(random.IntN(config.Stores)); !slices.Contains(c.holders[first:], store) {
				c.holders = append(c.holders, store)
			}
		}
	}
	return c, nil
}

// drawSize mixes the files of quiet stories, of busy ones, and merged files. The
// upper sizes are those at which a grapher ends a file and stops merging.
func drawSize(random *rand.Rand) int64 {
	grapher := settings.DefaultGrapher()
	least, most := 16*settings.KiB, settings.MiB
	if kind := random.Float64(); kind >= 0.85 {
		least, most = grapher.FileBytes, grapher.CompactBytes
	} else if kind >= 0.5 {
		least, most = settings.MiB, grapher.FileBytes
	}
	return int64(float64(least) * math.Pow(float64(most)/float64(least), random.Float64()))
}

const firstStart = 1_800_000_000

// pathOf names an object as a grapher would, in one of a thousand stories.
func pathOf(object int) string {
	return "rack" + strconv.Itoa(object%1000) + "/fans/" + strconv.Itoa(firstStart+object) + ".2.1799999000000000005.8.112.vlen.h5"
}

func objectOf(path string) int {
	start, _, _ := strings.Cut(path[strings.LastIndexByte(path, '/')+1:], ".")
	n, _ := strconv.Atoi(start)
	return n - firstStart
}

func (c *Cluster) pieces(object int) []class.Piece {
	pieces := make([]class.Piece, c.Class.Slots())
	for slot := range pieces {
		pieces[slot] = class.Piece{Store: uint64(c.holders[object*len(pieces)+slot]), Part: c.Class.Part(slot)}
	}
	return pieces
}

// flapperHoldings returns the flapping store's pieces, in the order of its reports.
func (c *Cluster) flapperHoldings() (holdings []holding) {
	for i, store := range c.holders {
		if store == flapper {
			holdings = append(holdings, holding{i / c.Class.Slots(), c.Class.Part(i % c.Class.Slots())})
		}
	}
	return holdings
}

// endangered returns what is left of each object that the loss endangers.
func (c *Cluster) endangered() map[int][]class.Piece {
	found := map[int][]class.Piece{}
	for object := range c.Objects {
		left := slices.DeleteFunc(c.pieces(object), func(p class.Piece) bool { return p.Store < lostStores })
		if class.Level(left) == 0 {
			found[object] = left
		}
	}
	return found
}

// Bound is a time that no planner could beat, in seconds, and the four limits of
// which it is the greatest. An endangered object needs one new piece, and to make
// it a store must read all the pieces that are left.
type Bound struct {
	Endangered int     `json:"endangered"`
	Bytes      int64   `json:"endangered_bytes"`
	Seconds    float64 `json:"seconds"`

	Inbound float64 `json:"inbound"` // all the bytes, over the links of all the survivors
	Source  float64 `json:"source"`  // what the most needed store must send, over its link
	Largest float64 `json:"largest"` // the largest object, over its destination's link
	Caps    float64 `json:"caps"`    // the latency of as many waves of transfers as the write cap forces

	// Flapping is the bound while a third store flaps. It allows also for the
	// pieces on that store, which cannot be read before it has reported them.
	Flapping float64 `json:"seconds_flapping"`
}

// Bound works out the bound.
func (c *Cluster) Bound() (b Bound) {
	sends := make([]int64, c.Stores)
	var largest int64
	endangered := c.endangered()
	for object, left := range endangered {
		size := c.sizes[object]
		b.Endangered, b.Bytes, largest = b.Endangered+1, b.Bytes+size, max(largest, size)
		for _, p := range left {
			sends[p.Store] += p.Part.Bytes(size)
		}
	}
	survivors := float64(c.Stores - lostStores)
	atOnce := survivors * math.Ceil(Default.settings().WriteCaps[0]/repair.Weight(c.Class.Part(0)))
	b.Inbound = float64(b.Bytes) / survivors / c.Bandwidth
	b.Source = float64(slices.Max(sends)) / c.Bandwidth
	b.Largest = float64(largest) / c.Bandwidth
	b.Caps = math.Ceil(float64(b.Endangered)/atOnce) * latency.Seconds()
	b.Seconds = max(b.Inbound, b.Source, b.Largest, b.Caps)
	b.Flapping = b.Seconds
	holdings := c.flapperHoldings()
	for i, h := range holdings {
		if endangered[h.object] != nil {
			reported := time.Duration(i*reportSteps/len(holdings)) * registerTime / reportSteps
			b.Flapping = max(b.Flapping, reported.Seconds()+float64(c.sizes[h.object])/c.Bandwidth)
		}
	}
	return b
}

// Run loses two stores, and times the rescue of what that endangered.
func (c *Cluster) Run(ctx context.Context, policy Policy, flapping bool) (Result, error) {
	result := Result{Policy: policy, Flapping: flapping}
	r := newRun(c, policy)
	start := r.now
	for id := range uint64(lostStores) {
		r.planner.Disconnect(r.now, id)
	}
	if flapping {
		r.flap.next = r.now
	}
	for len(r.endangered) > 0 {
		if err := ctx.Err(); err != nil {
			return result, err
		}
		if r.now.Sub(start) > patience {
			return result, fmt.Errorf("%s: %d objects are still endangered after %v: is the bandwidth enough for a transfer's deadline?", policy, len(r.endangered), patience)
		}
		// The others go on rescuing through the pauses that occur here.
		before, paused := r.now, policy == Strict && r.planner.Paused() != 0
		r.step()
		if paused {
			result.Paused += r.now.Sub(before).Seconds()
		}
	}
	result.Seconds, result.Transfers = r.now.Sub(start).Seconds(), r.planner.Stats().Transfers.Succeeded
	bound := c.Bound()
	if flapping {
		bound.Seconds = bound.Flapping
	}
	if bound.Seconds > 0 {
		result.Ratio = (result.Seconds - result.Paused) / bound.Seconds
	}
	return result, nil
}

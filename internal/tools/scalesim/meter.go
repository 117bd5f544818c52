package scalesim

import (
	"maps"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// Phase is what happened in one part of a run.
type Phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	// Counts has an entry for each of Counters that is not zero, summed over all hosts.
	Counts map[string]int `json:"counts"`
}

// What is counted.
const (
	Events         = "events appended"
	KeeperFrames   = "messages to keepers"
	GrapherFrames  = "messages to graphers"
	PlayerFrames   = "messages to players"
	VisorFrames    = "messages to visors"
	CatalogReads   = "catalog reads"
	CatalogItems   = "catalog items read"
	CatalogLeases  = "catalog lease calls"
	CatalogCommits = "catalog commits"
	ArchiveFiles   = "archive files made"
	ArchiveSyncs   = "archive syncs"
	ArchiveCalls   = "archive calls of all kinds"
)

// Counters lists them in the order of an event's way.
var Counters = []string{
	Events, KeeperFrames, GrapherFrames, PlayerFrames, VisorFrames,
	CatalogReads, CatalogItems, CatalogLeases, CatalogCommits, ArchiveFiles, ArchiveSyncs, ArchiveCalls,
}

type meter struct {
	world  *sim.World
	since  time.Duration
	counts map[string]int
}

func newMeter(world *sim.World, files *sim.Disk) *meter {
	m := &meter{world: world, counts: map[string]int{}}
	frames := map[string]string{"keeper": KeeperFrames, "grapher": GrapherFrames, "player": PlayerFrames, "visor": VisorFrames}
	world.OnRecv = func(_, to *sim.Process, _ env.Frame) {
		if counter, ok := frames[to.Name()]; ok {
			m.counts[counter]++
		}
	}
	files.FailIf(func(op sim.Op, _ string) (error, bool) {
		m.counts[ArchiveCalls]++
		switch op {
		case sim.OpCreate:
			m.counts[ArchiveFiles]++
		case sim.OpSync, sim.OpSyncDir:
			m.counts[ArchiveSyncs]++
		}
		return nil, false
	})
	return m
}

// end returns all since the last call.
func (m *meter) end(name string) Phase {
	p := Phase{name, (m.world.Now() - m.since).Seconds(), maps.Clone(m.counts)}
	m.since = m.world.Now()
	clear(m.counts)
	return p
}

type meteredCatalog struct {
	env.Catalog
	*meter
}

func (c meteredCatalog) Get(key string) (env.Item, error) {
	c.counts[CatalogReads]++
	c.counts[CatalogItems]++
	return c.Catalog.Get(key)
}

func (c meteredCatalog) List(prefix, after string, limit int) ([]env.Item, error) {
	items, err := c.Catalog.List(prefix, after, limit)
	c.counts[CatalogReads]++
	c.counts[CatalogItems] += len(items)
	return items, err
}

func (c meteredCatalog) Commit(guard string, revision int64, writes []env.Write) (bool, error) {
	c.counts[CatalogCommits]++
	return c.Catalog.Commit(guard, revision, writes)
}

func (c meteredCatalog) Grant(ttl time.Duration) (env.Lease, error) {
	c.counts[CatalogLeases]++
	return c.Catalog.Grant(ttl)
}

func (c meteredCatalog) Renew(lease env.Lease) error {
	c.counts[CatalogLeases]++
	return c.Catalog.Renew(lease)
}

// Package scenarios runs the real roles and the real client as a cluster in the
// simulator, under a workload and faults, and checks what the clients saw and
// what is left on the disks.
//
// This package is implementation and may change.
package scenarios

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Case is everything that decides a run, as plain data.
type Case struct {
	Version int `json:"version"`
	// Seed drives the scheduler, the delays and the chances of faults.
	Seed     uint64          `json:"seed"`
	Shape    Shape           `json:"shape"`
	Clients  [][]Step        `json:"clients"`
	Faults   faults.Schedule `json:"faults"`
	Ambushes []Ambush        `json:"ambushes,omitempty"`
	// Lasting are the faults of a siege, which never end.
	Lasting faults.Schedule `json:"lasting,omitempty"`
	// BadLuck is the sites in the core that are switched on until the faults end.
	BadLuck []string `json:"bad_luck"`
	// Knobs has the sizes in the core that are shrunk, as sim.World.SetKnobs takes them.
	Knobs   map[string]int `json:"knobs,omitempty"`
	Backups Backups        `json:"backups,omitzero"`
	Sequel  Sequel         `json:"sequel,omitempty"`
	// Calm says that nothing goes wrong, so that the cluster must also be prompt, quiet and tidy.
	Calm    bool     `json:"calm,omitempty"`
	Earlier *Earlier `json:"earlier,omitempty"`
}

// Shape is a cluster and its settings. Each role has a host to itself.
type Shape struct {
	Visors, Keepers, Players int
	// LastKeeperAt is when the last keeper first starts.
	LastKeeperAt time.Duration
	// Doomed is a host that loses power for good at DoomedAt. Another must stand in for it.
	Doomed   string
	DoomedAt time.Duration
	// SecondGrapher runs from the start, and not only once the first is replaced.
	SecondGrapher bool
	// TwoGroups puts the second grapher, and all keepers but two, in a group of their own.
	TwoGroups bool
	// NFS is how the grapher and the players mount the archive. With nil, it is
	// as good as a local disk to all of them.
	NFS *sim.NFSOptions
	// Stores, if there are any, have the archive in its place, and Class is the default.
	Stores int    `json:",omitempty"`
	Class  string `json:",omitempty"`
	// PerHost is how many keepers, and how many stores, the visors take to be on one host. 0 means 1.
	PerHost int `json:",omitempty"`
	// SectionRecords is how many records of a directory's manifest are read at a time. 0 means the usual number.
	SectionRecords int `json:",omitempty"`
	Net            sim.NetFaults
	// Clocks is how far off each host's clock is, for good.
	Clocks map[string]time.Duration

	Visor   settings.Visor
	Keeper  settings.Keeper
	Grapher settings.Grapher
	Player  settings.Player
	Store   settings.Store `json:",omitzero"`

	RetryFor   time.Duration // the clients'
	BatchBytes int
}

// The hosts of which there is one. The others are numbered from 1.
const (
	grapherHost = "grapher"
	standbyHost = "grapher2" // as a rule, idle until the grapher is replaced
	filesHost   = "files"    // has the archive's disk
	auditorHost = "auditor"  // a last client, which comes when the faults have ended
)

func numbered(role string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(role, i+1)
	}
	return names
}

func (s Shape) archiveHosts() []string {
	if s.Stores > 0 {
		return numbered("store", s.Stores)
	}
	return []string{filesHost}
}

// Hosts returns the names of the case's hosts.
func (c Case) Hosts() faults.Hosts {
	disks := append(numbered("keeper", c.Shape.Keepers), c.Shape.archiveHosts()...)
	all := append(numbered("visor", c.Shape.Visors), disks...)
	all = append(append(all, grapherHost, standbyHost), numbered("player", c.Shape.Players)...)
	return faults.Hosts{All: append(all, numbered("client", len(c.Clients))...), Disks: disks, Replaceable: []string{grapherHost}}
}

// Generate returns the case of a seed.
func Generate(seed uint64) Case {
	d := dice{rand.New(rand.NewPCG(seed, 0x7469_6465_6d61_726b))}
	c := Case{Version: caseVersion, Seed: seed, Shape: drawShape(d), BadLuck: drawBadLuck(seed), Knobs: drawKnobs(seed), Backups: drawBackups(seed)}
	w := newWorkload(d)
	if d.oneIn(6) {
		c.Shape.useDefaultTimes()
		w.beat = oneOf(d, 2*sec, 8*sec) // for events to fall into several windows
	}
	c.Shape.drawRedundancy(d)
	upheaval := d.oneIn(5)
	if upheaval {
		w.beat = max(w.beat, sec) // for the steps to outlast it
		c.Shape.Keepers, c.Shape.LastKeeperAt = 4, w.drawInstant()/2
	}
	c.Clients = w.drawClients()
	var at site
	if d.oneIn(8) {
		at = oneOf(d, sites...)
		c.Shape.useStores(d, at.stores, oneOf(d, at.classes...))
	}
	// The grapher and a directory are one host each, and as much can go wrong there as on all keepers.
	hosts := c.Hosts()
	hosts.All = append(hosts.All, grapherHost, grapherHost)
	if at.stores == 0 {
		hosts.All, hosts.Disks = append(hosts.All, filesHost), append(hosts.Disks, filesHost, filesHost)
	}
	c.Faults = faults.Draw(d.Rand, hosts, w.drawInstant)
	c.drawRestartsInLeaps(d)
	if d.oneIn(3) {
		c.Faults = append(c.Faults, faults.Fault{Kind: faults.Reorder, Rate: 0.05, For: w.span()})
	}
	if upheaval {
		c.drawUpheaval(w)
	}
	if spares := c.Shape.spares(); len(spares) > 0 && d.oneIn(4) {
		c.Shape.Doomed, c.Shape.DoomedAt = oneOf(d, spares...), w.drawInstant()
	}
	if at.stores > 0 {
		c.drawStoreTrouble(w, at)
	}
	if d.oneIn(2) {
		c.Shape.drawCurator(d, w.beat)
		c.Clients = append(c.Clients, w.drawKeeping(d.oneIn(2)))
	}
	c.Shape.Clocks = drawClocks(d, c.Hosts().All)
	if at.stores > 0 {
		c.Sequel = oneOf(d, "", RebuildStores, LoseCatalog, LoseCatalog)
	} else if d.oneIn(10) {
		c.Sequel = oneOf(d, RestoreBackup, BringBack, AdoptExport)
	}
	if d := diceFor(seed, "sequel"); c.Sequel == LoseCatalog && d.oneIn(8) {
		c.Sequel = LoseInventory
	} else if c.Sequel == "" && at.stores == 0 && d.oneIn(8) {
		c.Sequel = oneOf(d, Ruin, Ruin, Ruin, TakeOver, TakeOver, TakeOver, AllGoesBack)
	}
	if diceFor(seed, "large events").oneIn(4) {
		c.Shape.Player.PageBytes = 200
	}
	c.Shape.PerHost = oneOf(d, 0, 0, 2, 2, 3)
	if d.oneIn(relapseOneIn) {
		c.drawRelapses(w)
	}
	c.Shape.SectionRecords = oneOf(d, 0, 0, 0, 1, 3)
	c.drawNeighbours(w)
	c.drawEpisode(w)
	c.drawLinedUp(w)
	c.drawOperators(w)
	c.drawQuestions(w)
	c.drawLayouts(w)
	c.drawSiege(w)
	c.drawCalm(w)
	return c
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func oneOf[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

const ms, sec = time.Millisecond, time.Second

// drawShape puts hostile settings beside tame ones. Times are far below the
// defaults, so that a run sees many windows come and go.
func drawShape(d dice) Shape {
	s := Shape{
		Visors: oneOf(d, 1, 1, 2), Keepers: 3, Players: oneOf(d, 1, 2, 2),
		Visor: settings.DefaultVisor(), Keeper: drawKeeper(d), Grapher: settings.DefaultGrapher(), Player: settings.DefaultPlayer(),
		RetryFor: oneOf(d, 3*sec, 20*sec, 60*sec), BatchBytes: oneOf(d, 1, 300, 4096),
	}
	s.Net.Delay = sim.Range{Min: 20 * time.Microsecond, Max: oneOf(d, 200*time.Microsecond, 2*ms, 10*ms)}
	s.Visor.ClientLease = oneOf(d, 2*sec, 10*sec)

	s.Grapher.Window, s.Grapher.Acceptance = oneOf(d, 100*ms, sec, 3*sec), oneOf(d, 0, 300*ms, 2*sec, 6*sec)
	s.Grapher.ReportInterval = oneOf(d, 10*ms, 200*ms, sec)
	s.Grapher.MemoryCap = oneOf(d, 4*settings.KiB, 64*settings.KiB, 256*settings.MiB)
	s.Grapher.FileBytes = oneOf(d, 1, 2*settings.KiB, 32*settings.MiB)

	s.Player.KeeperTimeout, s.Player.ScanInterval = oneOf(d, sec, 5*sec), oneOf(d, sec, 5*sec, 60*sec)
	s.Player.PageEvents = oneOf(d, 1, 7, 179, 179, 262144, 262144)
	s.Player.MemoryCap = oneOf(d, 8*settings.MiB, 256*settings.MiB, 256*settings.MiB)
	if d.oneIn(2) {
		s.NFS = &sim.NFSOptions{
			AcDirMax: oneOf(d, 3*sec, 60*sec), AcRegMax: oneOf(d, 3*sec, 60*sec), LookupPositive: d.oneIn(5),
			ForeignLookup: oneOf(d, 0, 0.2, 1), IgnoreRevalidate: d.oneIn(5), V4: d.oneIn(2),
		}
	}
	return s
}

// useDefaultTimes gives the roles the windows and delays that they have in production.
func (s *Shape) useDefaultTimes() {
	k, g, p := settings.DefaultKeeper(), settings.DefaultGrapher(), settings.DefaultPlayer()
	s.Keeper.Window, s.Keeper.Acceptance, s.Keeper.BarrierTime = k.Window, k.Acceptance, k.BarrierTime
	s.Keeper.ResendTimeout, s.Keeper.VisibilityDelay = k.ResendTimeout, k.VisibilityDelay
	s.Grapher.Window, s.Grapher.Acceptance, s.Grapher.ReportInterval = g.Window, g.Acceptance, g.ReportInterval
	s.Player.ScanInterval, s.Player.KeeperTimeout = p.ScanInterval, p.KeeperTimeout
	s.Visor = settings.DefaultVisor()
}

func (s *Shape) drawRedundancy(d dice) {
	s.Visor.KeeperCopies = oneOf(d, 1, 1, 1, 2, 2, 2, 2, 3)
	s.SecondGrapher, s.TwoGroups = d.oneIn(4), d.oneIn(4)
	if s.Visors > 1 && d.oneIn(3) {
		s.Visors = 3
	}
}

// drawCurator has files merged and removed while the workload is still at them.
func (s *Shape) drawCurator(d dice, beat time.Duration) {
	g := &s.Grapher
	g.CompactInterval, g.RemovalGrace = max(oneOf(d, beat, 2*beat), 500*ms), oneOf(d, 0, 0, sec, 5*sec)
	g.CompactFanIn, g.CheckpointRecords = oneOf(d, 2, 2, 4), oneOf(d, 1, 8, 30)
	g.CompactBytes = oneOf(d, 16*settings.KiB, 256*settings.MiB)
}

// spares returns the hosts that the cluster can do without.
func (s Shape) spares() (hosts []string) {
	if s.SecondGrapher {
		hosts = append(hosts, grapherHost, standbyHost, grapherHost, standbyHost) // most depends on these
	}
	if s.Visors > 1 {
		hosts = append(hosts, "visor1")
	}
	if s.Players > 1 {
		hosts = append(hosts, "player1")
	}
	return hosts
}

// drawClocks sets some clocks hours off. It never puts a client's ahead of a
// keeper's, which would have all its appends refused.
func drawClocks(d dice, hosts []string) map[string]time.Duration {
	clocks := map[string]time.Duration{}
	if !d.oneIn(4) {
		return clocks
	}
	for _, host := range hosts {
		offset := oneOf(d, 0, 0, 700*ms, 3*time.Hour)
		if role, _ := roleOf(host); role == "client" || role != "keeper" && d.oneIn(2) {
			offset = -offset
		}
		if offset != 0 {
			clocks[host] = offset
		}
	}
	return clocks
}

func drawKeeper(d dice) settings.Keeper {
	k := settings.DefaultKeeper()
	k.Window, k.Acceptance = oneOf(d, 50*ms, 500*ms, 2*sec), oneOf(d, 0, 200*ms, 2*sec)
	k.ResendTimeout, k.VisibilityDelay = oneOf(d, sec, 10*sec, 300*sec), oneOf(d, 0, 0, 500*ms, 5*sec)
	k.ShutdownTimeout, k.MaxFuture = oneOf(d, 0, 2*sec, 15*sec), oneOf(d, 5*sec, 20*sec)
	k.TailCapacity = oneOf(d, 1, 10, 65536)
	k.MemoryCap = oneOf(d, 32*settings.KiB, 256*settings.MiB, 256*settings.MiB)
	k.WALCap = oneOf(d, 0, 0, 16*settings.KiB, 128*settings.KiB)
	k.RetentionCap = oneOf(d, 0, settings.KiB, 4096*settings.MiB)
	k.ChunkBytes = oneOf(d, 100, 2*settings.KiB, 4*settings.MiB)
	k.SegmentBytes = oneOf(d, settings.KiB, 4*settings.KiB, 32*settings.KiB)
	k.BarrierTime = oneOf(d, 2*ms, 50*ms, 50*ms, 50*ms)
	k.PageEvents = oneOf(d, 1, 7, 179, 179, 262144, 262144)
	k.PageBytes = oneOf(d, 200, 512*settings.KiB, 512*settings.KiB)
	return k
}

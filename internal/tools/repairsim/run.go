package repairsim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/repair"
)

// patience is the simulated time after which a run is given up.
const patience = 24 * time.Hour

// The flapping store's cycle. It begins with a registration.
const (
	registerTime = 10 * time.Second
	upTime       = 5 * time.Second
	awayTime     = 5 * time.Second
	reportSteps  = 100 // its pieces are reported in so many messages
)

// run is a planner and the stores that obey it.
type run struct {
	*Cluster
	planner    *repair.Planner
	now        env.Instant
	used       []int64
	endangered map[int][]class.Piece
	jobs       []*job
	in, out    []float64 // each store's number of flows
	flap       flap
}

// job is an order being carried out. It waits out the latency, and then moves its bytes.
type job struct {
	repair.Order
	starts env.Instant
	left   float64 // bytes from each source
	rate   float64
}

type holding struct {
	object int
	part   class.Part
}

type flap struct {
	next     env.Instant
	step     int
	holdings []holding
}

// newRun returns a planner that knows every object and has just ended its first pause.
func newRun(c *Cluster, policy Policy) *run {
	s := policy.settings()
	r := &run{
		Cluster: c, now: 1, endangered: c.endangered(), flap: flap{next: repair.Forever, holdings: c.flapperHoldings()},
		used: make([]int64, c.Stores), in: make([]float64, c.Stores), out: make([]float64, c.Stores),
	}
	r.planner = repair.New(s, rand.NewPCG(c.Seed, 1).Uint64, r.now)
	r.planner.SetClasses(func(string) class.Class { return c.Class })
	for object, size := range c.sizes {
		for _, p := range c.pieces(object) {
			r.used[p.Store] += p.Part.Bytes(size)
		}
	}
	for id := range uint64(c.Stores) {
		r.connect(id)
	}
	for object, size := range c.sizes {
		path := pathOf(object)
		for _, p := range c.pieces(object) {
			r.planner.Report(r.now, p.Store, 0, path, size, p.Part, repair.Valid)
		}
	}
	for id := range uint64(c.Stores) {
		r.planner.Registered(r.now, id)
	}
	r.now = r.now.Add(s.InitialDelay)
	r.planner.Tick(r.now - 1)
	return r
}

// connect begins the registration of a store. All are of one size, about half full.
func (r *run) connect(id uint64) {
	disk := repair.Disk{ID: id, Total: 2*slices.Max(r.used) + 1<<30, Used: r.used[id]}
	r.planner.Connect(r.now, repair.Store{ID: id, Host: strconv.FormatUint(id, 10), Disks: []repair.Disk{disk}})
}

// account adds a piece to a store, or removes it if bytes is negative.
func (r *run) account(store uint64, h holding, bytes int64) {
	r.used[store] += bytes
	if store == flapper && bytes > 0 {
		r.flap.holdings = append(r.flap.holdings, h)
	} else if store == flapper {
		r.flap.holdings = slices.DeleteFunc(r.flap.holdings, func(other holding) bool { return other == h })
	}
}

// step goes to the next event.
func (r *run) step() {
	next := min(r.planner.Due(r.now), r.flap.next, r.shareLinks())
	elapsed := next.Sub(r.now).Seconds()
	r.now = next
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool {
		j.left -= j.rate * elapsed
		if j.left >= 1 || r.now < j.starts {
			return false
		}
		r.complete(j)
		return true
	})
	if r.now == r.flap.next {
		r.flapOn()
	}
	for _, order := range r.planner.Tick(r.now) {
		j := &job{Order: order, starts: r.now.Add(latency)}
		switch order.Kind {
		case repair.Cancel:
			r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool { return j.ID == order.Cancels })
			continue
		case repair.Transfer:
			j.left = float64(order.Sources[0].Part.Bytes(order.Size))
		}
		r.jobs = append(r.jobs, j)
	}
}

// shareLinks sets each job's rate, and returns when the first of them starts or
// ends. A transfer goes at the pace of its slowest share, and what it leaves of
// the others is wasted, so real links would do a little better.
func (r *run) shareLinks() env.Instant {
	clear(r.in)
	clear(r.out)
	for _, j := range r.jobs {
		if r.now >= j.starts {
			r.in[j.Store] += float64(len(j.Sources))
			for _, from := range j.Sources {
				r.out[from.Store]++
			}
		}
	}
	next := repair.Forever
	for _, j := range r.jobs {
		if r.now < j.starts {
			next = min(next, j.starts)
			continue
		}
		flows := r.in[j.Store]
		for _, from := range j.Sources {
			flows = max(flows, r.out[from.Store])
		}
		j.rate = r.Bandwidth / flows
		next = min(next, r.now.Add(time.Duration(math.Ceil(min(j.left/j.rate, patience.Seconds())*1e9))))
	}
	return next
}

func (r *run) complete(j *job) {
	object, state, bytes := objectOf(j.Path), repair.Valid, j.Part.Bytes(j.Size)
	if j.Kind == repair.Delete {
		state, bytes = repair.Absent, -bytes
	} else if left, ok := r.endangered[object]; ok {
		left = append(left, class.Piece{Store: j.Store, Part: j.Part})
		r.endangered[object] = left
		if class.Level(left) > 0 {
			delete(r.endangered, object)
		}
	}
	if !j.Invalid {
		r.account(j.Store, holding{object, j.Part}, bytes)
	}
	r.planner.Report(r.now, j.Store, 0, j.Path, j.Size, j.Part, state)
	r.planner.Done(r.now, j.ID, repair.Succeeded)
}

// flapOn takes the flapping store one step through its cycle.
func (r *run) flapOn() {
	f := &r.flap
	f.step++
	switch {
	case f.step <= reportSteps:
		if f.step == 1 {
			r.cutOff()
			r.connect(flapper)
		}
		n := len(f.holdings)
		for _, h := range f.holdings[n*(f.step-1)/reportSteps : n*f.step/reportSteps] {
			r.planner.Report(r.now, flapper, 0, pathOf(h.object), r.sizes[h.object], h.part, repair.Valid)
		}
		f.next = r.now.Add(registerTime / reportSteps)
	case f.step == reportSteps+1:
		r.planner.Registered(r.now, flapper)
		f.next = r.now.Add(upTime)
	default:
		r.cutOff()
		f.step, f.next = 0, r.now.Add(awayTime)
	}
}

// cutOff disconnects the flapping store, which fails all that it had a part in.
func (r *run) cutOff() {
	r.planner.Disconnect(r.now, flapper)
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool {
		broken := j.Store == flapper || slices.ContainsFunc(j.Sources, func(p class.Piece) bool { return p.Store == flapper })
		if broken {
			r.planner.Done(r.now, j.ID, repair.Failed)
		}
		return broken
	})
}

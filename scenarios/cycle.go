package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// checkCycles decides whether one life's appends and complete replays are
// linearizable, in polynomial time. A set only grows, so each replay comes after
// the events that it has and before those that it lacks, and likewise for expiries.
// There is an order if and only if those edges and the ones of real time form no cycle.
func (l *life) checkCycles() error {
	var g graph
	nodeOf := make([]int, len(l.events))
	for _, e := range l.events {
		nodeOf[e.rank] = g.add(e.call, e.stored, e.append)
	}
	firstExpiry := len(g.nodes)
	for _, o := range l.expiries {
		g.add(o.Call, o.Return, o)
	}
	for _, o := range l.reads {
		if !o.finished(wire.State_COMPLETE) {
			continue
		}
		replay, has := g.add(o.Call, o.Return, o), o.Events
		for i, expiry := range l.expiries {
			if expiry.Floor <= o.Floor {
				g.edge(firstExpiry+i, replay)
			} else if !expiry.Forgotten {
				g.edge(replay, firstExpiry+i)
			}
		}
		for _, e := range l.events {
			found := len(has) > 0 && string(has[0]) == string(e.record)
			if found {
				has = has[1:]
			}
			switch {
			case e.frail:
			case found:
				g.edge(nodeOf[e.rank], replay)
			case o.covers(e.record):
				g.edge(replay, nodeOf[e.rank])
			}
		}
	}
	g.addRealTime()
	cycle := g.cycle()
	if cycle == nil {
		return nil
	}
	v := &Violation{CheckLinearizable, "each of these must come before the next, and the last before the first:", shorten(cycle)}
	for i, o := range v.Culprits {
		next := (i + 1) % len(v.Culprits)
		v.Detail += fmt.Sprintf("\n\t%d. %v\n\t   comes before %d, since %s", i+1, o, next+1, whyBefore(o, v.Culprits[next]))
	}
	return v
}

func whyBefore(a, b *Operation) string {
	switch {
	case a.Op == Append && b.reads() && b.has(a.Event):
		return "that has its event"
	case a.reads() && b.Op == Append && a.covers(b.Event) && !a.has(b.Event):
		return "it lacks that event"
	case a.Op == Expire && b.reads() && a.Floor <= b.Floor:
		return "that starts at its floor, or a later one"
	case a.reads() && b.Op == Expire && a.Floor < b.Floor:
		return "it starts below that floor"
	default:
		return "it was over before that began"
	}
}

// shorten leaves out the operations that only real time has put on a cycle.
func shorten(cycle []*Operation) []*Operation {
	for i := 0; i < len(cycle) && len(cycle) > 2; {
		if before, after := cycle[(i+len(cycle)-1)%len(cycle)], cycle[(i+1)%len(cycle)]; before.Err == nil && before.Return < after.Call {
			cycle, i = slices.Delete(cycle, i, i+1), 0
		} else {
			i++
		}
	}
	return cycle
}

type graph struct{ nodes []node }

type node struct {
	call, end int64
	operation *Operation // nil for an instant
	next      []int
}

func (g *graph) add(call, end int64, o *Operation) int {
	g.nodes = append(g.nodes, node{call: call, end: end, operation: o})
	return len(g.nodes) - 1
}

func (g *graph) edge(from, to int) { g.nodes[from].next = append(g.nodes[from].next, to) }

// addRealTime puts each operation before all that were called after it ended. A
// chain of instants, one for each call, does that with a linear number of edges.
func (g *graph) addRealTime() {
	count := len(g.nodes)
	byCall := make([]int, count)
	for i := range byCall {
		byCall[i] = i
	}
	slices.SortFunc(byCall, func(a, b int) int { return cmp.Compare(g.nodes[a].call, g.nodes[b].call) })
	for i, operation := range byCall {
		instant := g.add(0, 0, nil)
		g.edge(instant, operation)
		if i > 0 {
			g.edge(instant-1, instant)
		}
	}
	for operation := range count {
		later, _ := slices.BinarySearchFunc(byCall, g.nodes[operation].end, func(other int, end int64) int {
			return cmp.Or(cmp.Compare(g.nodes[other].call, end), -1)
		})
		if later < count {
			g.edge(operation, count+later)
		}
	}
}

// cycle returns the operations on some cycle, or nil.
func (g *graph) cycle() (cycle []*Operation) {
	const unvisited, finished = 0, -1
	state := make([]int, len(g.nodes)) // for one on the path, how many of its edges have been taken, plus 1
	for root := range g.nodes {
		if state[root] != unvisited {
			continue
		}
		state[root] = 1
		for path := []int{root}; len(path) > 0; {
			at := path[len(path)-1]
			if state[at] > len(g.nodes[at].next) {
				state[at], path = finished, path[:len(path)-1]
				continue
			}
			to := g.nodes[at].next[state[at]-1]
			state[at]++
			switch state[to] {
			case finished:
			case unvisited:
				state[to], path = 1, append(path, to)
			default:
				for _, on := range path[slices.Index(path, to):] {
					if o := g.nodes[on].operation; o != nil {
						cycle = append(cycle, o)
					}
				}
				return cycle
			}
		}
	}
	return nil
}

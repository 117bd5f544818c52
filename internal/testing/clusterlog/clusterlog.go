// Package clusterlog makes up the system logs of a cluster's nodes, for benchmarks and tests. Its lines
// average about 145 bytes, and shrink about six times under zstd -3.
package clusterlog

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

// Start is when every log begins.
var Start = time.Date(2025, time.March, 3, 0, 0, 0, 0, time.UTC)

// Some texts that are planted. Each of the first two is in one line of a million, and
// lines about a lack of memory or an uncorrectable error are each one in 100,000.
const (
	// RareWord is a whole word, and its trigrams are common.
	RareWord = "c0ffee4217ab90de"
	// RareSubstring is part of a longer word, and has a trigram that nothing else has.
	RareSubstring = "xqzflush"
	// Common is in a tenth of the lines.
	Common = "connection reset"
)

// Host returns the name of a node.
func Host(number int) string { return fmt.Sprintf("cn%03d", number+1) }

// Lines yields so many lines of a node, spread over a length of time. Each begins with its time,
// has no newline, and is valid until the next. The same arguments always give the same lines.
func Lines(host, count int, length time.Duration) iter.Seq2[time.Time, []byte] {
	return func(yield func(time.Time, []byte) bool) {
		n := node{Rand: rand.New(rand.NewPCG(uint64(host), 17)), pid: 2000 + 37*host}
		var line []byte
		name, step := Host(host), max(length/time.Duration(max(count, 1)), time.Microsecond)
		for i := range count {
			at := Start.Add(step*time.Duration(i) + time.Duration(n.Int64N(int64(step)))).Truncate(time.Microsecond)
			line = append(append(at.AppendFormat(line[:0], "2006-01-02T15:04:05.000000Z "), name...), ' ')
			line = n.message(line, host*count+i)
			if !yield(at, line) {
				return
			}
		}
	}
}

// node is what a node's lines have in common for a while.
type node struct {
	*rand.Rand
	pid, job, step, uid, session int
}

var (
	users    = []string{"ada", "brahe", "curie", "dirac", "euler", "fermi", "gauss", "hopper", "kepler", "lise", "noether", "planck"}
	programs = []string{"lammps", "gromacs", "openfoam", "vasp_std", "wrf.exe", "python3", "cp2k.psmp", "namd3"}
	routes   = []string{"metrics", "health", "jobs", "nodes", "allocations", "topology"}
	units    = []string{"sysstat-collect", "logrotate", "node-health-check", "fstrim", "dnf-makecache"}
)

func (n *node) of(choices []string) string { return choices[n.IntN(len(choices))] }

// message appends the line with a number among those of all nodes.
func (n *node) message(b []byte, number int) []byte {
	if n.job == 0 || n.IntN(300) == 0 {
		n.job, n.step, n.uid = 4_100_000+n.IntN(90_000), 0, n.IntN(len(users))
	}
	n.pid += n.IntN(4)
	user := users[n.uid]
	switch {
	case number%1_000_000 == 4321:
		return fmt.Appendf(b, `node-agent[1480]: level=warn msg="request abandoned" route=/v1/jobs request_id=%s`, RareWord)
	case number%1_000_000 == 8765:
		return fmt.Appendf(b, "kernel: BUG: soft lockup - CPU#%d stuck for 22s! [kworker_%sd:%d]", n.IntN(128), RareSubstring, n.pid)
	case n.IntN(100_000) == 0:
		return fmt.Appendf(b, "kernel: Out of memory: Killed process %d (%s) total-vm:%dkB, UID:%d", n.pid, n.of(programs), n.IntN(1<<29), 5000+n.uid)
	case n.IntN(100_000) == 1:
		return fmt.Appendf(b, "kernel: EDAC MC%d: 1 Uncorrectable error on DIMM_%c%d (page:%#x)", n.IntN(8), 'A'+n.IntN(8), n.IntN(2), n.IntN(1<<26))
	}
	switch kind := n.IntN(100); {
	case kind < 10:
		return fmt.Appendf(b, "kernel: LustreError: scratch-OST%04x-osc: operation ost_write to node 10.20.0.%d@o2ib failed: %s, x%d",
			n.IntN(24), 11+n.IntN(6), Common, 1_825_000_000_000+n.Int64N(1<<36))
	case kind < 28:
		return fmt.Appendf(b, `node-agent[1480]: level=info msg="request served" method=GET route=/v1/%s status=200 duration=%.1fms request_id=%016x`,
			n.of(routes), n.ExpFloat64()*8, n.Uint64())
	case kind < 42:
		n.step++
		return fmt.Appendf(b, "slurmd[1711]: launch task StepId=%d.%d request from UID:%d GID:500 HOST:10.10.%d.%d PORT:%d",
			n.job, n.step, 5000+n.uid, n.job%4, n.job%250, 32768+n.IntN(28232))
	case kind < 54:
		return fmt.Appendf(b, "slurmstepd[%d]: task/cgroup: _memcg_initialize: job %d step %d: alloc=%dMB rss=%dkB cache=%dkB",
			n.pid, n.job, n.step, 4096<<(n.job%6), n.IntN(1<<22), n.IntN(1<<20))
	case kind < 64:
		n.session++
		return fmt.Appendf(b, "sshd[%d]: Accepted publickey for %s from 10.10.0.%d port %d ssh2: ED25519 SHA256:%x",
			n.pid, user, 2+n.IntN(4), 32768+n.IntN(28232), uint64(n.uid+1)*0x9e3779b97f4a7c15)
	case kind < 72:
		return fmt.Appendf(b, "systemd[1]: Started session-%d.scope - Session %[1]d of User %s.", n.session, user)
	case kind < 78:
		return fmt.Appendf(b, "systemd[1]: %s.service: Deactivated after %dms of CPU time, invocation %012x.", n.of(units), n.IntN(900), n.Int64N(1<<48))
	case kind < 90:
		return fmt.Appendf(b, "%s[%d]: job=%d rank=%d iteration=%d residual=%.3e wall=%.2fs checkpoint=/scratch/%s/run-%[3]d",
			programs[n.job%len(programs)], n.job%50_000, n.job, n.IntN(64), 100*n.step, n.ExpFloat64()/1e4, 1+n.Float64(), user)
	case kind < 97:
		return fmt.Appendf(b, "dcgm-exporter[1533]: gpu=%d temperature=%dC power=%dW utilization=%d%% framebuffer_used=%dMiB throttle=none",
			n.IntN(4), 55+n.IntN(20), 300+n.IntN(100), 90+n.IntN(11), 1024*(1+n.job%78))
	default:
		return fmt.Appendf(b, "kernel: mlx5_core 0000:%x1:00.0 ib0: port %d counter symbol_error rose by %d, link remains ACTIVE at 200 Gb/sec",
			4+n.IntN(2)*8, 1+n.IntN(2), 1+n.IntN(9))
	}
}

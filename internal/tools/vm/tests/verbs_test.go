//go:build vm

package tests

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/rdma"
)

// packetBytes is the payload of a full packet on the guest's device.
const packetBytes = 4096

func TestChunksGoOverVerbs(t *testing.T) {
	archive := t.TempDir()
	c := newCluster(t, archive, archive)
	for _, d := range []*daemon{c.keeper, c.grapher} {
		if log := d.output(); !strings.Contains(log, "by RDMA") || !strings.Contains(log, "rxe0") {
			t.Errorf("the %s does not name its transport and device", d.args[0])
		}
	}
	log := realLog(t)
	c.sendsALog(log)
	c.survivesAKill(c.keeper, log)
	c.survivesAKill(c.grapher, log)

	for _, d := range []*daemon{c.keeper, c.grapher} {
		d.signal(syscall.SIGTERM)
		must(t, d.cmd.Wait())
	}
	if held := testtools.RDMAHeld(t); len(held) > 0 {
		t.Errorf("after both have stopped, the kernel holds %+v", held)
	}
}

// realLog returns the lines of the loghub collection, or without it made-up ones.
func realLog(t *testing.T) (log []byte) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("TIDEMARK_TEST_DATA"), "loghub", "*.log"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		log = append(append(log, bytes.TrimRight(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), "\n")...), '\n')
	}
	if len(paths) == 0 {
		t.Log("there is no loghub in TIDEMARK_TEST_DATA, so the log is a generated one")
		for i := range 8000 {
			log = fmt.Appendf(log, "node%03d kernel: job %d wrote %d blocks%s\n", i%128, i, i*i%9973, strings.Repeat(" and more", i%17))
		}
	}
	return log
}

func (c *cluster) sendsALog(log []byte) {
	before := c.packets()
	c.load("whole", log)
	c.archiveAll()
	packets, pulled := c.packets()-before, c.grapher.metric("rdma_pulled_bytes_total")
	c.t.Logf("a log of %d bytes was pulled as %d, in %d packets", len(log), pulled, packets)
	if all := c.grapher.metric("grapher_pulled_bytes_total"); pulled != all || pulled < len(log) || packets < pulled/packetBytes {
		c.t.Errorf("that does not account for the %d bytes of chunks that the grapher has had", all)
	}
	if exported := c.keeper.metric(`rdma_port_events_total\{counter="sent_pkts".*\}`); exported < before+packets {
		c.t.Errorf("the keeper's metrics count %d packets, and the device %d", exported, before+packets)
	}
	c.replays("whole", log)
}

func (c *cluster) survivesAKill(victim *daemon, log []byte) {
	// A chunk's one large event makes its transfer long enough to step into.
	const large = 12 << 20
	log = slices.Concat(bytes.Repeat([]byte("0123456789abcdef"), large/16), []byte("\n"), log)
	failedPulls, failedDeliveries := c.grapher.metric("rdma_failed_pulls_total"), c.keeper.metric("keeper_failed_deliveries_total")
	story := c.freezeInTransfer(victim.args[0], log, large)
	if victim.kill(); victim == c.keeper {
		c.grapher.signal(syscall.SIGCONT)
		eventually(c.t, "the grapher's pull has failed", func() bool { return c.grapher.metric("rdma_failed_pulls_total") > failedPulls })
		c.leaksNothing(c.grapher)
	} else {
		eventually(c.t, "the keeper's delivery has failed", func() bool { return c.keeper.metric("keeper_failed_deliveries_total") > failedDeliveries })
		eventually(c.t, "the keeper has let go of the connection", func() bool { return c.keeper.metric("rdma_connections") == 0 })
	}
	victim.restart()
	c.archiveAll()
	c.replays(story, log)
	c.leaksNothing(c.keeper, c.grapher)
}

// freezeInTransfer loads a log into a new story, and leaves the grapher stopped with
// part of a chunk of at least chunkBytes read. The device's count of packets proves that.
func (c *cluster) freezeInTransfer(name string, log []byte, chunkBytes int) (story string) {
	for try := range 5 {
		story = fmt.Sprint(name, try)
		before := c.packets()
		c.grapher.signal(syscall.SIGSTOP)
		c.load(story, log)
		// The grapher posts few READs ahead, so the transfer moves only while it runs.
		eventually(c.t, "the transfer has begun", func() bool {
			c.grapher.signal(syscall.SIGCONT)
			time.Sleep(10 * time.Millisecond)
			c.grapher.signal(syscall.SIGSTOP)
			return c.packets()-before > 1<<20/packetBytes
		})
		exposed, moved := c.keeper.metric("rdma_exposed_buffers"), (c.packetsAtRest()-before)*packetBytes
		c.t.Logf("before the %s is killed, at most %d bytes of over %d have moved, and %d chunks are exposed", name, moved, chunkBytes, exposed)
		if exposed > 0 && moved < chunkBytes {
			return story
		}
		c.grapher.signal(syscall.SIGCONT)
		c.archiveAll()
	}
	c.t.Fatal("no transfer could be caught under way")
	return ""
}

// leaksNothing waits until the kernel holds just what the living daemons account for, and no chunk is exposed.
func (c *cluster) leaksNothing(living ...*daemon) {
	c.t.Helper()
	var held map[int]testtools.RDMAHoldings
	defer func() { c.t.Logf("the kernel holds %+v", held) }()
	eventually(c.t, "nothing is leaked", func() bool {
		held = testtools.RDMAHeld(c.t)
		for _, d := range living {
			h, connections := held[d.pid()], d.metric("rdma_connections")
			if h.Registrations != d.metric("rdma_registrations") || d.metric("rdma_exposed_buffers") > 0 ||
				h.QueuePairs != connections || h.ConnectionIDs != connections+1 || len(living) == 1 && connections > 0 {
				return false
			}
		}
		return len(held) == len(living)
	})
}

func (c *cluster) load(story string, log []byte) {
	path := filepath.Join(c.dir, "input")
	must(c.t, os.WriteFile(path, log, 0o600))
	c.command("append", "logs", story, path)
}

// replays fails on a partial replay too, by the command's exit status.
func (c *cluster) replays(story string, log []byte) {
	c.t.Helper()
	if got := c.command("replay", "logs", story, "-o", "raw"); !bytes.Equal(got, log) {
		c.t.Fatalf("the replay of %s has %d bytes that are not the log's %d", story, len(got), len(log))
	}
}

func (c *cluster) packets() int {
	counters, err := rdma.Counters()
	must(c.t, err)
	for _, counter := range counters {
		if counter.Name == "sent_pkts" {
			return int(counter.Value)
		}
	}
	c.t.Fatalf("there is no count of packets among %v", counters)
	return 0
}

func (c *cluster) packetsAtRest() int {
	n := -1
	eventually(c.t, "the device is at rest", func() bool {
		last := n
		n = c.packets()
		return n == last
	})
	return n
}

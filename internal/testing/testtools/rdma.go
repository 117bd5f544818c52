package testtools

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
)

// RDMAAddress returns $TIDEMARK_TEST_RDMA, an address of this host's RDMA
// device. Without it the test is skipped: `make test-vm` is where it runs.
func RDMAAddress(t testing.TB) netip.Addr {
	t.Helper()
	text := os.Getenv("TIDEMARK_TEST_RDMA")
	if text == "" {
		t.Skip("no RDMA device: TIDEMARK_TEST_RDMA is not set")
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		t.Fatalf("TIDEMARK_TEST_RDMA: %v", err)
	}
	return address
}

// RDMAHoldings is what the kernel's RDMA devices keep for a process.
type RDMAHoldings struct {
	Registrations, QueuePairs, CompletionQueues, Domains, ConnectionIDs int
}

// RDMAHeld asks the kernel what each process holds, by its id. What has outlived
// its process is under 0.
func RDMAHeld(t testing.TB) map[int]RDMAHoldings {
	t.Helper()
	count := func(kind string) map[int]int {
		var resources []struct {
			PID  int
			Comm string
		}
		if err := json.Unmarshal(Run(t, Program(t, "rdma"), "--json", "resource", "show", kind), &resources); err != nil {
			t.Fatalf("rdma resource show %s: %v", kind, err)
		}
		byProcess := map[int]int{}
		for _, r := range resources {
			if kernelsOwn := r.PID == 0 && r.Comm != ""; !kernelsOwn {
				byProcess[processOf(r.PID)]++
			}
		}
		return byProcess
	}
	mr, qp, cq, pd, id := count("mr"), count("qp"), count("cq"), count("pd"), count("cm_id")
	held := map[int]RDMAHoldings{}
	for _, kind := range []map[int]int{mr, qp, cq, pd, id} {
		for pid := range kind {
			held[pid] = RDMAHoldings{mr[pid], qp[pid], cq[pid], pd[pid], id[pid]}
		}
	}
	return held
}

// processOf returns the process that has a thread, or 0. What the kernel calls a
// resource's pid is the thread that made it.
func processOf(thread int) (pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
	_, rest, _ := strings.Cut(string(status), "\nTgid:")
	_, _ = fmt.Sscan(rest, &pid)
	return pid
}

package rdma

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/Mellanox/rdmamap"
)

// Counter is a figure that a device keeps for one of its ports. It counts the
// traffic of every process on the host.
type Counter struct {
	Device string
	Port   int
	Name   string
	Value  uint64
}

// Counters returns the counters of all devices, sorted, with no name twice for
// one port. Beside an error, it returns those that could be read.
func Counters() ([]Counter, error) {
	var all []Counter
	var failure error
	for _, device := range rdmamap.GetRdmaDeviceList() {
		for _, name := range rdmamap.GetPorts(device) {
			if port, err := strconv.Atoi(name); err == nil {
				counters, err := portCounters(device, port)
				all, failure = append(all, counters...), errors.Join(failure, err)
			}
		}
	}
	slices.SortStableFunc(all, compareCounters)
	return slices.CompactFunc(all, func(a, b Counter) bool { return compareCounters(a, b) == 0 }), failure
}

func compareCounters(a, b Counter) int {
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Port, b.Port), cmp.Compare(a.Name, b.Name))
}

// portCounters asks for the standard counters and the driver's own apart, as a
// device may lack either kind, and rdmamap's call for both then drops some.
func portCounters(device string, port int) (counters []Counter, failure error) {
	for _, read := range []func(string, int) ([]rdmamap.RdmaStatEntry, error){rdmamap.GetRdmaSysfsStats, rdmamap.GetRdmaSysfsHwStats} {
		entries, err := read(device, port)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = fmt.Errorf("cannot read the counters of port %d of %s: %w", port, device, err)
		}
		for _, e := range entries {
			if e.Name != "lifespan" { // a setting: how long the kernel caches the others
				counters = append(counters, Counter{device, port, e.Name, e.Value})
			}
		}
	}
	return counters, failure
}

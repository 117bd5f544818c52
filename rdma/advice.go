//go:build rdma && cgo && linux

package rdma

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/Mellanox/rdmamap"
	"golang.org/x/sys/unix"
)

// advise names the limit on locked memory where the kernel's error may mean it, which never does.
func advise(err error) error {
	var limit unix.Rlimit
	if !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) ||
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return err
	}
	return fmt.Errorf("%w: this process may lock only %d KiB; raise that with `ulimit -l` or systemd's LimitMEMLOCK=, or grant CAP_IPC_LOCK",
		err, limit.Cur>>10)
}

// findDevices returns the names of the devices that this process could open.
func findDevices() ([]string, error) {
	all := rdmamap.GetRdmaDeviceList()
	if len(all) == 0 {
		return nil, errors.New("this host has no RDMA device: see `rdma link`")
	}
	slices.Sort(all)
	usable := slices.DeleteFunc(slices.Clone(all), func(device string) bool { return !hasDeviceFiles(device) })
	if len(usable) == 0 {
		return nil, fmt.Errorf("%s has no usable files for %s: load the modules ib_uverbs and rdma_ucm, and give this user or container access",
			rdmamap.RdmaDeviceDir, strings.Join(all, ", "))
	}
	return usable, nil
}

func hasDeviceFiles(device string) bool {
	files := slices.DeleteFunc(rdmamap.GetRdmaCharDevices(device), func(path string) bool {
		return unix.Access(path, unix.R_OK|unix.W_OK) != nil
	})
	return slices.Contains(files, rdmamap.RdmaUcmDevice) &&
		slices.ContainsFunc(files, func(path string) bool { return strings.Contains(path, rdmamap.RdmaUverbsFilxPrefix) })
}

func errNotOnDevice(address netip.Addr, devices []string, cause error) error {
	return fmt.Errorf("no RDMA device has the address %s (%w): advertise an address of %s", address, cause, strings.Join(devices, " or "))
}

// checkTransport declines iWARP. A READ there is answered by a write, so its target would have
// to be open to the peer's writes, and no peer may reach the memory that our READs land in.
func checkTransport(device string, transport int) error {
	if transport == iWARP {
		return fmt.Errorf("the RDMA device %s speaks iWARP, and only InfiniBand and RoCE are supported: set transport=tcp", device)
	}
	return nil
}

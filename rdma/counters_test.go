package rdma

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/Mellanox/rdmamap"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeDevices stands in for sysfs, in which each device is a symbolic link.
func fakeDevices(t *testing.T, files map[string]string) {
	devices, class, before := t.TempDir(), t.TempDir(), rdmamap.RdmaClassDir
	for name, content := range files {
		path := filepath.Join(devices, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content+"\n"), 0o600))
	}
	entries, err := os.ReadDir(devices)
	must(t, err)
	for _, e := range entries {
		must(t, os.Symlink(filepath.Join(devices, e.Name()), filepath.Join(class, e.Name())))
	}
	rdmamap.RdmaClassDir = class
	t.Cleanup(func() { rdmamap.RdmaClassDir = before })
}

func TestCountersOfEitherKind(t *testing.T) {
	fakeDevices(t, map[string]string{
		"rxe0/ports/1/hw_counters/sent_pkts":        "7",
		"rxe0/ports/1/hw_counters/lifespan":         "10",
		"mlx4_0/ports/2/counters/port_xmit_data":    "18446744073709551615",
		"mlx5_0/ports/1/counters/port_rcv_data":     "3",
		"mlx5_0/ports/1/hw_counters/port_rcv_data":  "4",
		"mlx5_0/ports/1/hw_counters/out_of_buffer":  "5",
		"broken/ports/1/counters":                   "not a directory",
		"broken/ports/1/hw_counters/still_readable": "6",
	})
	want := []Counter{
		{"broken", 1, "still_readable", 6},
		{"mlx4_0", 2, "port_xmit_data", 1<<64 - 1},
		{"mlx5_0", 1, "out_of_buffer", 5},
		{"mlx5_0", 1, "port_rcv_data", 3},
		{"rxe0", 1, "sent_pkts", 7},
	}
	if got, err := Counters(); !slices.Equal(got, want) || err == nil {
		t.Errorf("got %v and the error %v, want %v and an error", got, err, want)
	}
}

func TestNoDevicesNoCounters(t *testing.T) {
	fakeDevices(t, nil)
	if got, err := Counters(); len(got) != 0 || err != nil {
		t.Errorf("got %v and the error %v", got, err)
	}
}

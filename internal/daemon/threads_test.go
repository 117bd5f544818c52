package daemon

import "testing"

func TestSpareThreadsAreForSmallMachinesThatNobodyHasLimited(t *testing.T) {
	for _, c := range []struct {
		name, setting        string
		cores, threads, want int
	}{
		{"two cores", "", 2, 2, 2},
		{"seven cores", "", 7, 7, 2},
		{"eight cores", "", 8, 8, 0},
		{"a CPU quota", "", 4, 2, 0},
		{"the operator's choice", "2", 2, 2, 0},
	} {
		t.Setenv("GOMAXPROCS", c.setting)
		if got := spareThreads(c.cores, c.threads); got != c.want {
			t.Errorf("%s: got %d spare threads, want %d", c.name, got, c.want)
		}
	}
}

package faults

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

var hosts = Hosts{All: []string{"a", "b", "c"}, Disks: []string{"a"}, Replaceable: []string{"b"}}

func drawn(seed uint64) Schedule {
	r := rand.New(rand.NewPCG(seed, 0))
	return Draw(r, hosts, func() time.Duration { return time.Duration(r.Int64N(int64(time.Minute))) })
}

func TestSeedsDrawEveryKindAndOnlyWhatFits(t *testing.T) {
	seen := map[Kind]bool{}
	for seed := range uint64(1000) {
		schedule := drawn(seed)
		if err := schedule.Check(hosts); err != nil || !reflect.DeepEqual(schedule, drawn(seed)) {
			t.Fatalf("seed %d is not repeatable, or: %v", seed, err)
		}
		for _, f := range schedule {
			seen[f.Kind] = true
		}
	}
	if len(seen)+len(StoreKinds)+len(WALKinds)+len(CatalogKinds)+len(ArchiveKinds) != len(Kinds()) {
		t.Errorf("of %v, only %v are drawn", Kinds(), seen)
	}
}

func TestCheckSaysWhatIsWrong(t *testing.T) {
	for want, f := range map[string]Fault{
		"no such kind": {Kind: "flood"},
		"no such host": {Kind: Block, Host: "a", Peer: "z"},
		"has no disk":  {Kind: DiskEIO, Host: "b", Rate: 1},
		"fewer hosts":  {Kind: Loss, Rate: 1, Host: "a"},
		"needs a rate": {Kind: Loss},
		"at most":      {Kind: ClockDrift, Host: "a", Count: -1_000_000},
		"out of range": {Kind: Loss, Rate: 2},
	} {
		if err := (Schedule{f}).Check(hosts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", f, err, want)
		}
	}
}

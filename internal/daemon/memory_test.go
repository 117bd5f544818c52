package daemon

import (
	"runtime/debug"
	"testing"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func TestMemoryLimitFollowsTheCaps(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	limitWith := func(sets ...string) int64 {
		cfg, _, err := config.Load("", nil, sets)
		check(t, err)
		LimitMemory(cfg, func() *node.Node { return nil })()
		return debug.SetMemoryLimit(-1)
	}
	t.Setenv("GOMEMLIMIT", "")
	if limit := limitWith("serve.memory_cap_mb=1024"); limit < 1<<30 || limit > 2<<30 {
		t.Errorf("a cap of 1 GiB gives a limit of %d", limit)
	}
	raised := limitWith("grapher.memory_cap_mb=4096")
	if raised < 4<<30 {
		t.Errorf("a role's cap of 4 GiB gives a limit of %d", raised)
	}
	keeper, _, err := config.Keeper.Load("", nil, []string{"keeper.memory_cap_mb=1024", "grapher.memory_cap_mb=4096"})
	check(t, err)
	LimitMemory(keeper, func() *node.Node { return nil })()
	if room := debug.SetMemoryLimit(raised) - int64(len(ballast)) - 1<<30; room < 0 || room > 64<<20 {
		t.Errorf("a lone keeper's limit is %d above its cap", room)
	}
	t.Setenv("GOMEMLIMIT", "1GiB")
	if limit := limitWith(); limit != raised {
		t.Errorf("despite GOMEMLIMIT, the limit went from %d to %d", raised, limit)
	}
}

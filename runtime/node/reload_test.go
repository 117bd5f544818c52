package node

import (
	"fmt"
	"reflect"
	"testing"
	"time"
)

// wantSettings looks inside a role, which has no other reason to show its settings.
func wantSettings[Role any](t *testing.T, r running[Role], want any) {
	t.Helper()
	var got string
	check(t, r.process.Run(t.Context(), func() {
		got = fmt.Sprintf("%#v", reflect.ValueOf(r.role).Elem().FieldByName("settings"))
	}))
	if want := fmt.Sprintf("%#v", want); got != want {
		t.Errorf("the role has\n%s\nand the list of reloadable keys gives\n%s", got, want)
	}
}

func TestRolesTakeExactlyTheReloadableKeys(t *testing.T) {
	n, err := start(t, t.TempDir(), false, "serve.keepers=2")
	check(t, err)
	defer func() { check(t, n.Close()) }()

	next := n.options.Config
	for _, section := range []any{&next.Keeper, &next.Grapher, &next.Player} {
		for _, field := range reflect.ValueOf(section).Elem().Fields() {
			if field.CanInt() {
				field.SetInt(field.Int() + 1)
			} else {
				field.SetUint(field.Uint() + 1)
			}
		}
	}
	check(t, n.Reload(t.Context(), next))
	for n.startedGrapher() == nil && len(n.failed) == 0 { // Start does not wait for a slow one
		time.Sleep(time.Millisecond)
	}

	want := n.options.Config
	want.Reload(next)
	for _, k := range n.keepers {
		wantSettings(t, k, want.Keeper)
	}
	wantSettings(t, *n.startedGrapher(), want.Grapher)
	wantSettings(t, *n.player, want.Player)
}

package ordered

import (
	"slices"
	"testing"
)

func TestAMapIsWalkedInKeyOrder(t *testing.T) {
	m := map[int]int{}
	var keys, values []int
	for key := -50; key < 50; key++ {
		m[key], keys, values = -key, append(keys, key), append(values, -key)
	}
	if !slices.Equal(Keys(m), keys) || !slices.Equal(slices.Collect(Values(m)), values) {
		t.Errorf("got %v and %v", Keys(m), slices.Collect(Values(m)))
	}
	if got := Keys(map[int]int(nil)); len(got) != 0 {
		t.Errorf("a nil map has %v", got)
	}
}

func TestAMapMayChangeDuringTheWalk(t *testing.T) {
	m := map[int]string{1: "first", 2: "deleted", 4: "old", 5: "last", 6: "not reached"}
	var got []string
	for value := range Values(m) {
		delete(m, 2)
		m[3], m[4] = "added", "new"
		if got = append(got, value); value == "last" {
			break
		}
	}
	if !slices.Equal(got, []string{"first", "new", "last"}) {
		t.Errorf("got %q", got)
	}
}

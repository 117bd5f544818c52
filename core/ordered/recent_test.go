package ordered

import "testing"

func TestRecentKeepsTheLatestKeysAndNoMoreThanTwiceAsMany(t *testing.T) {
	r := Recent[int]{Keep: 10}
	for key := 1; key <= 100; key++ {
		r.Raise(key, uint64(key))
		r.Raise(key, 1)
		for kept := max(key-9, 1); kept <= key; kept++ {
			if r.Of(kept) != uint64(kept) {
				t.Fatalf("after %d keys, key %d has %d", key, kept, r.Of(kept))
			}
		}
		if r.Of(key-20) != 0 {
			t.Fatalf("after %d keys, key %d is still there", key, key-20)
		}
	}
}

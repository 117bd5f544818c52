package event

import (
	"cmp"
	"errors"
	"flag"
	"log"
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// plain is an event as the tests' model has it.
type plain struct {
	Key
	Payload string
	Story   uint32
}

func comparePlain(a, b plain) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Index, b.Index),
		cmp.Compare(a.Payload, b.Payload), cmp.Compare(a.Story, b.Story))
}

func sorted(events []plain) []plain { return slices.SortedFunc(slices.Values(events), comparePlain) }

// anyEvent has few values to choose from, so that ties are common, and some that
// would sort otherwise as bytes or as signed numbers.
var anyEvent = rapid.Custom(func(t *rapid.T) plain {
	return plain{
		Key: Key{
			Time:   rapid.SampledFrom([]uint64{0, 1, 2, 3, 255, 256, 1 << 40, math.MaxInt64}).Draw(t, "time"),
			Client: rapid.SampledFrom([]uint64{1, 256, math.MaxUint64}).Draw(t, "client"),
			Index:  rapid.SampledFrom([]uint32{1, 256, math.MaxUint32}).Draw(t, "index"),
		},
		Payload: rapid.SampledFrom([]string{"", "b", "ab", "\xff\x00 a longer one"}).Draw(t, "payload"),
	}
})

func recordsOf(events []plain) (rs Records) {
	for _, e := range events {
		rs = rs.Append(e.Key, []byte(e.Payload))
	}
	return rs
}

func batchOf(events ...plain) Batch {
	var b Builder
	for _, e := range events {
		b.Add(e.Key, []byte(e.Payload))
	}
	return b.Finish()
}

func eventsIn(b Block) (events []plain) {
	for len(b.Records) > 0 {
		r, story := b.Pop()
		events = append(events, plain{r.Key(), string(r.Payload()), story})
	}
	return events
}

func same(t *rapid.T, got, want []plain) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%v, want\n%v", got, want)
	}
}

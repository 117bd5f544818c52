package web

import (
	"time"
)

const maxBars = 240

// widths lists how wide a bar may be. Each width is round, and a multiple of the width before,
// so that bars can be joined. The last fits any range.
var widths = func() (all []time.Duration) {
	for w := time.Nanosecond; w <= time.Second; w *= 10 {
		all = append(all, w, 5*w)
	}
	all = append(all, 10*time.Second, 30*time.Second, time.Minute, 5*time.Minute, 10*time.Minute, 30*time.Minute,
		time.Hour, 3*time.Hour, 6*time.Hour, 12*time.Hour)
	for days := time.Duration(1); days <= 512; days *= 2 {
		all = append(all, days*24*time.Hour)
	}
	return all
}()

// bars counts ascending times in one pass, without knowing where they end. When
// they outgrow maxBars, neighbouring bars are joined.
type bars struct {
	step   int   // It is an index into widths.
	first  int64 // The first bar starts this many widths after 1970.
	counts []uint64
}

func (b *bars) width() time.Duration { return widths[b.step] }
func (b *bars) start() time.Time     { return time.Unix(0, b.first*int64(b.width())) }

func (b *bars) add(t time.Time) {
	i := b.cover(t)
	b.counts[i]++
}

// cover returns the bar that has t, which is not before the first time covered.
func (b *bars) cover(t time.Time) int {
	at := t.UnixNano()
	if len(b.counts) == 0 {
		b.first = at
	}
	for at/int64(b.width())-b.first >= maxBars {
		b.widen()
	}
	i := int(at/int64(b.width()) - b.first)
	if lack := i + 1 - len(b.counts); lack > 0 {
		b.counts = append(b.counts, make([]uint64, lack)...)
	}
	return i
}

func (b *bars) widen() {
	factor := int64(widths[b.step+1] / b.width())
	narrow, offset := b.counts, b.first%factor
	b.step, b.first = b.step+1, b.first/factor
	b.counts = make([]uint64, (offset+int64(len(narrow))-1)/factor+1)
	for i, n := range narrow {
		b.counts[(offset+int64(i))/factor] += n
	}
}

package main

import (
	"strings"
	"testing"
	"time"
)

func testMeter(t *testing.T, terminal bool) (*meter, *transcript) {
	out := &transcript{}
	m := &meter{out: out, terminal: terminal, stopped: make(chan struct{}), label: "waiting", unit: "file"}
	go m.run(0, time.Millisecond)
	t.Cleanup(m.stop)
	return m, out
}

func TestMeterShowsEachStep(t *testing.T) {
	t.Parallel()
	for _, terminal := range []bool{false, true} {
		m, out := testMeter(t, terminal)
		shows := func(text string) {
			if !terminal {
				text = "tidemark: " + text + "\n"
			}
			eventually(t, text, func() bool { return strings.Contains(out.String(), text) })
		}
		shows("waiting")
		m.set(1, 0)
		shows("waiting: 1 file")
		m.set(2000, 2000)
		shows("waiting: 2,000 of 2,000 files")
		m.set(2000, 4000) // a total that grows must not find the bar finished
		shows("waiting: 2,000 of 4,000 files")
		m.step("copying", inBytes)
		m.set(1<<20, 3<<30)
		shows("copying: 1.0 MiB of 3.0 GiB")

		m.stop()
		text := out.String()
		m.draw()
		if out.String() != text {
			t.Errorf("a stopped meter drew %q", out.String()[len(text):])
		}
		if bar := strings.Contains(text, " 50% ") && strings.HasSuffix(text, " \r"); bar != terminal {
			t.Errorf("on a terminal: %v; drew a bar and erased it: %v\n%q", terminal, bar, text)
		}
	}
}

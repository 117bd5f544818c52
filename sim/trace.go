package sim

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// The hash and the text are kept apart. Everything that happens is recorded in
// the hash, cheaply. Text is made only behind a check of Tracing, before any
// argument is boxed, and making it draws no dice.

// Hash sums up the history so far: every step and its time, every frame, and
// every disk and catalog call with its bytes. Logs and Tracef are not in it.
func (w *World) Hash() uint64 { return w.hash }

func (w *World) record(x uint64) {
	h := (w.hash ^ x) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32 ^ uint64(w.now)) * 0xbf58476d1ce4e5b9
	w.hash = h ^ h>>29
}

func (w *World) recordText(s string) {
	h := uint64(len(s))
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 0x100000001b3
	}
	w.record(h)
}

func (w *World) recordOutcome(err error) {
	if err != nil {
		w.record(1)
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// digest is a CRC because processors compute that at the speed of memory.
func digest(b []byte) uint64 {
	if len(b) == 0 {
		return 0
	}
	return uint64(len(b))<<32 | uint64(crc32.Checksum(b, castagnoli))
}

// Tracing reports whether the world has a trace to write to.
func (w *World) Tracing() bool { return w.trace != nil }

// Tracef adds a line to the trace, under the name of the task that is running.
func (w *World) Tracef(format string, args ...any) {
	if w.Tracing() {
		w.tracef(w.actor(), format, args...)
	}
}

func (w *World) actor() string {
	if w.current == nil {
		return "world"
	}
	return w.current.String()
}

func (w *World) tracef(who, format string, args ...any) {
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", `\n`)
	w.line = fmt.Appendf(w.line[:0], "%4d.%09d %-28s %s\n", w.now/time.Second, w.now%time.Second, who, text)
	_, _ = w.trace.Write(w.line) // a broken trace must not change the history
}

// event records and traces something rare.
func (w *World) event(who, what string) {
	w.recordText(who)
	w.recordText(what)
	if w.Tracing() {
		w.tracef(who, "%s", what)
	}
}

// fault counts, records and traces an injected fault.
func (w *World) fault(where, kind string) {
	w.stats.Faults[kind]++
	w.recordText(kind)
	if w.Tracing() {
		w.tracef(where, "FAULT %s", kind)
	}
}

// outcome is the end of a call's line in the trace.
func outcome(err error) string {
	if err == nil {
		return ""
	}
	return ": " + err.Error()
}

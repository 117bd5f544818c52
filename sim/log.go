package sim

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// logHandler passes a process's messages to the trace and to OnLog.
type logHandler struct {
	process *Process
	group   string // the open groups, each with a dot after it
	attrs   []slog.Attr
}

func (h logHandler) Enabled(context.Context, slog.Level) bool {
	w := h.process.world
	return h.process.alive && (w.Tracing() || w.OnLog != nil)
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	w := h.process.world
	if w.Tracing() {
		w.tracef(h.process.name, "%v %s", r.Level, h.format(r))
	}
	if w.OnLog != nil {
		w.OnLog(h.process.name, r.Level, r.Message)
	}
	return nil
}

func (h logHandler) format(r slog.Record) string {
	words := []string{r.Message}
	for _, a := range h.attrs {
		words = append(words, a.String())
	}
	for a := range r.Attrs {
		words = append(words, h.qualify(a).String())
	}
	return strings.Join(words, " ")
}

func (h logHandler) qualify(a slog.Attr) slog.Attr {
	return slog.Attr{Key: h.group + a.Key, Value: a.Value.Resolve()}
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clip(h.attrs)
	for _, a := range attrs {
		h.attrs = append(h.attrs, h.qualify(a))
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

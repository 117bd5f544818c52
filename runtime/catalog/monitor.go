package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tidemark-log/tidemark/core/env"
)

// monitor is etcd's log. Etcd meets a failed write, or files that it cannot
// read, by logging at a level that ends the program, often from a goroutine of
// its own. So its log is the one place where that can be made an error.
type monitor struct {
	log     *slog.Logger
	serving atomic.Bool     // While etcd starts and stops, errors are returned instead of logged.
	running context.Context // It ends with the reason for a halt.
	halt    context.CancelCauseFunc
}

func newMonitor(log *slog.Logger) *monitor {
	m := &monitor{log: log}
	m.running, m.halt = context.WithCancelCause(context.Background())
	return m
}

func (m *monitor) logger() *zap.Logger {
	return zap.New(core{zapcore.ErrorLevel, m}, zap.WithFatalHook(m), zap.WithPanicHook(m))
}

// OnWrite takes the place of exit and panic. It never returns, since the code
// that follows in etcd takes the failed step for done. To the files, that is a crash.
func (m *monitor) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	cause := explain(describe(entry.Message, fields))
	if m.serving.Swap(false) {
		m.log.Error("the catalog has halted", "cause", cause)
	}
	m.halt(cause)
	select {}
}

func explain(fault error) error {
	// Not all of etcd and its database wrap errors, so the words must do.
	full := slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT}, func(errno error) bool {
		return strings.Contains(fault.Error(), errno.Error())
	})
	if full {
		return fmt.Errorf("%w: the catalog cannot be written, but has lost nothing; free some space and start again (%w)",
			env.ErrNoSpace, fault)
	}
	return fmt.Errorf("the catalog cannot go on; check its disk and start again, or restore a backup (%w)", fault)
}

// describe keeps of an entry its message and its errors.
func describe(message string, fields []zapcore.Field) error {
	described := errors.New("etcd: " + message)
	for _, f := range fields {
		if cause, ok := f.Interface.(error); ok {
			described = fmt.Errorf("%w: %w", described, cause)
		}
	}
	return described
}

// core passes on the errors that etcd survives.
type core struct {
	zapcore.LevelEnabler
	monitor *monitor
}

func (c core) With([]zapcore.Field) zapcore.Core { return c }
func (c core) Sync() error                       { return nil }

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	if entry.Level < zapcore.PanicLevel && c.monitor.serving.Load() {
		c.monitor.log.Error("the catalog met an error", "cause", describe(entry.Message, fields))
	}
	return nil
}

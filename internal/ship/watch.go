package ship

import (
	"context"
	"log/slog"
	"sync"

	"github.com/fsnotify/fsnotify"

	"github.com/tidemark-log/tidemark/core/ship"
	"github.com/tidemark-log/tidemark/internal/connection"
)

// A watcher tells a shipper at once of changes that its scans would find within seconds. So it may fail.
type watcher struct {
	notices *fsnotify.Watcher
	log     *slog.Logger
	warning sync.Once
}

// watch runs a watcher until ctx ends.
func watch(ctx context.Context, conn *connection.Conn, shipper *ship.Shipper, log *slog.Logger) *watcher {
	w := &watcher{log: log}
	notices, err := fsnotify.NewWatcher()
	if err != nil {
		w.warn(err)
		return nil
	}
	w.notices = notices
	go func() {
		defer notices.Close()
		for {
			tell := shipper.Moved
			select {
			case <-ctx.Done():
				return
			case <-notices.Errors: // Notices were dropped.
			case notice := <-notices.Events:
				if notice.Op&^(fsnotify.Write|fsnotify.Chmod) == 0 {
					tell = func() { shipper.Written(notice.Name) }
				}
			}
			_ = conn.Process().Run(ctx, tell) // It fails only once the shipper has stopped.
		}
	}()
	return w
}

// add may be repeated, and w may be nil.
func (w *watcher) add(dir string) {
	if w == nil {
		return
	}
	if err := w.notices.Add(dir); err != nil && err != fsnotify.ErrClosed {
		w.warn(err)
	}
}

func (w *watcher) warn(cause error) {
	w.warning.Do(func() {
		w.log.Warn("some changes will be noticed only after a few seconds; raise the limits in /proc/sys/fs/inotify", "cause", cause)
	})
}

package session

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
)

// reservation is what a reader has been allowed by the function given to ReserveWith.
type reservation struct {
	env     env.Env
	reserve func(bytes int) error // nil if the reader needs no leave
	bytes   int
}

// resize blocks while that function does.
func (r *reservation) resize(bytes int) error {
	if r.reserve == nil || bytes == r.bytes {
		return nil
	}
	reserve := r.reserve
	err := env.Do(r.env, func() error { return reserve(bytes) })
	if err == nil {
		r.bytes = bytes
	}
	return err
}

// room returns the size of the largest reply that a reader takes once it has reserved so much for it. To a server, 0 means any.
func (r *reservation) room(reserved uint64) uint64 {
	if r.reserve == nil {
		return 0
	}
	return max(reserved, budget.FreeBytes)
}

// letGo drops the page that the caller has finished with, but for its last event, from which a new cut would go on.
func (r *Replay) letGo() error {
	if r.memory.reserve == nil {
		return nil
	}
	r.fetched, r.returnedIn = nil, nil
	if r.ended {
		r.previous, r.after = event.Block{}, nil
		return nil
	}
	last, story := r.after, r.afterFrom
	for rest := r.previous; len(rest.Records) > 0; {
		last, story = rest.Pop()
	}
	if len(last) > budget.FreeBytes {
		return nil // its page stays, and so does the room for that
	}
	if len(r.previous.Records) > 0 {
		r.previous = event.Block{Records: event.Records(slices.Clone(last)), Story: story}
	}
	return r.memory.resize(0)
}

// grantRoom reserves room for one feed that needs it, and otherwise none. The inbox is empty, and the caller has finished with all before.
func (f *Follow) grantRoom() error {
	if f.granted != nil {
		return nil
	}
	if err := f.Replay.memory.resize(0); err != nil || len(f.needy) == 0 || len(f.inbox) > 0 {
		return err
	}
	feed := f.needy[0]
	if err := f.Replay.memory.resize(int(feed.needs)); err != nil {
		return err
	}
	f.needy, f.granted = slices.Delete(f.needy, 0, 1), feed
	f.changed.Broadcast()
	return nil
}

// awaitRoom returns the room for a feed's next reply, once the follower has it.
func (f *Follow) awaitRoom(feed *feed) uint64 {
	memory := &f.Replay.memory
	if memory.reserve == nil || feed.needs <= budget.FreeBytes {
		return memory.room(0)
	}
	f.needy = append(f.needy, feed)
	f.changed.Broadcast()
	for f.granted != feed && f.err == nil {
		f.changed.Wait()
	}
	feed.heardAt = f.session.env.Now() // the wait was not the keeper's fault
	return feed.needs
}

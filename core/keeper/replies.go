package keeper

import (
	"time"

	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/rpc"
)

// keepReplyFor is how long a follower's reply stays in memory while others need the room.
// It is kept only in case it is lost on its way.
const keepReplyFor = 250 * time.Millisecond

// nextReply returns how many of the queued batches make the next reply, and their size.
// A room of 0 sets no limit but a page's.
func (sub *subscription) nextReply(room uint64) (batches, size int) {
	for _, f := range sub.queue {
		if size >= int(sub.keeper.settings.PageBytes) || room > 0 && uint64(size)+uint64(f.size) > room {
			break
		}
		batches, size = batches+1, size+int(f.size)
	}
	return batches, size
}

// roomForReply returns how many batches the next reply may have, which is none
// if the keeper gets no room for them in time.
func (sub *subscription) roomForReply(room uint64) int {
	batches, size := sub.nextReply(room)
	if size > budget.FreeBytes && !sub.memory.Take(size, sub.keeper.env.Now().Add(rpc.LongPoll)) {
		return 0
	}
	return min(batches, len(sub.queue)) // a subscription that has ended has none
}

func (sub *subscription) dropReply() {
	sub.reply, sub.body = nil, nil
	sub.memory.Give(sub.memory.Bytes())
}

// largest returns the size of the pin's largest batch, by which the player knows what room its pages need.
func (p *pin) largest() (size uint64) {
	for _, b := range p.batches {
		size = max(size, uint64(b.size))
	}
	return size
}

package repair

// queue is the reason why an object needs work. The lower is the more urgent.
type queue uint8

const (
	noQueue       queue = iota
	clientWaits         // a reader has to rebuild a data part
	lastOfMany          // no redundancy is left, of a level of 2 or more
	lastOfTwo           // no redundancy is left, of a level of 1
	lastOnRegular       // all the redundancy is on marked disks
	restOnMarked        // some of it is
	converting          // two formats coexist
	undergoal           // or in the wrong format
	surplus             // or badly spread
	mislabelled         // and a better placement exists
	condemned           // doomed objects: a line apart, with no bound and no pause
)

const (
	// reservedShare is the part of the capacity that every queue may always have.
	reservedShare = 100
	// blockingLength is the length from which conversions and surplus hold back the scan.
	blockingLength = 1000
)

// urgent reports whether the queue's work may go to restricted stores.
func (q queue) urgent() bool { return q <= lastOfTwo }

// line is one queue's entries, linked through the objects themselves.
type line struct {
	head, tail *object
	len        int
	untried    int // how many have not been examined since anything changed
}

type queues struct {
	lines    [condemned + 1]line
	capacity int
}

// offer gives an object an entry in q, unless it has one as urgent or there is
// no room.
func (qs *queues) offer(o *object, q queue) {
	if o.queue != noQueue && o.queue <= q {
		return
	}
	if o.queue == noQueue && !qs.makeRoom(q) {
		return
	}
	qs.remove(o)
	qs.push(o, q)
	qs.lines[q].untried = qs.lines[q].len
}

func (qs *queues) makeRoom(q queue) bool {
	reserved := qs.capacity / reservedShare
	if q == condemned || qs.total() < qs.capacity || qs.lines[q].len <= reserved {
		return true
	}
	for victim := mislabelled; victim > q; victim-- {
		if l := &qs.lines[victim]; l.len > reserved {
			qs.remove(l.head)
			return true
		}
	}
	return false
}

func (qs *queues) total() (n int) {
	for q := clientWaits; q <= mislabelled; q++ {
		n += qs.lines[q].len
	}
	return n
}

func (qs *queues) push(o *object, q queue) {
	l := &qs.lines[q]
	o.queue, o.prev = q, l.tail
	if l.tail == nil {
		l.head = o
	} else {
		l.tail.next = o
	}
	l.tail = o
	l.len++
}

func (qs *queues) remove(o *object) {
	if o.queue == noQueue {
		return
	}
	l := &qs.lines[o.queue]
	if o.prev == nil {
		l.head = o.next
	} else {
		o.prev.next = o.next
	}
	if o.next == nil {
		l.tail = o.prev
	} else {
		o.next.prev = o.prev
	}
	o.queue, o.prev, o.next = noQueue, nil, nil
	l.len--
}

// blockedAbove reports whether a queue more urgent than q holds back the scan.
func (qs *queues) blockedAbove(q queue) bool {
	for above := clientWaits; above < q; above++ {
		least := 1
		if above == converting || above == surplus {
			least = blockingLength
		}
		if qs.lines[above].len >= least {
			return true
		}
	}
	return false
}

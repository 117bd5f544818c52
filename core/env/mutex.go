package env

// Mutex keeps other tasks out of a stretch of code that blocks. Tasks get it
// in the order in which they asked.
type Mutex struct {
	changed       Cond
	next, serving uint64
}

// NewMutex returns an unlocked Mutex.
func NewMutex(t Tasks) *Mutex { return &Mutex{changed: t.NewCond()} }

// Lock blocks until the caller has the mutex.
func (m *Mutex) Lock() {
	ticket := m.next
	m.next++
	for m.serving != ticket {
		m.changed.Wait()
	}
}

// Unlock passes the mutex on.
func (m *Mutex) Unlock() {
	m.serving++
	m.changed.Broadcast()
}

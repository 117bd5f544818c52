package session

import (
	"cmp"
	"hash/fnv"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Load is a writer's appends under keys that come from a name, so that doing
// them again stores nothing twice.
type Load struct {
	writer *Writer
	name   string
	client uint64
	first  *wire.LoadReply // nil until a line without a time has needed it
}

// Load begins a named load, or begins it again.
func (w *Writer) Load(name string) (*Load, error) {
	if name == "" || wire.Text(name) != name {
		return nil, errs.New(errs.InvalidArgument, "a load needs a name, in UTF-8")
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return &Load{writer: w, name: name, client: event.LoadClient(hash.Sum64())}, nil
}

// Begin gives the load the time for its lines that have none, unless it has one already. It returns the time that holds.
func (l *Load) Begin(at int64) (int64, error) {
	w, story := l.writer, l.writer.story
	first, err := ask(w.session, wire.BeginLoad, &wire.LoadRequest{Story: story, Name: l.name, Now: at})
	if err != nil {
		return 0, err
	}
	if w.story == story { // or else it has been acquired again meanwhile
		w.story = first.Story
	}
	l.first = first
	return first.Started, nil
}

// Began returns the load's time, if the catalog has one.
func (l *Load) Began() (at int64, found bool, err error) {
	first, err := ask(l.writer.session, wire.BeginLoad, &wire.LoadRequest{Story: l.writer.story, Name: l.name, Peek: true})
	return first.GetStarted(), first.GetStarted() != 0 || first.GetClient() != 0, err
}

// Append is the writer's async Append for the given line of the given part. In
// place of now, it takes the time of the load's first such line ever. Only that needs the catalog.
func (l *Load) Append(part int, line uint32, at uint64, payload []byte) (Ack, error) {
	if part < 0 || part >= event.MaxLoadParts {
		return Ack{}, errs.New(errs.InvalidArgument, "a load has at most %d parts", event.MaxLoadParts)
	}
	if at == Stamp && l.first == nil {
		if _, err := l.Begin(l.writer.session.env.Wall()); err != nil {
			return Ack{}, err
		}
	}
	client := l.client
	if at == Stamp {
		at, client = uint64(max(l.first.Started, 0)), cmp.Or(l.first.Client, client)
	}
	if err := l.writer.admit(payload); err != nil {
		return Ack{}, err
	}
	return l.writer.add(event.Key{Time: at, Client: client + uint64(part), Index: line}, payload, true), nil
}

// noteLoad tells the visor of the load that an event from another archive is of, if that may still be repeated.
func (w *Writer) noteLoad(key event.Key) error {
	const maxNoted = 1 << 16
	if !key.Untimed() || w.loadsNoted[key.Client] || int64(key.Time) < w.session.env.Wall()-int64(wire.LoadMemory) {
		return nil
	}
	if _, err := ask(w.session, wire.BeginLoad, &wire.LoadRequest{Story: w.story, Client: key.Client, Now: int64(key.Time)}); err != nil {
		return err
	}
	if w.loadsNoted == nil || len(w.loadsNoted) == maxNoted {
		w.loadsNoted = map[uint64]bool{}
	}
	w.loadsNoted[key.Client] = true
	return nil
}

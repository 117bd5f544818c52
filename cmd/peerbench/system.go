package main

import "context"

// system is a server with its settings, and a way of loading it.
type system struct {
	name, title string
	kind        kind
	// syncs says that an acknowledged event has been synced.
	syncs bool
	// batchOnly marks a system that differs from another only in how it streams.
	batchOnly bool
	// start starts the trial's server. A codec has none.
	start func(context.Context, *trial) (server, error)
}

type kind int

const (
	ours kind = iota
	limit
	peer
)

// server is a running system with one log. Its connections last until the context of its start ends.
type server interface {
	// stream sends the load as fast as it can, and returns when the system has done all that it does for it.
	stream(context.Context, *load) error
	// connect opens a connection for one writer, or one that many share.
	connect(ctx context.Context, shared bool) (appender, error)
	// replay yields the whole log.
	replay(ctx context.Context, yield func([]byte) error) error
}

// appender returns when the event has been acknowledged.
type appender func(event []byte) error

// followable is a server that can yield each event as it comes, until yield fails or the context ends.
type followable interface {
	follow(ctx context.Context, yield func([]byte) error) error
}

var systems = []system{
	{name: "tidemark", title: "Tidemark", kind: ours, syncs: true, start: startTidemark},
	{name: "minlog", title: "minimal log", kind: limit, syncs: true, start: startMinlog},
}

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
	// small and large are how events of those sizes are streamed.
	small, large pipelining
	// start starts the trial's server. A codec has none.
	start func(context.Context, *trial) (server, error)
	// keepLogs readies the system for the workload logs, if it takes part in that.
	keepLogs func(context.Context, *trial, *corpus) (logStore, error)
}

type kind int

const (
	ours kind = iota
	limit
	peer
)

// server is a running system with one log. Its connections last until the trial ends.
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

// Valkey needs many connections, because it syncs once in each turn of its event
// loop and reads little from one connection in a turn. NATS that syncs does so for
// each message outside an atomic batch, so there more in flight would only queue.
var systems = []system{
	{name: "tidemark", title: "Tidemark", kind: ours, syncs: true, start: startTidemark, keepLogs: tidemarkWith("columns")},
	{name: "tidemark-zstd", title: "Tidemark, columns-zstd", kind: ours, keepLogs: tidemarkWith("columns-zstd")},
	{
		name: "minlog", title: "minimal log", kind: limit, syncs: true, start: startMinlog,
		small: pipelining{8, 32, 1000}, large: pipelining{8, 32, 32},
	},
	{
		name: "valkey", title: "Valkey, syncing", kind: peer, syncs: true, start: startValkey,
		small: pipelining{50, 2, 500}, large: pipelining{50, 2, 32},
	},
	{
		name: "nats-sync", title: "NATS, syncing", kind: peer, syncs: true, start: natsWith(async),
		small: pipelining{1, 4, 50}, large: pipelining{1, 4, 50},
	},
	{
		name: "nats-sync-atomic", title: "NATS, syncing, atomic batches", kind: peer, syncs: true, batchOnly: true, start: natsWith(atomicBatches),
		small: pipelining{2, 1, 10000}, large: pipelining{2, 1, 1000},
	},
	{
		name: "nats-sync-fast", title: "NATS, syncing, fast batches", kind: peer, syncs: true, batchOnly: true, start: natsWith(fastBatches),
		small: pipelining{1, 4, 50}, large: pipelining{1, 4, 50},
	},
	{
		name: "nats", title: "NATS, not syncing", kind: peer, start: natsWith(async),
		small: pipelining{1, 4, 1000}, large: pipelining{1, 4, 250},
	},
	{
		name: "nats-atomic", title: "NATS, not syncing, atomic batches", kind: peer, batchOnly: true, start: natsWith(atomicBatches),
		small: pipelining{2, 1, 10000}, large: pipelining{2, 1, 1000},
	},
	{
		name: "nats-fast", title: "NATS, not syncing, fast batches", kind: peer, batchOnly: true, start: natsWith(fastBatches),
		small: pipelining{2, 4, 1000}, large: pipelining{2, 4, 250},
	},
	{name: "libhdf5", title: "libhdf5", kind: peer},
	{name: "rg", title: "zstd files and rg -z", kind: peer, keepLogs: keepZstdFiles},
	{name: "victorialogs", title: "VictoriaLogs", kind: peer, keepLogs: startVictoriaLogs},
}

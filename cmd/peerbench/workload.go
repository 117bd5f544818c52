package main

import (
	"context"
	"slices"
	"time"
)

// A row is one table of the report.
const (
	rowAppend      = "append"
	rowReplay      = "replay"
	rowReplayAgain = "replay-again"
	rowAppendLarge = "append-4k"
	rowOne         = "one"
	rowWriters     = "writers"
	rowShared      = "writers-shared"
	rowFollow      = "follow"
	rowCodecWrite  = "codec-write"
	rowCodecRead   = "codec-read"
	rowSustained   = "writers-minute"
	rowStories     = "stories"
	rowTenth       = "tenth"
	rowLong        = "long"
	rowRangeCold   = "range-cold"
	rowRange       = "range"
)

type row struct{ name, title string }

// workload is what one trial does. It fills one row or several.
type workload struct {
	rows []row
	on   func(system) bool
	run  func(context.Context, *trial) error
	// long ones have --long-rounds.
	long bool
}

var workloads = []workload{
	{rows: []row{{rowAppend, "Appends of 128 B"}, {rowReplay, "Replay of 128 B"}, {rowReplayAgain, "The same replay again, from memory"}}, on: isLog, run: appendAndReplay},
	{rows: []row{{rowAppendLarge, "Appends of 4 KiB"}}, on: isLog, run: appendLarge},
	{rows: []row{{rowOne, "One append at a time"}}, on: takesWriters, run: waitingWriters(rowOne, 1, false, waitingTime)},
	{rows: []row{{rowWriters, "256 waiting writers, a connection each"}}, on: takesWriters, run: waitingWriters(rowWriters, writers, false, waitingTime)},
	{rows: []row{{rowShared, "256 waiting writers on one connection"}}, on: takesWriters, run: waitingWriters(rowShared, writers, true, waitingTime)},
	{rows: []row{{rowFollow, "From an append's start to a follower"}}, on: takesFollowers, run: followWriter},
	{rows: []row{{rowCodecWrite, "Writing an HDF5 file"}, {rowCodecRead, "Reading an HDF5 file"}}, on: hasCodec, run: compareCodecs},
	{
		rows: []row{{rowSustained, "256 waiting writers, a connection each, for a minute"}},
		on:   syncsEachWriter, run: waitingWriters(rowSustained, writers, false, time.Minute), long: true,
	},
	{rows: logRows(), on: keepsLogs, run: searchLogs, long: true},
	{rows: []row{{rowStories, "Appends to 10,000 stories"}}, on: isOurs, run: appendToManyStories, long: true},
	{rows: []row{{rowTenth, "Appends of 10 million events"}}, on: isOurs, run: appendTenth, long: true},
	{
		rows: []row{{rowLong, "Appends of 100 million events"}, {rowRangeCold, "Ranges of 100 of those, from the disk"}, {rowRange, "The same ranges, from the page cache"}},
		on:   isOurs, run: appendLongStory, long: true,
	},
}

func isOurs(s system) bool          { return s.kind == ours && isLog(s) }
func hasCodec(s system) bool        { return isOurs(s) || !isLog(s) && !keepsLogs(s) }
func keepsLogs(s system) bool       { return s.keepLogs != nil }
func isLog(s system) bool           { return s.start != nil }
func takesWriters(s system) bool    { return isLog(s) && !s.batchOnly }
func syncsEachWriter(s system) bool { return takesWriters(s) && s.syncs }
func takesFollowers(s system) bool  { return takesWriters(s) && s.kind != limit }

func allRows() (rows []row) {
	for _, w := range workloads {
		rows = append(rows, w.rows...)
	}
	return rows
}

func (w workload) has(name string) bool {
	return slices.ContainsFunc(w.rows, func(r row) bool { return r.name == name })
}

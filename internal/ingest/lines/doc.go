// Package lines turns text into events and events into text.
//
// A [Reader] splits a stream into records and finds the time of each, as
// [Options] say. It never guesses where a guess could misdate an event: it
// returns an [Error] that names the line and what to do. A [Writer] prints
// events, and [ParseTime] reads the times that people type.
//
// This package is implementation and may change.
package lines

package main

import (
	"math"
	"slices"
	"time"
)

// sample is one round of one row on one system. A figure that was not measured is 0.
type sample struct {
	Row     string  `json:"row"`
	System  string  `json:"system"`
	Round   int     `json:"round"`
	Events  uint64  `json:"events"`
	Seconds float64 `json:"seconds"`
	// CutShort says that a time limit ended the load before its volume was sent.
	CutShort  bool    `json:"cut_short,omitempty"`
	P50       float64 `json:"p50_seconds,omitempty"`
	P99       float64 `json:"p99_seconds,omitempty"`
	ServerCPU float64 `json:"server_cpu_seconds_per_million,omitempty"`
	ClientCPU float64 `json:"client_cpu_seconds_per_million,omitempty"`
	PeakBytes float64 `json:"peak_resident_bytes,omitempty"`
	DiskBytes float64 `json:"disk_bytes,omitempty"`
}

func (s *sample) perMillion(cpu time.Duration) float64 {
	return cpu.Seconds() * 1e6 / float64(s.Events)
}

func (s *sample) setLatencies(all []time.Duration) {
	if len(all) == 0 {
		return
	}
	slices.Sort(all)
	rank := func(share float64) float64 { return all[int(math.Ceil(share*float64(len(all))))-1].Seconds() }
	s.P50, s.P99 = rank(0.5), rank(0.99)
}

// figure is a number that a sample has.
type figure func(sample) float64

func rate(s sample) float64      { return float64(s.Events) / s.Seconds }
func seconds(s sample) float64   { return s.Seconds }
func p50(s sample) float64       { return s.P50 }
func p99(s sample) float64       { return s.P99 }
func serverCPU(s sample) float64 { return s.ServerCPU }
func clientCPU(s sample) float64 { return s.ClientCPU }
func peak(s sample) float64      { return s.PeakBytes }

// spread is a figure over the rounds. It is zero if there were none.
type spread struct{ least, median, most float64 }

func spreadOf(rounds []sample, f figure) spread {
	if len(rounds) == 0 {
		return spread{}
	}
	var all []float64
	for _, s := range rounds {
		all = append(all, f(s))
	}
	slices.Sort(all)
	return spread{all[0], (all[len(all)/2] + all[(len(all)-1)/2]) / 2, all[len(all)-1]}
}

package main

import (
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"
)

//go:embed embedded/chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

// The chart is two columns of panels, each with its own linear scale from 0. Sizes are in pixels.
const (
	panelWidth  = 504
	labelWidth  = 240
	longestBar  = 185
	headHeight  = 56
	lineHeight  = 20
	chartMargin = 12
)

var chartedRows = []string{rowAppend, rowAppendLarge, rowReplay, rowOne, rowWriters, rowShared}

type (
	chart struct {
		Width, Height int
		Panels        []panel
		Notes         []note
	}
	panel struct {
		X, Y        int
		Title, Unit string
		Bars        []bar
	}
	bar struct {
		Y, Least, Median, Most int
		Label, Value, Fill     string
	}
	note struct {
		Y    int
		Text string
	}
)

func (r *report) writeChart(w io.Writer) error {
	var panels []panel
	for _, row := range allRows() {
		if p := r.panel(row); len(p.Bars) > 0 && slices.Contains(chartedRows, row.name) {
			panels = append(panels, p)
		}
	}
	c := chart{Width: 2 * panelWidth}
	for pair := range slices.Chunk(panels, 2) {
		lines := 0
		for i, p := range pair {
			p.X, p.Y, lines = i*panelWidth+labelWidth, c.Height+headHeight, max(lines, len(p.Bars))
			c.Panels = append(c.Panels, p)
		}
		c.Height += headHeight + lines*lineHeight
	}
	c.Height += chartMargin
	for _, text := range append([]string{"Bars are medians, and lines the range of the rounds. " + r.Machine + "."}, r.caveats()...) {
		c.Height += lineHeight
		c.Notes = append(c.Notes, note{c.Height, text})
	}
	c.Height += chartMargin
	return chartTemplate.Execute(w, c)
}

func (r *report) panel(row row) panel {
	p, f, format := panel{Title: row.title, Unit: "events a second; more is better"}, figure(rate), count
	if row.name == rowOne {
		p.Unit, f, format = "p50; less is better", p50, duration
	}
	most := 0.0
	for _, s := range systems {
		most = max(most, spreadOf(r.rounds(row.name, s.name), f).most)
	}
	pixels := func(x float64) int { return int(math.Ceil(x / most * longestBar)) }
	for _, s := range systems {
		if v := spreadOf(r.rounds(row.name, s.name), f); v.median > 0 {
			fill := [...]string{ours: "#0b7bc1", limit: "#d0d7de", peer: "#e8a33d"}[s.kind]
			p.Bars = append(p.Bars, bar{len(p.Bars) * lineHeight, pixels(v.least), pixels(v.median), pixels(v.most), s.title, format(v.median), fill})
		}
	}
	return p
}

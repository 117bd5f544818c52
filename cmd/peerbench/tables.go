package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// table's first line is its head.
type table struct {
	title string
	lines [][]string
}

type column struct {
	head      string
	figure    figure
	format    func(float64) string
	withRange bool
}

var columns = []column{
	{"events a second", rate, count, true},
	{"p50", p50, duration, true},
	{"p99", p99, duration, false},
	{"server CPU s/M", serverCPU, count, false},
	{"client CPU s/M", clientCPU, count, false},
	{"peak MiB", func(s sample) float64 { return s.PeakBytes / (1 << 20) }, count, false},
	{"disk MiB", func(s sample) float64 { return s.DiskBytes / (1 << 20) }, count, false},
	{"events", func(s sample) float64 { return float64(s.Events) }, count, false},
}

// count keeps three digits.
func count(x float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", x), 64) // it is a number
	return humanize.Commaf(rounded)
}

func duration(seconds float64) string {
	value, prefix := humanize.ComputeSI(seconds)
	return count(value) + " " + prefix + "s"
}

func (c column) cell(rounds []sample) string {
	switch s := spreadOf(rounds, c.figure); {
	case s.median == 0:
		return ""
	case c.withRange && len(rounds) > 1:
		return fmt.Sprintf("%s (%s–%s)", c.format(s.median), c.format(s.least), c.format(s.most))
	default:
		return c.format(s.median)
	}
}

// rowTable has a line for each system that was measured, and the columns that any of them fills.
func (r *report) rowTable(row row) table {
	filled := slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return !slices.ContainsFunc(r.Samples, func(s sample) bool { return s.Row == row.name && c.figure(s) > 0 })
	})
	head := []string{"system"}
	for _, c := range filled {
		if row.name == rowCodecWrite || row.name == rowCodecRead {
			c.head = strings.TrimPrefix(c.head, "client ")
		}
		head = append(head, c.head)
	}
	t := table{row.title, [][]string{head}}
	for _, s := range systems {
		rounds := r.rounds(row.name, s.name)
		if len(rounds) == 0 {
			continue
		}
		line := []string{s.title}
		for _, c := range filled {
			line = append(line, c.cell(rounds))
		}
		if slices.ContainsFunc(rounds, isCutShort) {
			line[len(line)-1] += ", by time"
		}
		t.lines = append(t.lines, line)
	}
	return t
}

// logsTable has a line for each row of the workload logs, and a column for each system.
func (r *report) logsTable() table {
	measured := slices.DeleteFunc(slices.Clone(systems), func(s system) bool { return len(r.rounds(rowLogsDisk, s.name)) == 0 })
	t := table{"A cluster's logs", [][]string{{""}}}
	for _, s := range measured {
		t.lines[0] = append(t.lines[0], s.title)
	}
	add := func(title string, c column, samplesOf func(system string) []sample) {
		line := []string{title}
		for _, s := range measured {
			line = append(line, c.cell(samplesOf(s.name)))
		}
		if strings.Join(line[1:], "") != "" {
			t.lines = append(t.lines, line)
		}
	}
	megabytes := func(bytes float64) string { return count(bytes/1e6) + " MB" }
	for _, row := range logRows() {
		c := column{figure: seconds, format: duration}
		if row.name == rowLogsDisk {
			c = column{figure: onDisk, format: megabytes}
		}
		add(row.title, c, func(system string) []sample { return r.rounds(row.name, system) })
	}
	add("the server's peak memory", column{figure: peak, format: func(bytes float64) string { return count(bytes/(1<<20)) + " MiB" }}, func(system string) (last []sample) {
		for _, s := range r.Samples {
			if s.System == system && strings.HasPrefix(s.Row, rowLogs) && s.PeakBytes > 0 {
				last = []sample{s}
			}
		}
		return last
	})
	return t
}

func onDisk(s sample) float64 { return s.DiskBytes }

func (r *report) tables() (all []table) {
	for _, row := range allRows() {
		if !slices.Contains(logRows(), row) {
			all = append(all, r.rowTable(row))
		}
	}
	all = append(all, r.logsTable())
	verdicts := table{"Targets", [][]string{{"target", "against", "ratio", "needs", "verdict"}}}
	for _, v := range r.Verdicts {
		word := "missed"
		if v.Met {
			word = "met"
		}
		verdicts.lines = append(verdicts.lines, []string{v.Target, v.Against, count(v.Ratio), v.Needs, word})
	}
	return slices.DeleteFunc(append(all, verdicts), func(t table) bool { return len(t.lines) == 1 })
}

// footer says what was measured, and how.
func (r *report) footer() string {
	return strings.Join(append([]string{
		"Figures are medians, with the range of the rounds in brackets. CPU s/M is CPU seconds for a million events.",
		fmt.Sprintf("Measured in %.0f s on %s.", r.Seconds, strings.Join(append([]string{r.Machine}, r.Versions...), "; ")),
	}, r.caveats()...), "\n")
}

func (r *report) writeText(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, t := range r.tables() {
		fmt.Fprintln(aligned, t.title)
		for _, line := range t.lines {
			fmt.Fprintln(aligned, "  "+strings.Join(line, "\t"))
		}
		fmt.Fprintln(aligned)
	}
	fmt.Fprintln(aligned, r.footer())
	return aligned.Flush()
}

func (r *report) writeMarkdown(w io.Writer) error {
	var text bytes.Buffer
	for _, t := range r.tables() {
		fmt.Fprintf(&text, "### %s\n\n", t.title)
		for i, line := range t.lines {
			fmt.Fprintf(&text, "| %s |\n", strings.Join(line, " | "))
			if i == 0 {
				fmt.Fprintf(&text, "|%s\n", strings.Repeat("---|", len(line)))
			}
		}
		fmt.Fprintln(&text)
	}
	fmt.Fprintln(&text, r.footer())
	_, err := text.WriteTo(w)
	return err
}

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// writeStores writes the part of status that is about stores, if the cluster has any.
func writeStores(b *bytes.Buffer, s admin.Status) {
	r := s.Repair
	if r == nil {
		return
	}
	b.WriteByte('\n')
	_ = writeTable(b, storeRows(s.Stores)) // A buffer does not fail.
	fmt.Fprintf(b, "objects: %d, of which %d missing, %d endangered, %d under their level, %d off their class, %d as copies for want of stores\n",
		r.Objects, r.Missing, r.Endangered, r.Undergoal, r.OffClass, r.Unencoded)
	fmt.Fprintf(b, "repair: queues 1 to 9 hold %s; %s and %s under way; the planner is %s\n",
		strings.Trim(fmt.Sprint(r.Queues), "[]"), counted(r.Transfers, "transfer"), counted(r.Deletions, "deletion"), cell(r.Planner))
	for _, reason := range r.Paused {
		fmt.Fprintf(b, "repair is paused: %s\n", cmp.Or(pauseReasons[reason], cell(reason)))
	}
	for _, o := range r.AtRisk {
		if o.Level < 0 {
			fmt.Fprintf(b, "%s is missing\n", cell(o.Path))
		} else {
			fmt.Fprintf(b, "%s can lose %s, and its class asks for %d\n", cell(o.Path), counted(uint64(o.Level), "store"), o.Wanted)
		}
	}
}

var pauseReasons = map[string]string{
	"delayed":     "the planner is new, and waits for planner.replications_delay_init",
	"settling":    "a store has come or gone, and the planner is still taking that in",
	"maintenance": "every store that is away is in maintenance",
}

// cell returns text that others have chosen, without a tab or a newline to break a table.
func cell(text string) string { return cmp.Or(lines.Escape(strings.ReplaceAll(text, "\t", " ")), "-") }

const storeHeading = "STORE\tADDRESS\tSTATE\tLABELS\tLOCATION"

func storeColumns(s admin.Store) string {
	state := s.State
	if s.Maintenance {
		state += ", maintenance"
	}
	if !s.MaintenanceUntil.IsZero() {
		state += " until " + s.MaintenanceUntil.Format(time.RFC3339)
	}
	return strings.Join([]string{s.ID, cell(s.Address), state, cell(s.Labels), cell(s.Location)}, "\t")
}

func spaceUsed(s admin.Store, disks ...admin.Disk) string {
	if s.State == "down" {
		return "-\t-"
	}
	var sum admin.Disk
	for _, d := range disks {
		sum.Pieces, sum.Used, sum.Total = sum.Pieces+d.Pieces, sum.Used+d.Used, sum.Total+d.Total
	}
	return fmt.Sprintf("%d\t%s of %s", sum.Pieces, humanize.IBytes(uint64(sum.Used)), humanize.IBytes(uint64(sum.Total)))
}

// storeRows has a row for each store.
func storeRows(stores []admin.Store) []string {
	rows := []string{storeHeading + "\tPIECES\tUSED\tDETAIL"}
	for _, s := range stores {
		detail := counted(uint64(len(s.Disks)), "disk")
		if marked := slices.DeleteFunc(slices.Clone(s.Disks), func(d admin.Disk) bool { return !d.Marked }); len(marked) > 0 {
			detail += fmt.Sprintf(", %d marked", len(marked))
		}
		if s.Problem != "" {
			detail += "; " + cell(s.Problem)
		}
		rows = append(rows, storeColumns(s)+"\t"+spaceUsed(s, s.Disks...)+"\t"+detail)
	}
	return rows
}

// diskRows has a row for each disk, and after them the stores' problems.
func diskRows(stores []admin.Store) []string {
	rows, problems := []string{storeHeading + "\tDISK\tPIECES\tUSED\tMARK"}, []string{}
	for _, s := range stores {
		if len(s.Disks) == 0 {
			rows = append(rows, storeColumns(s)+"\t-\t-\t-\t-")
		}
		for _, d := range s.Disks {
			rows = append(rows, strings.Join([]string{storeColumns(s), cell(d.Path), spaceUsed(s, d), markOf(d)}, "\t"))
		}
		if s.Problem != "" {
			problems = append(problems, fmt.Sprintf("store %s: %s", s.ID, cell(s.Problem)))
		}
	}
	return append(rows, problems...)
}

func markOf(d admin.Disk) string {
	switch {
	case d.SafeToPull:
		return "safe to pull"
	case d.Marked:
		return "draining"
	default:
		return "-"
	}
}

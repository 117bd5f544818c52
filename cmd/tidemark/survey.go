package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// writeStores writes the part of status that is about stores, if the cluster has any.
func (s statusJSON) writeStores(b *bytes.Buffer) {
	r := s.Repair
	if r == nil {
		return
	}
	b.WriteByte('\n')
	_ = writeTable(b, storeRows(s.Stores)) // a buffer does not fail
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

func hexID(id uint64) string { return strconv.FormatUint(id, 16) }

type storeJSON struct {
	ID               string     `json:"id"`
	Address          string     `json:"address"`
	State            string     `json:"state"`
	Labels           string     `json:"labels"`
	Location         string     `json:"location"`
	Maintenance      bool       `json:"maintenance"`
	MaintenanceUntil time.Time  `json:"maintenance_until,omitzero"`
	Problem          string     `json:"problem,omitempty"`
	Disks            []diskJSON `json:"disks"`
}

type diskJSON struct {
	ID         string `json:"id"`
	Path       string `json:"path"`
	Pieces     uint64 `json:"pieces"`
	Used       int64  `json:"used_bytes"`
	Total      int64  `json:"total_bytes"`
	Marked     bool   `json:"marked"`
	SafeToPull bool   `json:"safe_to_pull"`
}

func storesReport(survey *wire.Survey) (stores []storeJSON) {
	settled := isSettled(survey)
	for _, s := range survey.GetStores() {
		e := s.Entry
		report := storeJSON{
			ID: hexID(e.Id), Address: e.HostPort(), State: storeState(s), Labels: e.Labels, Location: e.Location,
			Maintenance: s.Maintenance, Problem: s.Problem, Disks: []diskJSON{},
		}
		if s.Maintenance && e.MaintenanceUntil > 0 {
			report.MaintenanceUntil = time.Unix(0, e.MaintenanceUntil).UTC().Truncate(time.Second)
		}
		for _, d := range e.Disks {
			empty := s.Connected && !s.Registering && d.Pieces == 0
			report.Disks = append(report.Disks, diskJSON{hexID(d.Id), d.Path, d.Pieces, d.Used, d.Total, d.Marked, d.Marked && (settled || empty)})
		}
		stores = append(stores, report)
	}
	return stores
}

// isSettled reports whether every object meets its class, towards which marked disks do
// not count. A new planner may not have heard of them all.
func isSettled(s *wire.Survey) bool {
	return s != nil && !s.Reviewing && s.Missing+s.Undergoal+s.OffClass+s.Transfers == 0 &&
		!slices.ContainsFunc(pausesOf(s), func(reason string) bool { return reason != "maintenance" })
}

func pausesOf(s *wire.Survey) []string { return strings.Fields(strings.ReplaceAll(s.Pause, ",", " ")) }

func storeState(s *wire.Survey_Store) string {
	switch {
	case !s.Connected:
		return "down"
	case s.Registering:
		return "registering"
	case s.Problem != "":
		return "failing"
	case s.Overloaded || s.Grace:
		return "overloaded"
	default:
		return "ok"
	}
}

const storeHeading = "STORE\tADDRESS\tSTATE\tLABELS\tLOCATION"

func (s storeJSON) columns() string {
	state := s.State
	if s.Maintenance {
		state += ", maintenance"
	}
	if !s.MaintenanceUntil.IsZero() {
		state += " until " + s.MaintenanceUntil.Format(time.RFC3339)
	}
	return strings.Join([]string{s.ID, cell(s.Address), state, cell(s.Labels), cell(s.Location)}, "\t")
}

func (s storeJSON) usage(disks ...diskJSON) string {
	if s.State == "down" {
		return "-\t-"
	}
	var sum diskJSON
	for _, d := range disks {
		sum.Pieces, sum.Used, sum.Total = sum.Pieces+d.Pieces, sum.Used+d.Used, sum.Total+d.Total
	}
	return fmt.Sprintf("%d\t%s of %s", sum.Pieces, humanize.IBytes(uint64(sum.Used)), humanize.IBytes(uint64(sum.Total)))
}

// storeRows has a row for each store.
func storeRows(stores []storeJSON) []string {
	rows := []string{storeHeading + "\tPIECES\tUSED\tDETAIL"}
	for _, s := range stores {
		detail := counted(uint64(len(s.Disks)), "disk")
		if marked := slices.DeleteFunc(slices.Clone(s.Disks), func(d diskJSON) bool { return !d.Marked }); len(marked) > 0 {
			detail += fmt.Sprintf(", %d marked", len(marked))
		}
		if s.Problem != "" {
			detail += "; " + cell(s.Problem)
		}
		rows = append(rows, s.columns()+"\t"+s.usage(s.Disks...)+"\t"+detail)
	}
	return rows
}

// diskRows has a row for each disk, and after them the stores' problems.
func diskRows(stores []storeJSON) []string {
	rows, problems := []string{storeHeading + "\tDISK\tPIECES\tUSED\tMARK"}, []string{}
	for _, s := range stores {
		if len(s.Disks) == 0 {
			rows = append(rows, s.columns()+"\t-\t-\t-\t-")
		}
		for _, d := range s.Disks {
			rows = append(rows, strings.Join([]string{s.columns(), cell(d.Path), s.usage(d), d.mark()}, "\t"))
		}
		if s.Problem != "" {
			problems = append(problems, fmt.Sprintf("store %s: %s", s.ID, cell(s.Problem)))
		}
	}
	return append(rows, problems...)
}

func (d diskJSON) mark() string {
	switch {
	case d.SafeToPull:
		return "safe to pull"
	case d.Marked:
		return "draining"
	default:
		return "-"
	}
}

type repairJSON struct {
	Planner    string     `json:"planner"`
	Paused     []string   `json:"paused"`
	Reviewing  bool       `json:"reviewing"`
	Queues     []uint64   `json:"queues"`
	Objects    uint64     `json:"objects"`
	Missing    uint64     `json:"missing"`
	Endangered uint64     `json:"endangered"`
	Undergoal  uint64     `json:"undergoal"`
	OffClass   uint64     `json:"off_class"`
	Unencoded  uint64     `json:"unencoded"`
	Transfers  uint64     `json:"transfers"`
	Deletions  uint64     `json:"deletions"`
	AtRisk     []riskJSON `json:"objects_at_risk"`
}

type riskJSON struct {
	Path   string `json:"path"`
	Level  int32  `json:"level"`
	Wanted int32  `json:"wanted"`
}

func repairReport(s *wire.Survey) *repairJSON {
	if s == nil {
		return nil
	}
	report := &repairJSON{
		Planner: s.Planner.GetAddress(), Paused: pausesOf(s), Reviewing: s.Reviewing, Queues: s.Queues, Objects: s.Objects,
		Missing: s.Missing, Endangered: s.Endangered, Undergoal: s.Undergoal, OffClass: s.OffClass, Unencoded: s.Unencoded,
		Transfers: s.Transfers, Deletions: s.Deletions, AtRisk: []riskJSON{},
	}
	for _, r := range s.Risks {
		report.AtRisk = append(report.AtRisk, riskJSON{r.Path, r.Level, r.Wanted})
	}
	return report
}

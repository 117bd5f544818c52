package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

func newStatusCommand() *cobra.Command {
	var (
		t      target
		format string
		check  bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each member, what it holds and what is failing",
		Args:  names(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if err := checkFormat(format, "text", "json"); err != nil {
				return err
			}
			return t.run(func(ctx context.Context, c *client.Client) error {
				status, err := takeStatus(ctx, c)
				if err != nil {
					return err
				}
				if format == "json" {
					err = printJSON(status)
				} else {
					_, err = stdout.Write(status.text())
				}
				if check && status.AtRisk {
					return fmt.Errorf("data is at risk: %s", strings.Join(status.Risks, "; "))
				}
				return err
			})
		},
	}
	cmd.Flags().StringVarP(&format, "output", "o", "text", "print as `FORMAT`: text or json")
	cmd.Flags().BoolVar(&check, "check", false, "exit with status 1 when data is at risk")
	t.register(cmd)
	return cmd
}

func takeStatus(ctx context.Context, c *client.Client) (statusJSON, error) {
	report, err := inSession(ctx, c, health.Examine)
	if err != nil {
		return statusJSON{}, err
	}
	status := statusJSON{AtRisk: len(report.Problems) > 0, Risks: []string{}, Stores: storesReport(report.Survey), Repair: repairReport(report.Survey)}
	for _, p := range report.Problems {
		status.Risks = append(status.Risks, p.Text)
	}
	for _, m := range report.Members {
		status.Members = append(status.Members, memberReport(m))
	}
	return status, nil
}

func (s statusJSON) text() []byte {
	var b bytes.Buffer
	rows := []string{"ROLE\tID\tGROUP\tADDRESS\tSTATE\tSTORIES\tHELD\tDETAIL"}
	for _, m := range s.Members {
		place := "-\t-"
		if m.Role != "visor" {
			place = fmt.Sprintf("%s\t%d", m.ID, m.Group)
		}
		rows = append(rows, strings.Join([]string{m.Role, place, shown(m.Address), m.State, m.columns()}, "\t"))
	}
	_ = writeTable(&b, rows) // a buffer does not fail
	for _, m := range s.Members {
		if c := m.Oldest; c != nil {
			fmt.Fprintf(&b, "keeper %s has held its oldest chunk, of story %q in chronicle %q, for %v: %s\n",
				m.ID, c.Story, c.Chronicle, roundedSeconds(c.Age), shown(c.Reason))
		}
	}
	s.writeStores(&b)
	for _, risk := range s.Risks {
		fmt.Fprintln(&b, "at risk:", shown(risk))
	}
	return b.Bytes()
}

func (m memberJSON) columns() string {
	held := fmt.Sprintf("%d\t%s\t", m.Stories, humanize.IBytes(m.HeldBytes))
	switch {
	case m.State == "down", m.Role == "visor", m.Stage == "drained", m.Stage == "forgotten":
		return "-\t-\t-"
	case m.Role == "keeper":
		return held + fmt.Sprintf("%s, WAL %s of %s, watermark lag %v",
			counted(m.HeldChunks, "chunk"), humanize.IBytes(m.WALBytes), humanize.IBytes(m.WALCapBytes), roundedSeconds(m.WatermarkLag))
	case m.Role == "grapher":
		return held + fmt.Sprintf("%s written, %s merged, %s removed",
			counted(m.Files, "file"), humanize.Comma(int64(m.Compacted)), humanize.Comma(int64(m.Removed)))
	default:
		return "-\t-\t" + counted(m.Replays, "replay") + " running"
	}
}

func roundedSeconds(seconds float64) time.Duration {
	return rounded(time.Duration(seconds * float64(time.Second)))
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

type statusJSON struct {
	AtRisk  bool         `json:"at_risk"`
	Risks   []string     `json:"risks"`
	Members []memberJSON `json:"members"`
	Stores  []storeJSON  `json:"stores,omitempty"`
	Repair  *repairJSON  `json:"repair,omitempty"`
}

type memberJSON struct {
	Role         string     `json:"role"`
	ID           string     `json:"id,omitempty"`
	Group        uint32     `json:"group,omitempty"`
	Address      string     `json:"address"`
	State        string     `json:"state"`
	Stage        string     `json:"stage,omitempty"`
	Problem      string     `json:"problem,omitempty"`
	Stories      uint64     `json:"stories"`
	HeldBytes    uint64     `json:"held_bytes"`
	HeldChunks   uint64     `json:"held_chunks"`
	WALBytes     uint64     `json:"wal_bytes"`
	WALCapBytes  uint64     `json:"wal_cap_bytes"`
	WatermarkLag float64    `json:"watermark_lag_secs"`
	Oldest       *chunkJSON `json:"oldest_chunk,omitempty"`
	Files        uint64     `json:"files_written"`
	Compacted    uint64     `json:"files_compacted"`
	Removed      uint64     `json:"files_removed"`
	Replays      uint64     `json:"replays"`
}

type chunkJSON struct {
	Chronicle string  `json:"chronicle"`
	Story     string  `json:"story"`
	Age       float64 `json:"age_secs"`
	Reason    string  `json:"reason"`
}

func memberReport(each session.MemberStatus) memberJSON {
	m, s := each.Member, each.Status
	report := memberJSON{
		Role: strings.ToLower(m.Role.String()), Group: m.Group, Address: string(each.Addr), State: "ok", Problem: s.GetProblem(),
		Stories: s.GetStories(), HeldBytes: s.GetHeldBytes(), HeldChunks: s.GetHeldChunks(), WALBytes: s.GetWalBytes(),
		WALCapBytes: s.GetWalCapBytes(), WatermarkLag: time.Duration(s.GetWatermarkLagNs()).Seconds(), Files: s.GetFiles(),
		Replays: s.GetReplays(), Compacted: s.GetCompactedFiles(), Removed: s.GetRemovedFiles(),
	}
	if m.Role != wire.Role_VISOR {
		report.ID = hexID(m.Id)
	}
	if m.Role == wire.Role_KEEPER {
		report.Stage = strings.ToLower(m.Stage().String())
	}
	if story := s.GetOldestStory(); story != nil {
		report.Oldest = &chunkJSON{story.Chronicle, story.Name, time.Duration(s.OldestAgeNs).Seconds(), s.OldestReason}
	}
	switch {
	case each.Err != nil:
		report.State, report.Problem = "down", each.Err.Error()
	case m.Stage() != wire.Tenure_SERVING:
		report.State = report.Stage
	case report.Problem != "":
		report.State = "failing"
	}
	return report
}

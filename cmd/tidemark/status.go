package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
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
				members, stores, risks, err := takeStatus(ctx, c)
				if err != nil {
					return err
				}
				if format == "json" {
					err = printJSON(statusReport(members, stores, risks))
				} else {
					_, err = stdout.Write(statusText(members, stores, risks))
				}
				if check && len(risks) > 0 {
					return fmt.Errorf("data is at risk: %s", strings.Join(risks, "; "))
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

func takeStatus(ctx context.Context, c *client.Client) (members []client.Member, stores storesStatus, risks []string, err error) {
	if members, err = c.Status(ctx); err == nil {
		stores, err = takeStock(ctx, c)
	}
	return members, stores, append(risksOf(members), stores.risks()...), err
}

// risksOf lists what keeps events from being taken, archived or replayed.
func risksOf(members []client.Member) []string {
	risks := []string{}
	for _, role := range []string{"keeper", "grapher", "player"} {
		if !slices.ContainsFunc(members, func(m client.Member) bool { return m.Role == role && !hasLeft(m) }) {
			risks = append(risks, "no "+role+" has joined")
		}
	}
	for _, m := range members {
		if m.Err != nil {
			risks = append(risks, fmt.Sprintf("%s does not answer: %v", memberName(m), m.Err))
		} else if m.Problem != "" {
			risks = append(risks, fmt.Sprintf("%s: %s", memberName(m), m.Problem))
		}
	}
	return risks
}

func hasLeft(m client.Member) bool { return m.Stage == "drained" || m.Stage == "forgotten" }

// memberID is as the keeper commands take it.
func memberID(m client.Member) string {
	if m.Role == "visor" {
		return ""
	}
	return strconv.FormatUint(m.ID, 16)
}

func memberName(m client.Member) string { return m.Role + " " + cmp.Or(memberID(m), m.Address) }

func memberState(m client.Member) string {
	switch {
	case m.Err != nil:
		return "down"
	case m.Stage != "" && m.Stage != "serving":
		return m.Stage
	case m.Problem != "":
		return "failing"
	default:
		return "ok"
	}
}

func statusText(members []client.Member, stores storesStatus, risks []string) []byte {
	var b bytes.Buffer
	rows := []string{"ROLE\tID\tGROUP\tADDRESS\tSTATE\tSTORIES\tHELD\tDETAIL"}
	for _, m := range members {
		place := "-\t-"
		if m.Role != "visor" {
			place = fmt.Sprintf("%s\t%d", memberID(m), m.Group)
		}
		rows = append(rows, strings.Join([]string{m.Role, place, shown(m.Address), memberState(m), memberColumns(m)}, "\t"))
	}
	_ = writeTable(&b, rows) // a buffer does not fail
	for _, m := range members {
		if c := m.Oldest; c != nil {
			fmt.Fprintf(&b, "keeper %x has held its oldest chunk, of story %q in chronicle %q, for %v: %s\n",
				m.ID, c.Story, c.Chronicle, rounded(c.Age), shown(c.Reason))
		}
	}
	stores.write(&b)
	for _, risk := range risks {
		fmt.Fprintln(&b, "at risk:", shown(risk))
	}
	return b.Bytes()
}

func memberColumns(m client.Member) string {
	held := fmt.Sprintf("%d\t%s\t", m.Stories, humanize.IBytes(m.HeldBytes))
	switch {
	case m.Err != nil, m.Role == "visor", hasLeft(m):
		return "-\t-\t-"
	case m.Role == "keeper":
		return held + fmt.Sprintf("%s, WAL %s of %s, watermark lag %v",
			counted(m.HeldChunks, "chunk"), humanize.IBytes(m.WALBytes), humanize.IBytes(m.WALCapBytes), rounded(m.WatermarkLag))
	case m.Role == "grapher":
		return held + fmt.Sprintf("%s written, %s merged, %s removed",
			counted(m.Files, "file"), humanize.Comma(int64(m.CompactedFiles)), humanize.Comma(int64(m.RemovedFiles)))
	default:
		return "-\t-\t" + counted(m.Replays, "replay") + " running"
	}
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

func statusReport(members []client.Member, stores storesStatus, risks []string) statusJSON {
	report := statusJSON{AtRisk: len(risks) > 0, Risks: risks, Members: []memberJSON{}, Stores: storesReport(stores.survey), Repair: repairReport(stores.survey)}
	for _, m := range members {
		entry := memberJSON{
			Role: m.Role, ID: memberID(m), Group: m.Group, Address: m.Address, State: memberState(m), Stage: m.Stage, Problem: m.Problem,
			Stories: m.Stories, HeldBytes: m.HeldBytes, HeldChunks: m.HeldChunks, WALBytes: m.WALBytes,
			WALCapBytes: m.WALCapBytes, WatermarkLag: m.WatermarkLag.Seconds(), Files: m.Files, Replays: m.Replays,
			Compacted: m.CompactedFiles, Removed: m.RemovedFiles,
		}
		if m.Err != nil {
			entry.Problem = m.Err.Error()
		}
		if c := m.Oldest; c != nil {
			entry.Oldest = &chunkJSON{c.Chronicle, c.Story, c.Age.Seconds(), c.Reason}
		}
		report.Members = append(report.Members, entry)
	}
	return report
}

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
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show each member, what it holds and what is failing", Args: names(0, 0)}
	format := addFormatFlag(cmd, "text", "json")
	check := cmd.Flags().Bool("check", false, "exit with status 1 when data is at risk")
	return onClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		status, err := admin.TakeStatus(ctx, c)
		if err != nil {
			return err
		}
		if *format == "json" {
			err = printJSON(status)
		} else {
			_, err = stdout.Write(statusText(status))
		}
		if *check && status.AtRisk {
			return fmt.Errorf("data is at risk: %s", strings.Join(status.Risks, "; "))
		}
		return err
	})
}

func statusText(s admin.Status) []byte {
	var b bytes.Buffer
	rows := []string{"ROLE\tID\tGROUP\tADDRESS\tSTATE\tSTORIES\tHELD\tDETAIL"}
	for _, m := range s.Members {
		place := "-\t-"
		if m.Role != "visor" {
			place = fmt.Sprintf("%s\t%d", m.ID, m.Group)
		}
		rows = append(rows, strings.Join([]string{m.Role, place, shown(m.Address), m.State, memberColumns(m)}, "\t"))
	}
	_ = writeTable(&b, rows) // A buffer does not fail.
	for _, m := range s.Members {
		if c := m.Oldest; c != nil {
			fmt.Fprintf(&b, "keeper %s has held its oldest chunk, of story %q in chronicle %q, for %v: %s\n",
				m.ID, c.Story, c.Chronicle, roundedSeconds(c.Age), shown(c.Reason))
		}
	}
	writeStores(&b, s)
	for _, risk := range s.Risks {
		fmt.Fprintln(&b, "at risk:", shown(risk))
	}
	return b.Bytes()
}

func memberColumns(m admin.Member) string {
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
	const precision = 100 * time.Millisecond
	return time.Duration(seconds * float64(time.Second)).Round(precision)
}

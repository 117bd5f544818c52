package main

import (
	"context"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
)

const limitHelp = `Show how fast a chronicle takes events, or change that. RATE is a size a second,
such as 500kB/s or 10MiB/s, or none. A rate that is not given stays as it is.

Writers that are over a rate are slowed down, and lose nothing. They fail only if
nothing of theirs is taken for as long as they retry.`

// noLimit is how a rate of 0 is typed and shown.
const noLimit = "none"

func newLimitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "limit CHRONICLE", Short: "Show or change how fast a chronicle takes events", Long: limitHelp, Args: names(1, 1)}
	rate := cmd.Flags().String("rate", "", "let all the stories together take `RATE`, such as 50MB/s, or none")
	storyRate := cmd.Flags().String("story-rate", "", "let each story take `RATE`, such as 1MB/s, or none")
	format := addFormatFlag(cmd, "text", "json")
	var t target
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var change client.LimitChange
		change.Rate, err = rateFlag(cmd, "rate", *rate)
		if err != nil {
			return err
		}
		change.StoryRate, err = rateFlag(cmd, "story-rate", *storyRate)
		if err != nil {
			return err
		}
		return t.run(func(ctx context.Context, c *client.Client) (err error) {
			var limits client.Limits
			if change == (client.LimitChange{}) {
				limits, err = c.ChronicleLimits(ctx, args[0])
			} else {
				limits, err = c.LimitChronicle(ctx, args[0], change)
			}
			if err != nil {
				return err
			}
			return showLimits(args[0], limits, *format)
		})
	}
	t.register(cmd)
	return cmd
}

// rateFlag returns a flag's bytes a second, or nil if it was not given.
func rateFlag(cmd *cobra.Command, flag, text string) (*int64, error) {
	if !cmd.Flags().Changed(flag) {
		return nil, nil
	}
	if strings.EqualFold(text, noLimit) {
		return new(int64), nil
	}
	size, perSecond := strings.CutSuffix(text, "/s")
	bytes, err := humanize.ParseBytes(size)
	switch {
	case err != nil || !perSecond || bytes > math.MaxInt64 || strings.Contains(size, ","): // The library would read 1,5 as 15.
		return nil, usagef("--%s is %q; write a size a second, such as 500kB/s or 10MiB/s, or %s", flag, text, noLimit)
	case strings.HasSuffix(size, "b"):
		return nil, usagef("--%s is %q, which may mean bits; write bytes, with a capital B", flag, text)
	case bytes == 0:
		return nil, usagef("--%s is %q, which would take nothing; %s sets no limit", flag, text, noLimit)
	default:
		return new(int64(bytes)), nil
	}
}

func formatRate(rate int64) string {
	if rate == 0 {
		return noLimit
	}
	return formatSize(rate) + "/s"
}

func showLimits(chronicle string, l client.Limits, format string) error {
	if format == "json" {
		return printJSON(struct {
			Chronicle string `json:"chronicle"`
			Rate      int64  `json:"rate,omitempty"`
			StoryRate int64  `json:"story_rate,omitempty"`
		}{chronicle, l.Rate, l.StoryRate})
	}
	return writeTable(stdout, []string{"CHRONICLE\tRATE\tSTORY-RATE", shown(chronicle) + "\t" + formatRate(l.Rate) + "\t" + formatRate(l.StoryRate)})
}

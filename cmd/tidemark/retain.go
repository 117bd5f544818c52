package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const retainHelp = `Show how much of a chronicle or story is kept, or change that. RETENTION is

  30d, 12h, 1y    an age, counted from each event's own time; 5m is five minutes
  10GiB, 500MB    a size of archive files, of which at least so much is kept
  30d,10GiB       both: an event goes when either says so
  forever         everything, which is the default
  inherit         for a story, its chronicle's, as it has at first

A chronicle's size is for the stories that inherit it together. What a retention
does not keep is deleted for good, so the command asks first if events would go.`

func newRetainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retain CHRONICLE [STORY] [RETENTION]",
		Short: "Show or change how much of a chronicle or story is kept",
		Long:  retainHelp,
		Args:  names(1, 3),
	}
	format := addFormatFlag(cmd, "text", "json")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before events are deleted")
	t := target{tidies: true}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 3 {
			if _, err := parseRetention(args[2], args[:2]); err != nil {
				return err
			}
		}
		return t.run(func(ctx context.Context, c *client.Client) error {
			scope, r, err := retainArguments(ctx, c, args)
			if err == nil && r != nil {
				err = retain(ctx, c, scope, *r, *yes)
			}
			if err == nil && r != nil && *r != (client.Retention{}) && t.data != "" { // Without a server no curator will come by.
				_, err = compact(ctx, c, scope)
			}
			if err != nil {
				return err
			}
			return showRetention(ctx, c, scope, *format, r == nil)
		})
	}
	t.register(cmd)
	return cmd
}

// retainArguments returns the names, and the new retention if there is one. The second
// of two arguments is a story if there is such, so that a look never changes anything.
func retainArguments(ctx context.Context, c *client.Client, args []string) (scope []string, _ *client.Retention, _ error) {
	if len(args) == 1 {
		return args, nil, nil
	}
	scope, last := args[:len(args)-1], args[len(args)-1]
	r, unread := parseRetention(last, scope)
	if len(args) == 3 {
		return scope, &r, unread
	}
	switch _, _, err := c.StoryRetention(ctx, args[0], last); {
	case err == nil && unread == nil:
		warn("%q is a story, so nothing is changed; to set the chronicle's retention, put a space after it, in quotes", last)
		return args, nil, nil
	case !errors.Is(err, client.ErrNotExist):
		return args, nil, err
	case unread != nil:
		return nil, nil, usagef("%v, and %v", err, unread)
	default:
		return scope, &r, nil
	}
}

func retain(ctx context.Context, c *client.Client, scope []string, r client.Retention, yes bool) error {
	if !yes {
		loss, err := lossUnder(ctx, c, scope, r)
		if errors.Is(err, client.ErrPartial) {
			return fmt.Errorf("cannot tell whether events would go: %v; --yes changes the retention all the same", err)
		}
		if err == nil && loss != "" {
			err = confirm(ctx, loss)
		}
		if err != nil {
			return err
		}
	}
	if len(scope) == 1 {
		return c.RetainChronicle(ctx, scope[0], r)
	}
	return c.RetainStory(ctx, scope[0], scope[1], r)
}

// kept is the retention of a chronicle or story, as it is printed.
type kept struct {
	Chronicle string  `json:"chronicle"`
	Story     *string `json:"story,omitempty"`
	Text      string  `json:"retention"`
	Age       float64 `json:"age_secs,omitempty"`
	Bytes     int64   `json:"bytes,omitempty"`
	Inherited bool    `json:"inherited"`
	Floor     string  `json:"floor,omitempty"`

	limits client.Retention
}

func keptOf(ctx context.Context, c *client.Client, scope []string) (k kept, err error) {
	var floor time.Time
	k.Chronicle = scope[0]
	if len(scope) == 1 {
		k.limits, err = c.ChronicleRetention(ctx, scope[0])
	} else {
		k.Story = &scope[1]
		k.limits, floor, err = c.StoryRetention(ctx, scope[0], scope[1])
	}
	k.Text, k.Age, k.Bytes, k.Inherited = formatLimits(k.limits), k.limits.Age.Seconds(), k.limits.Bytes, k.limits.Inherit
	if !floor.IsZero() {
		k.Floor = lines.FormatTime(floor, nil)
	}
	return k, err
}

func keptOfStories(ctx context.Context, c *client.Client, chronicle string) (all []kept, err error) {
	err = eachStory(ctx, c, []string{chronicle}, func(chronicle, story string) error {
		k, err := keptOf(ctx, c, []string{chronicle, story})
		if err == nil {
			all = append(all, k)
		}
		return err
	})
	return all, err
}

// showRetention prints a scope's retention, and if asked the retentions of a chronicle's stories too.
func showRetention(ctx context.Context, c *client.Client, scope []string, format string, withStories bool) error {
	own, err := keptOf(ctx, c, scope)
	var stories []kept
	if err == nil && len(scope) == 1 && withStories {
		stories, err = keptOfStories(ctx, c, scope[0])
	}
	rows := []string{"CHRONICLE\tSTORY\tRETENTION\tFLOOR"}
	for _, k := range slices.Insert(stories, 0, own) {
		rows = append(rows, k.row())
		if format == "json" && err == nil {
			err = printJSON(k)
		}
	}
	if err != nil || format == "json" {
		return err
	}
	return writeTable(stdout, rows)
}

func (k kept) row() string {
	story, text := "-", k.Text
	if k.Story != nil {
		story = shown(*k.Story)
	}
	if k.Inherited {
		text += " (inherited)"
	}
	return shown(k.Chronicle) + "\t" + story + "\t" + text + "\t" + cmp.Or(k.Floor, "-")
}

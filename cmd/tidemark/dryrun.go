package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ingest/upload"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// dryRunPatience bounds a dry run's wait for a server, which it can do without.
const dryRunPatience = 3 * time.Second

// timesOf returns the times that a story takes. If the target cannot tell, it goes by the settings that a new one would have.
func timesOf(t target, chronicle, story string, options lines.Options) (times client.Times, _ error) {
	if !options.Timed() {
		return times, nil
	}
	t.creates, t.waits, t.retryFor = false, false, min(t.retryFor, dryRunPatience)
	unanswered := t.run(func(ctx context.Context, c *client.Client) (err error) {
		times, err = c.Times(ctx, chronicle, story)
		return err
	})
	if unanswered == nil || errors.As(unanswered, new(usageError)) || t.cmd.Context().Err() != nil {
		return times, unanswered
	}
	cfg := config.Default()
	if t.data != "" {
		var err error
		cfg, err = t.settings.loadOver(cfg)
		if err != nil {
			return times, err
		}
	}
	if !errors.Is(unanswered, node.ErrNoData) {
		cause, _, _ := strings.Cut(unanswered.Error(), "\n") // The next line has advice for those who need the server.
		warn("assuming no retention, and that a line may be %v ahead: %s", cfg.Keeper.MaxFuture, cause)
	}
	return client.Times{Horizon: time.Now().Add(cfg.Keeper.MaxFuture)}, nil
}

// dryRun reads all the input and prints what a load would find.
func dryRun(in *inputs, times client.Times, zone *time.Location) error {
	s := upload.Survey{Times: times, Name: func(part int) string { return inputName(in.paths[part]) }}
	if err := in.each(func(note string) { warn("%s", note) }, s.Read); err != nil {
		return err
	}
	_, err := stdout.Write(surveyText(s, zone))
	switch {
	case s.Bad == 0:
		return err
	case s.Expired == 0:
		return fmt.Errorf("the input has %s, and a load would stop at the first", counted(s.Bad, "bad line"))
	case s.Expired == s.Bad:
		return fmt.Errorf("a load would refuse %s as too old, and store the others", counted(s.Expired, "line"))
	default:
		return fmt.Errorf("the input has %s; a load would go on past the %d that are too old, and stop at the first of the others", counted(s.Bad, "bad line"), s.Expired)
	}
}

func surveyText(s upload.Survey, zone *time.Location) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "events: %d\n", s.Events)
	if !s.Oldest.IsZero() {
		fmt.Fprintf(&b, "oldest: %s\nnewest: %s\n", lines.FormatTime(s.Oldest, zone), lines.FormatTime(s.Newest, zone))
	} else if s.Events > 0 {
		b.WriteString("times: that of the append, as none is taken from the input\n")
	}
	fmt.Fprintf(&b, "bad lines: %d\n", s.Bad)
	for _, err := range s.Faults {
		fmt.Fprintln(&b, shown(err.Error()))
	}
	if more := s.Bad - uint64(len(s.Faults)); more > 0 {
		fmt.Fprintf(&b, "and %d more\n", more)
	}
	return b.Bytes()
}

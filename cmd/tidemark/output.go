package main

import (
	"io"

	"github.com/spf13/pflag"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// outputFlags say how events are printed.
type outputFlags struct {
	format, tz string
	exact      bool
}

func (o *outputFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&o.format, "output", "o", "text", "print as `FORMAT`: text, raw, csv or json")
	flags.StringVar(&o.tz, "tz", "", "the `ZONE` of times, such as Europe/Paris, +05:30 or local (default UTC)")
	flags.BoolVar(&o.exact, "exact", false, "with -o csv, keep every byte, though a spreadsheet may run it as a formula")
}

// check returns an Output that lines.NewWriter accepts.
func (o *outputFlags) check() (lines.Output, error) {
	zone, err := lines.ParseZone(o.tz)
	out := lines.Output{Format: o.format, Zone: zone, Escape: stdoutIsTerminal(), Exact: o.exact}
	if err == nil {
		_, err = lines.NewWriter(io.Discard, out)
	}
	return out, usage(err)
}

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/query"
)

const listHelp = `List the chronicles, or a chronicle's stories.

With -l, each comes with the number of its events, the bytes of their payloads,
and the times of the first and the last. They count what a replay would return:
events that keepers still hold too, each once, and none that has expired. So -l
reads every event, and exits with 3 if it may have missed any. For the sizes of
files, which take no such time, see 'tidemark archive ls'.

With --archive it needs no server, and counts only what is in that directory.`

// A lister is a cluster, or an archive that is read in place.
type lister interface {
	// names returns the chronicles, or with a scope of one name that chronicle's stories.
	names(scope []string) ([]string, error)
	// measure counts a story's events. It returns none for a story that has been destroyed since it was listed.
	measure(chronicle, story string) (*extent, error)
}

type listFlags struct {
	target  target
	long    bool
	format  *string
	archive string
}

func newListCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "ls [CHRONICLE]",
		Short: "List the chronicles, or a chronicle's stories",
		Long:  listHelp,
		Args:  names(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("archive") {
				return f.target.readInPlace(cmd.Context(), f.archive, func(a *inplace.Archive) error { return f.listInPlace(a, args) })
			}
			return f.target.run(func(ctx context.Context, c *client.Client) error { return f.list(clusterLister{ctx, c}, args) })
		},
	}
	cmd.Flags().BoolVarP(&f.long, "long", "l", false, "count the events and bytes of each, and show its first and last time")
	f.format = addFormatFlag(cmd, "text", "json")
	cmd.Flags().StringVar(&f.archive, "archive", "", "read the archive in `DIR` itself, without a server")
	f.target.register(cmd)
	return cmd
}

// listed is a chronicle or story, as it is printed.
type listed struct {
	Chronicle string  `json:"chronicle"`
	Story     *string `json:"story,omitempty"`
	*extentJSON
}

func (l listed) name() string { return shown(*cmp.Or(l.Story, &l.Chronicle)) }

func (f *listFlags) list(from lister, scope []string) error {
	children, err := from.names(scope)
	if err != nil {
		return err
	}
	var all []listed
	var doubt error
	for _, child := range children {
		l := listed{Chronicle: child}
		if len(scope) == 1 {
			l = listed{Chronicle: scope[0], Story: &child}
		}
		if f.long {
			e, err := extentOf(from, l.Chronicle, l.Story)
			if err != nil {
				return err
			}
			if e == nil {
				continue
			}
			l.extentJSON, doubt = e.json(), cmp.Or(doubt, e.doubt)
		}
		all = append(all, l)
	}
	return cmp.Or(f.print(all, len(scope) == 1), doubt)
}

func (f *listFlags) listInPlace(a *inplace.Archive, scope []string) error {
	err := f.list(archiveLister{a}, scope)
	if err == nil && a.Faults() > 0 {
		return errs.New(errs.Partial, "the list may lack names; mend what the warnings name")
	}
	return err
}

func (f *listFlags) print(all []listed, areStories bool) error {
	switch {
	case *f.format == "json":
		return printJSON(all...)
	case f.long:
		kind := "CHRONICLE"
		if areStories {
			kind = "STORY"
		}
		rows := []string{kind + "\tEVENTS\tBYTES\tFIRST\tLAST"}
		for _, l := range all {
			rows = append(rows, l.name()+"\t"+l.cells())
		}
		return writeTable(stdout, rows)
	default:
		w := bufio.NewWriter(stdout)
		for _, l := range all {
			_, _ = fmt.Fprintln(w, l.name()) // Flush has the error
		}
		return w.Flush()
	}
}

type clusterLister struct {
	ctx    context.Context
	client *client.Client
}

func (l clusterLister) names(scope []string) ([]string, error) {
	if len(scope) == 0 {
		return l.client.Chronicles(l.ctx)
	}
	return l.client.Stories(l.ctx, scope[0])
}

func (l clusterLister) measure(chronicle, story string) (*extent, error) {
	e, replay := &extent{}, l.client.Replay(l.ctx, client.Query{Chronicle: chronicle, Stories: []string{story}, ReuseData: true})
	for event := range replay.All() {
		e.count(uint64(event.Time.UnixNano()), len(event.Data))
	}
	switch err := replay.Err(); {
	case errors.Is(err, client.ErrPartial):
		e.doubt = fmt.Errorf("the counts that end in + may be too low, such as those of %s: %w", scopeLabel([]string{chronicle, story}), err)
	case errors.Is(err, client.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return e, nil
}

type archiveLister struct{ archive *inplace.Archive }

func (l archiveLister) names(scope []string) (chronicles []string, _ error) {
	if len(scope) == 1 {
		return l.archive.Choose(scope[0], nil, "")
	}
	for _, s := range l.archive.Stories(nil) {
		chronicles = append(chronicles, s.Chronicle)
	}
	return slices.Compact(chronicles), nil
}

func (l archiveLister) measure(chronicle, story string) (*extent, error) {
	e, replay := &extent{}, l.archive.Replay(query.Query{Chronicle: chronicle, Stories: []string{story}, Span: event.Always})
	for {
		block, err := replay.Next()
		if len(block.Records) == 0 {
			// A fault may be in the manifest, which all stories depend on.
			if l.archive.Faults() > 0 {
				e.doubt = errs.New(errs.Partial, "the counts that end in + may be too low; mend what the warnings name")
			}
			return e, err
		}
		for len(block.Records) > 0 {
			r, _ := block.Pop()
			e.count(r.Time(), len(r.Payload()))
		}
	}
}

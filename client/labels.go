package client

import (
	"context"

	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/wire"
)

// SetLabels gives a story labels, in place of any that it has. A label is a field that all the story's events share, for
// [Query.Where] and [CountOptions.By]. Its name has ASCII letters, digits and _. A story may have 32 labels, of 2 KiB together.
func (c *Client) SetLabels(ctx context.Context, chronicle, story string, labels map[string]string) error {
	return c.change(ctx, func() error { return c.session().Label(chronicle, story, wire.LabelsOf(labels)) })
}

// Labels returns the labels of each of a chronicle's stories that has any, by the story's name. If some stories are named, it may leave out the others.
func (c *Client) Labels(ctx context.Context, chronicle string, only ...string) (map[string]map[string]string, error) {
	stories, err := get(ctx, c, func() ([]plan.Story, error) { return c.session().Stories(chronicle, only...) })
	return labelsOf(stories), err
}

func labelsOf(stories []plan.Story) map[string]map[string]string {
	all := map[string]map[string]string{}
	for _, story := range stories {
		for _, l := range story.Labels {
			if all[story.Name] == nil {
				all[story.Name] = map[string]string{}
			}
			all[story.Name][l.Name] = l.Value
		}
	}
	return all
}

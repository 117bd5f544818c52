package visor

import (
	"cmp"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// setLabels changes nothing if the story has these labels already, as it does for all but a stream's first push.
func (v *Visor) setLabels(request *wire.LabelRequest) (*wire.Empty, error) {
	scope, labels := request.Scope, wire.Labels(request.Labels)
	if err := cmp.Or(scope.Check(), labels.Check()); err != nil {
		return nil, err
	}
	if scope.Story == nil {
		return nil, errs.New(errs.InvalidArgument, "only a story has labels")
	}
	has, err := view(v, func(t *txn) (bool, error) {
		story := get[wire.StoryEntry](t, scopeKey(storyPrefix, scope))
		return story != nil && labels.Equal(story.Labels), nil
	})
	if has || err != nil {
		return &wire.Empty{}, err
	}
	return announce(v, request.Nonce, nil, func(t *txn) (*wire.Empty, error) {
		_, story, err := entriesOf(t, scope)
		if err == nil {
			err = t.roomForMore()
		}
		if err != nil {
			return nil, err
		}
		story.Labels = labels
		t.put(scopeKey(storyPrefix, scope), story, 0)
		t.root.Changes++
		return &wire.Empty{}, nil
	})
}

func labelsOf(entry *wire.StoryEntry) *wire.LabelList {
	return &wire.LabelList{Labels: entry.GetLabels(), Incarnation: entry.GetIncarnation()}
}

func listOnly(t *txn, request *wire.ListRequest) (*wire.ListReply, error) {
	if len(request.Only) > wire.MaxListedByName {
		return nil, errs.New(errs.InvalidArgument, "a listing names %d stories, and the limit is %d", len(request.Only), wire.MaxListedByName)
	}
	reply := &wire.ListReply{}
	for _, story := range request.Only {
		if entry := get[wire.StoryEntry](t, scopeKey(storyPrefix, &wire.Scope{Chronicle: *request.Chronicle, Story: &story})); entry != nil {
			reply.Names, reply.Labels = append(reply.Names, story), append(reply.Labels, labelsOf(entry))
		}
	}
	return reply, nil
}

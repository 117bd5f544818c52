package session

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Create makes a chronicle, or a story and if need be its chronicle. The retention may be nil.
func (s *Session) Create(scope *wire.Scope, retention *wire.Retention) error {
	if err := cmp.Or(scope.Check(), retention.Check()); err != nil {
		return err
	}
	_, err := change(s, wire.Create, &wire.CreateRequest{Nonce: s.env.Random(), Scope: scope, Retention: retention}, always)
	return err
}

// Destroy removes a chronicle or story, with all its events.
func (s *Session) Destroy(scope *wire.Scope, force bool) error {
	if err := scope.Check(); err != nil {
		return err
	}
	_, err := change(s, wire.Destroy, &wire.DestroyRequest{Nonce: s.env.Random(), Scope: scope, Force: force}, always)
	return err
}

// List returns the sorted names of a chronicle's stories, or with nil of the chronicles.
func (s *Session) List(chronicle *string) ([]string, error) {
	if chronicle != nil {
		if err := name.Check(*chronicle); err != nil {
			return nil, err
		}
	}
	var names []string
	for request := (&wire.ListRequest{Chronicle: chronicle}); ; {
		reply, err := ask(s, wire.List, request)
		if err != nil {
			return nil, err
		}
		names = append(names, reply.Names...)
		request.Cursor = reply.Cursor
		if reply.Cursor == "" {
			slices.Sort(names) // the catalog has them in the order of their escaped forms
			return names, nil
		}
	}
}

func (s *Session) lookup(chronicle string, stories ...string) (*wire.LookupReply, error) {
	if err := name.Check(append([]string{chronicle}, stories...)...); err != nil {
		return nil, err
	}
	return ask(s, wire.Lookup, &wire.LookupRequest{Chronicle: chronicle, Stories: stories})
}

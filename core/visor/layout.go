package visor

import "github.com/tidemark-log/tidemark/core/wire"

// layout returns that of new files, after it has changed it if it is asked to. Graphers then write it, and the curator converts the other files.
func (v *Visor) layout(request *wire.LayoutRequest) (*wire.LayoutReply, error) {
	if request.Layout == nil {
		return view(v, func(t *txn) (*wire.LayoutReply, error) { return &wire.LayoutReply{Layout: t.root.Layout}, usable(t) })
	}
	if err := request.Layout.Check(); err != nil {
		return nil, err
	}
	return announce(v, request.Nonce, []wire.Role{wire.Role_GRAPHER}, func(t *txn) (*wire.LayoutReply, error) {
		if err := usable(t); err != nil {
			return nil, err
		}
		setLayout(t, *request.Layout)
		return &wire.LayoutReply{Layout: t.root.Layout}, nil
	})
}

func setLayout(t *txn, layout wire.Layout) {
	if t.root.Layout != layout {
		t.root.Layout, t.changed = layout, true
		t.root.Changes++
	}
}

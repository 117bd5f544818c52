package wire

import "github.com/tidemark-log/tidemark/core/rpc"

// HandleStatus has s answer GetStatus.
func HandleStatus(s *rpc.Server, status func() *Status) {
	GetStatus.Handle(s, func(*Empty) (*Status, error) { return status(), nil })
}

// HandleLeases returns an empty table of leases, from which s answers Renew and Forget.
func HandleLeases(s *rpc.Server) *rpc.Leases {
	leases := rpc.NewLeases(s)
	Renew.Handle(s, func(t *Token) (*Empty, error) {
		_, err := rpc.Use[rpc.Leased](leases, t.Token)
		return &Empty{}, err
	})
	Forget.Handle(s, func(t *Token) (*Empty, error) {
		leases.End(t.Token)
		return &Empty{}, nil
	})
	return leases
}

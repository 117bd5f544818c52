package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// otherCluster is the error for a disk that names a cluster which was not expected.
type otherCluster uint64

func (otherCluster) Error() string {
	return "it belongs to another cluster's catalog; " + errForeign.Error()
}

func (otherCluster) Unwrap() error { return errForeign }

// listOwnOrInherited also lists the disk of a lost catalog whose place the present one has taken, or may take.
func (s *Store) listOwnOrInherited(d *disk) (contents, error) {
	found, err := s.list(d, s.cluster)
	named, isOther := errors.AsType[otherCluster](err)
	if !isOther {
		return found, err
	}
	if !slices.Contains(s.predecessors, named) {
		_, refusal := rpc.Persist(s.env, "the visor", func() (*wire.Empty, error) {
			return wire.Inherit.AskSoon(s.visors, &wire.InheritRequest{Cluster: uint64(named)})
		})
		if refusal != nil {
			return found, fmt.Errorf("%w; %v", err, refusal)
		}
		s.predecessors = append(s.predecessors, named)
	}
	return s.list(d, uint64(named))
}

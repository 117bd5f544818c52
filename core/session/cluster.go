package session

import (
	"errors"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// MemberStatus is a member's account of itself, or why there is none.
type MemberStatus struct {
	Member *wire.Member
	Addr   env.Addr
	Status *wire.Status
	Err    error
}

// Status asks every member, once, how it is. Keepers that have gone have no account.
func (s *Session) Status() ([]MemberStatus, error) {
	cluster, err := ask(s, wire.Members, &wire.Empty{})
	if err != nil {
		return nil, err
	}
	all, calls := make([]MemberStatus, len(cluster.Members)), make([]*wire.Call[wire.Status], len(cluster.Members))
	for i, m := range cluster.Members {
		if all[i].Member, all[i].Addr = m, s.visors.Resolve(m.Address); !m.Gone() {
			calls[i] = wire.GetStatus.Start(s.caller, all[i].Addr, &wire.Empty{}, nil)
		}
	}
	deadline := s.env.Now().Add(wire.CallTimeout)
	for i, call := range calls {
		if call == nil {
			continue
		}
		each := &all[i]
		each.Status, each.Err = call.Wait(deadline)
		if errors.Is(each.Err, errs.NotAuthorized) && each.Member.Role == wire.Role_KEEPER {
			return nil, each.Err
		}
		if id := each.Status.GetKeeper(); id != 0 && id != each.Member.Id {
			each.Status, each.Err = nil, wire.ErrOtherKeeper(each.Member.Id, id)
		}
	}
	return all, nil
}

// Files returns a story's files in the archive, by path, and where the player
// has the archive.
func (s *Session) Files(chronicle, story string) (root string, files []*wire.FilesReply_File, err error) {
	if err := (&wire.Scope{Chronicle: chronicle, Story: &story}).Check(); err != nil {
		return "", nil, err
	}
	request := &wire.FilesRequest{Chronicle: chronicle, Story: story}
	for p := s.patience(); ; {
		_, reply, err := askPlayer(s, wire.Files, request)
		if err != nil {
			if p.pause(err) {
				continue
			}
			return "", nil, err
		}
		if files = append(files, reply.Files...); !reply.More {
			return reply.Root, files, nil
		}
		request.After = files[len(files)-1].Path
		p.progress()
	}
}

package visor

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// damagePrefix has a DamagedFile under each path, so that an alarm outlasts the process that raised it.
const damagePrefix = "damage/"

func (v *Visor) handleDamage(server *rpc.Server) {
	wire.ReportDamage.Handle(server, v.reportDamage)
	wire.ListDamage.Handle(server, v.listDamage)
}

func (v *Visor) reportDamage(request *wire.DamagedFiles) (*wire.Empty, error) {
	return change(v, func(t *txn) (*wire.Empty, error) {
		known := all[wire.DamagedFile](t, damagePrefix)
		for _, f := range request.Files {
			isKnown := slices.ContainsFunc(known, func(other *wire.DamagedFile) bool { return other.Path == f.Path })
			if !isKnown && len(known) < wire.MaxDamagedFiles {
				known = append(known, f)
				t.put(damagePrefix+f.Path, f, 0)
			}
		}
		return &wire.Empty{}, nil
	})
}

// listDamage has the files looked at again first, so an alarm ends as soon as somebody asks.
func (v *Visor) listDamage(*wire.Empty) (*wire.DamagedFiles, error) {
	var players []*wire.Member
	damaged, err := view(v, func(t *txn) (*wire.DamagedFiles, error) {
		files := all[wire.DamagedFile](t, damagePrefix)
		if len(files) > 0 {
			players = all[wire.Member](t, rolePrefix(wire.Role_PLAYER))
		}
		return &wire.DamagedFiles{Files: files}, nil
	})
	if err != nil {
		return nil, err
	}
	v.markSilent(players)
	cleared := v.recheck(damaged.Files, slices.DeleteFunc(players, (*wire.Member).GetSilent))
	if len(cleared) == 0 {
		return damaged, nil
	}
	_ = v.update(func(t *txn) error { // if it fails, the next listing clears them
		for _, path := range cleared {
			t.remove(env.Delete, damagePrefix+path)
		}
		return nil
	})
	damaged.Files = slices.DeleteFunc(damaged.Files, func(f *wire.DamagedFile) bool { return slices.Contains(cleared, f.Path) })
	return damaged, nil
}

// recheck returns the paths of the files that are no longer damaged. It asks the player
// that found each if it can, since the fault may be in that host's mount alone.
func (v *Visor) recheck(files []*wire.DamagedFile, players []*wire.Member) (cleared []string) {
	if len(players) == 0 {
		return nil
	}
	shares := map[string][]*wire.DamagedFile{} // by a player's address
	for _, f := range files {
		finder := slices.IndexFunc(players, func(m *wire.Member) bool { return m.Id == f.Player })
		address := players[max(finder, 0)].Address
		shares[address] = append(shares[address], f)
	}
	var calls []*rpc.Call[wire.RecheckReply]
	for _, address := range ordered.Keys(shares) {
		calls = append(calls, wire.Recheck.Start(v.caller, env.Addr(address), &wire.DamagedFiles{Files: shares[address]}, nil))
	}
	deadline := v.env.Now().Add(wire.RecheckTime + rpc.LongPoll/2)
	for _, call := range calls {
		reply, _ := call.Wait(deadline) // without an answer its files count as damaged still
		cleared = append(cleared, reply.GetCleared()...)
	}
	return cleared
}

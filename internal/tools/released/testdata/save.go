// This file is added to package scenarios of the released commit.
package scenarios

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/faults"
)

type object = map[string]any

// SaveHalfway runs a seed's case up to some instant, stops every process, and writes the rest as a case of the present release.
func SaveHalfway(seed uint64, w io.Writer) error {
	c, r := withoutLosses(Generate(seed)), rand.New(rand.NewPCG(seed, 0))
	var instants []time.Duration
	for _, f := range c.Faults {
		instants = append(instants, f.At+f.For/2)
	}
	for _, step := range c.Clients[0] {
		instants = append(instants, step.At)
	}
	at := instants[r.IntN(len(instants))] + time.Duration(r.Int64N(int64(15*ms)))
	cl := newCluster(c, nil)
	defer cl.world.Close()
	cl.injector.Apply(c.Faults)
	if err := cl.world.RunFor(at); err != nil {
		return err
	}
	if r.IntN(2) == 0 {
		for _, m := range cl.machines {
			m.host.PowerCut()
		}
	}
	for i, client := range cl.clients {
		c.Clients[i] = client.steps
	}
	items, err := cl.catalog.Direct().List("", "", 1<<30)
	earlier := object{"At": at, "Ticks": cl.history.clock, "Catalog": items, "Operations": savedOperations(cl.history), "LeastLevel": cl.leastLevel}
	saveDisks(cl, earlier)
	var shape object
	data, _ := json.Marshal(c.Shape)
	err = errors.Join(err, json.Unmarshal(data, &shape))
	keeper := shape["Keeper"].(object)
	keeper["BarrierTime"] = keeper["HoldTime"]
	delete(keeper, "HoldTime")
	seed += 1 << 40 // or else the new processes would draw the ids and salts of the old
	return errors.Join(err, json.NewEncoder(w).Encode(object{"version": 1, "seed": seed, "shape": shape, "clients": c.Clients, "faults": c.Faults, "earlier": earlier}))
}

// withoutLosses takes out what the checks could excuse only if they had seen it happen.
func withoutLosses(c Case) Case {
	c.Shape.Doomed = ""
	c.Faults = slices.DeleteFunc(c.Faults, func(f faults.Fault) bool {
		return f.Kind == faults.FlipBit || f.Kind == faults.LoseFile || f.Kind == faults.LoseDisk
	})
	for i, steps := range c.Clients {
		c.Clients[i] = slices.DeleteFunc(steps, func(s Step) bool { return s.Store != 0 || s.Op == Forget || s.Op == Drain && s.Force })
	}
	return c
}

func savedOperations(h *History) (saved []object) {
	for _, o := range h.Operations {
		if o.Op == Follow {
			continue
		}
		s, plain := object{}, *o
		if o.Err != nil {
			s["Code"], s["Doubt"], s["Text"] = errs.CodeOf(o.Err), o.doubtful(), o.Err.Error()
		}
		plain.Err = nil
		s["Operation"] = plain
		saved = append(saved, s)
	}
	return saved
}

func saveDisks(cl *cluster, earlier object) {
	disks, batches := map[string][]object{}, map[string][]object{}
	for _, m := range cl.machines {
		if m.disk == nil {
			continue
		}
		for _, d := range m.disks() {
			disks[m.host.Name()] = append(disks[m.host.Name()], treeOf(d.FS()))
		}
		if log := cl.watcher.keepers[m.host]; log != nil {
			for key, b := range log.batches {
				batches[m.host.Name()] = append(batches[m.host.Name()], object{"Incarnation": key.incarnation, "Data": []byte(b.data)})
			}
		}
	}
	earlier["Disks"], earlier["Batches"] = disks, batches
	if s := cl.shelves; s != nil {
		earlier["Logs"], earlier["Written"], earlier["Buried"] = treeOf(s.logs.FS()), s.written, s.buried
	}
}

func treeOf(disk env.FS) object {
	files, dirs := map[string][]byte{}, []string{"."}
	for i := 0; i < len(dirs); i++ {
		names, _ := disk.List(dirs[i])
		for _, name := range names {
			name = path.Join(dirs[i], name)
			if _, err := disk.List(name); err == nil {
				dirs = append(dirs, name)
			} else {
				files[name] = contentOf(disk, name)
			}
		}
	}
	return object{"Dirs": dirs[1:], "Files": files}
}

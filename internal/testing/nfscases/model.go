package nfscases

import (
	"errors"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// seeds is enough for an outcome with a chance of one in twenty to turn up.
const seeds = 200

// ModelAllows plays the case in the simulator, as Linux on both sides, until a
// seed gives the outcome. If none does, the error lists what they gave.
func (c Case) ModelAllows(v4 bool, outcome string) error {
	others, report := map[string]bool{}, "the model never gives "+outcome+", but only:"
	for seed := range uint64(seeds) {
		options := sim.NFSOptions{V4: v4, LookupPositive: c.LookupPositive, AcDirMax: c.CacheFor, AcRegMax: c.CacheFor}
		if seed%2 == 1 {
			// Linux has reasons of its own to forget a name early. The model draws any lifetime up
			// to the limit, and a lower limit finds the short ones without a million seeds.
			options.AcDirMax = 2 * time.Millisecond
		}
		got, err := c.simulate(seed, options)
		if err != nil || got == outcome {
			return err
		}
		if !others[got] {
			others[got], report = true, report+"\n"+got
		}
	}
	return errors.New(report)
}

func (c Case) simulate(seed uint64, options sim.NFSOptions) (outcome string, failure error) {
	w := sim.New(seed, nil)
	defer w.Close()
	disk := w.NewHost("server").NewDisk()
	mount := func(host string) func(func(env.FS)) {
		p := w.NewHost(host).Start(host, func(*sim.Process) {})
		return func(work func(env.FS)) {
			done := false
			p.Go("step", func() {
				p.Offload(func() { work(p.MountNFS(disk, options)) })
				done = true
			})
			failure = errors.Join(failure, w.Run(w.Now()+time.Hour, func() bool { return done }))
		}
	}
	outcome = c.Play(Stage{mount("a"), mount("b"), func(d time.Duration) { failure = errors.Join(failure, w.RunFor(d)) }})
	return outcome, failure
}

package scenarios

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/store"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// diskAt returns a store's disk as its process finds it: whichever is in that place just now.
func (s *shelves) diskAt(m *machine, p *sim.Process, place int) store.Disk {
	mounts := map[*sim.Disk]env.FS{}
	return store.Disk{Path: fmt.Sprint("disk", place), Open: func() (env.FS, error) {
		d := m.disks()[place]
		if mounts[d] == nil {
			mounts[d] = watchedDisk{p.Mount(d), s, found{host: m, disk: d}}
		}
		return mounts[d], nil
	}}
}

var replaceAdvice = regexp.MustCompile(`gone for good run 'tidemark store replace (\w+) (\w+)'`)

// replaceDisks takes the step that the cluster's status names for each disk that is gone for good.
func replaceDisks(s *session.Session) error {
	report, err := health.Examine(s)
	if err != nil {
		return err
	}
	for _, problem := range report.Problems {
		for _, words := range replaceAdvice.FindAllStringSubmatch(problem.Text, -1) {
			id, _ := strconv.ParseUint(words[1], 16, 64) // the visor refuses a bad one
			if err := s.Tend(&wire.TendRequest{Store: id, Step: wire.TendRequest_REPLACE, Paths: words[2:]}); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkHealthy makes sure that no alarm about a disk or a file has outlasted its cause.
func (c *client) checkHealthy() error {
	report, err := health.Examine(c.session)
	if err != nil {
		return violation(CheckLive, "the cluster's health is unknown: %v", err)
	}
	for _, problem := range report.Problems {
		if problem.Kind == health.Disk || problem.Kind == health.File {
			return violation(CheckLive, "status still says: %s", problem.Text)
		}
	}
	return nil
}

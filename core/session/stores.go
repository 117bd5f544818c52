package session

import (
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// SetClass sets how the objects of a chronicle are kept, or by default. The planner
// converts those that there are.
func (s *Session) SetClass(class *wire.Class) error {
	_, err := change(s, wire.SetClass, &wire.SetClassRequest{Nonce: s.env.Random(), Class: class}, always)
	return err
}

// Classes returns the default class, and then those that chronicles have.
func (s *Session) Classes() ([]*wire.Class, error) {
	reply, err := ask(s, wire.ListClasses, &wire.Empty{})
	return reply.GetClasses(), err
}

// Tend marks a store's disks, puts it into maintenance or forgets it.
func (s *Session) Tend(request *wire.TendRequest) error {
	request.Nonce = s.env.Random()
	_, err := change(s, wire.Tend, request, always)
	return err
}

// Survey returns the planner's account of the stores, or nil if the cluster has none.
func (s *Session) Survey() (*wire.Survey, error) {
	for p := s.patience(); ; {
		survey, err := s.SurveyOnce()
		if err == nil || !p.pause(err) {
			return survey, err
		}
	}
}

// SurveyOnce is Survey without waiting for a planner that is not there just now.
func (s *Session) SurveyOnce() (*wire.Survey, error) {
	found, _, err := askOnce(s, wire.FindPlanner, &wire.FindPlannerRequest{WantStores: true})
	switch {
	case err != nil || len(found.Stores) == 0:
		return nil, err
	case found.Planner == nil:
		return nil, errs.New(errs.Unavailable, "no visor runs the planner just now")
	}
	return wire.TakeSurvey.Call(s.caller, s.visors.Resolve(found.Planner.Address), &wire.Empty{})
}

// InStores reports whether the cluster has its archive in stores, or has stores and no archive yet.
func (s *Session) InStores() (bool, error) {
	found, err := ask(s, wire.FindPlanner, &wire.FindPlannerRequest{WantStores: true})
	return found.GetInStores() || !found.GetInDirectory() && len(found.GetStores()) > 0, err
}

// Visors returns the addresses that the session was given.
func (s *Session) Visors() []env.Addr { return s.options.Visors }

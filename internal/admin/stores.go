package admin

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// ErrNoStores is returned by Survey for a cluster that has never had a store.
var ErrNoStores = errors.New("the cluster has no stores; they are for graphers and players with archive=stores, and 'tidemark store' runs one")

// Survey returns what the planner knows. If the cluster has stores, it waits for a planner to be elected.
func Survey(s *session.Session) (*wire.Survey, error) {
	survey, err := s.Survey()
	if survey == nil && err == nil {
		return nil, ErrNoStores
	}
	return survey, err
}

// HexID returns an id in the form that operators see and type.
func HexID(id uint64) string { return strconv.FormatUint(id, 16) }

// Store is the planner's account of a store.
type Store struct {
	ID               string    `json:"id"`
	Address          string    `json:"address"`
	State            string    `json:"state"`
	Labels           string    `json:"labels"`
	Location         string    `json:"location"`
	Maintenance      bool      `json:"maintenance"`
	MaintenanceUntil time.Time `json:"maintenance_until,omitzero"`
	Problem          string    `json:"problem,omitempty"`
	Disks            []Disk    `json:"disks"`
}

// Disk is one of a store's disks.
type Disk struct {
	ID         string `json:"id"`
	Path       string `json:"path"`
	Pieces     uint64 `json:"pieces"`
	Used       int64  `json:"used_bytes"`
	Total      int64  `json:"total_bytes"`
	Marked     bool   `json:"marked"`
	SafeToPull bool   `json:"safe_to_pull"`
}

// StoresOf returns the stores of a survey, which may be nil.
func StoresOf(survey *wire.Survey) (stores []Store) {
	repaired := isRepaired(survey)
	for _, s := range survey.GetStores() {
		e := s.Entry
		report := Store{
			ID: HexID(e.Id), Address: e.HostPort(), State: storeState(s), Labels: e.Labels, Location: e.Location,
			Maintenance: s.Maintenance, Problem: s.Problem, Disks: []Disk{},
		}
		if s.Maintenance && e.MaintenanceUntil > 0 {
			report.MaintenanceUntil = time.Unix(0, e.MaintenanceUntil).UTC().Truncate(time.Second)
		}
		for _, d := range e.Disks {
			empty := s.Connected && !s.Registering && d.Pieces == 0
			report.Disks = append(report.Disks, Disk{HexID(d.Id), d.Path, d.Pieces, d.Used, d.Total, d.Marked, d.Marked && (repaired || empty)})
		}
		stores = append(stores, report)
	}
	return stores
}

// isRepaired reports whether every object meets its class without the marked disks. A planner
// that has paused may not have heard of all the objects yet.
func isRepaired(s *wire.Survey) bool {
	return s != nil && !s.Reviewing && s.Missing+s.Undergoal+s.OffClass+s.Transfers == 0 &&
		!slices.ContainsFunc(pausesOf(s), func(reason string) bool { return reason != "maintenance" })
}

func pausesOf(s *wire.Survey) []string { return strings.Fields(strings.ReplaceAll(s.Pause, ",", " ")) }

func storeState(s *wire.Survey_Store) string {
	switch {
	case !s.Connected:
		return "down"
	case s.Registering:
		return "registering"
	case s.Problem != "":
		return "failing"
	case s.Overloaded || s.Grace:
		return "overloaded"
	default:
		return "ok"
	}
}

// Repair is the planner's account of the objects and of its work on them.
type Repair struct {
	Planner    string   `json:"planner"`
	Paused     []string `json:"paused"`
	Reviewing  bool     `json:"reviewing"`
	Queues     []uint64 `json:"queues"`
	Objects    uint64   `json:"objects"`
	Missing    uint64   `json:"missing"`
	Endangered uint64   `json:"endangered"`
	Undergoal  uint64   `json:"undergoal"`
	OffClass   uint64   `json:"off_class"`
	Unencoded  uint64   `json:"unencoded"`
	Transfers  uint64   `json:"transfers"`
	Deletions  uint64   `json:"deletions"`
	AtRisk     []Risk   `json:"objects_at_risk"`
}

// Risk is an object that can lose Level stores, where its class asks for Wanted. A negative Level means that it is missing.
type Risk struct {
	Path   string `json:"path"`
	Level  int32  `json:"level"`
	Wanted int32  `json:"wanted"`
}

func repairReport(s *wire.Survey) *Repair {
	if s == nil {
		return nil
	}
	report := &Repair{
		Planner: s.Planner.GetAddress(), Paused: pausesOf(s), Reviewing: s.Reviewing, Queues: s.Queues, Objects: s.Objects,
		Missing: s.Missing, Endangered: s.Endangered, Undergoal: s.Undergoal, OffClass: s.OffClass, Unencoded: s.Unencoded,
		Transfers: s.Transfers, Deletions: s.Deletions, AtRisk: []Risk{},
	}
	for _, r := range s.Risks {
		report.AtRisk = append(report.AtRisk, Risk{r.Path, r.Level, r.Wanted})
	}
	return report
}

// AwaitStores waits until the planner knows what each store at the addresses has. If one
// takes longer than patience, it returns the index of that store, and otherwise -1.
func AwaitStores(e env.Env, s *session.Session, addrs []string, patience time.Duration) (late int, _ error) {
	const pause = 20 * time.Millisecond
	for began := e.Now(); ; e.Sleep(pause) {
		survey, err := s.Survey()
		late = slices.IndexFunc(addrs, func(addr string) bool {
			return !slices.ContainsFunc(survey.GetStores(), func(s *wire.Survey_Store) bool {
				return s.Entry.HostPort() == addr && s.Connected && !s.Registering
			})
		})
		if err != nil || late < 0 || e.Now().Sub(began) > patience {
			return late, err
		}
	}
}

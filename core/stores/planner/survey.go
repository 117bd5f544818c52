package planner

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/stores/repair"
	"github.com/tidemark-log/tidemark/core/wire"
)

// surveyRisks is how many objects at risk a survey names.
const surveyRisks = 20

// Survey answers the method TakeSurvey.
func (p *Planner) Survey(*wire.Empty) (*wire.Survey, error) {
	if p.cluster == 0 {
		return nil, wire.ErrNotPlanner
	}
	stats := p.plan.Stats()
	survey := &wire.Survey{
		Planner: p.self, Objects: uint64(stats.Objects - stats.Doomed), Missing: uint64(stats.Missing), Endangered: uint64(stats.Endangered),
		Undergoal: uint64(stats.Undergoal), OffClass: uint64(stats.OffClass), Unencoded: uint64(stats.Unencoded), Reviewing: stats.Reviewing,
		Transfers: uint64(stats.Transfers.Running), Deletions: uint64(stats.Deletes.Running),
		Transferred: uint64(stats.Transfers.Succeeded), TransferredBytes: uint64(stats.Transfers.Bytes),
	}
	if stats.Pause != 0 {
		survey.Pause = stats.Pause.String()
	}
	for _, length := range stats.Queues {
		survey.Queues = append(survey.Queues, uint64(length))
	}
	for _, risk := range p.plan.AtRisk(surveyRisks) {
		survey.Risks = append(survey.Risks, &wire.Survey_Risk{Path: risk.Path, Level: int32(risk.Level), Wanted: int32(risk.Wanted)})
	}
	for _, s := range stats.Stores {
		survey.Stores = append(survey.Stores, p.describe(s))
	}
	slices.SortFunc(survey.Stores, func(a, b *wire.Survey_Store) int { return cmp.Compare(a.Entry.Address, b.Entry.Address) })
	return survey, nil
}

func (p *Planner) describe(stats repair.StoreStats) *wire.Survey_Store {
	known := storeIn(p.standing, stats.ID)
	store := &wire.Survey_Store{
		Entry: cmp.Or(proto.CloneOf(known), &wire.StoreEntry{Id: stats.ID}), Connected: stats.State != repair.Disconnected,
		Registering: stats.State == repair.Registering, Maintenance: stats.Maintenance, Overloaded: stats.Overloaded, Grace: stats.Grace,
	}
	if s := p.sessions[stats.ID]; s != nil {
		store.Entry, store.Problem = proto.CloneOf(s.entry), s.problem
		store.Entry.SetMaintenanceFrom(known)
	}
	for i, d := range store.Entry.Disks {
		d.Marked = slices.Contains(p.standing.Marked, d.Id)
		if i < len(stats.Disks) {
			d.Total, d.Used, d.Pieces = stats.Disks[i].Total, stats.Disks[i].Used, uint64(stats.Disks[i].Pieces)
		}
	}
	return store
}

// FindUnknown answers the method of that name, once the stores that run have said what they hold.
func (p *Planner) FindUnknown(request *wire.Objects) (*wire.Objects, error) {
	if p.env.Now().Sub(p.started) < 2*wire.SessionTime || p.plan.Paused()&repair.Settling != 0 {
		return nil, errs.New(errs.Busy, "the planner is still hearing from the stores")
	}
	unknown := slices.DeleteFunc(request.Paths, func(path string) bool { return p.plan.Has(path) || p.graves.has(path) })
	return &wire.Objects{Paths: unknown[:min(len(unknown), wire.MaxDamagedFiles)]}, nil
}

// Package health decides what is wrong with a cluster, and what its operator should do
// next. The status command, the metrics and the web page all show what it finds.
//
// This package is implementation and may change.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Kind sorts problems for alert rules.
type Kind string

// The kinds of problem.
const (
	Catalog Kind = "catalog" // nothing else can be found out without it
	Member  Kind = "member"  // a role has no member, or a member is down or failing
	File    Kind = "file"    // an archive file is damaged or missing
	Disk    Kind = "disk"    // a store's disk is out of use
	Stores  Kind = "stores"  // the stores cannot keep the archive, or objects lack pieces
)

// Kinds lists every kind.
var Kinds = []Kind{Catalog, Member, File, Disk, Stores}

// Problem is something that keeps events from being taken, archived or replayed, or may soon.
type Problem struct {
	Kind Kind
	// Text names the cause and the next step.
	Text string
}

// Report is what a cluster says of itself.
type Report struct {
	Members []session.MemberStatus
	// Survey is nil unless the archive is in stores and a planner has answered.
	Survey *wire.Survey
	// Problems is empty if the cluster is healthy.
	Problems []Problem
}

// Examine asks the cluster how it is. It blocks, and fails if no visor can read the catalog.
func Examine(s *session.Session) (*Report, error) {
	members, err := s.Status()
	if err != nil {
		return nil, err
	}
	r := &Report{Members: members}
	r.judgeMembers()
	// What the members say may explain why the rest cannot be had, so it is not thrown away.
	if err := cmp.Or(r.examineStores(s), r.examineFiles(s)); err != nil {
		r.Problems = append(r.Problems, Unexamined(err))
	}
	return r, nil
}

// Unexamined returns the problem of a cluster that cannot be examined.
func Unexamined(err error) Problem {
	return Problem{Catalog, fmt.Sprintf("the cluster's state cannot be read: %v; read the visors' logs", err)}
}

func (r *Report) add(kind Kind, format string, args ...any) {
	r.Problems = append(r.Problems, Problem{kind, fmt.Sprintf(format, args...)})
}

func (r *Report) judgeMembers() {
	for _, role := range []wire.Role{wire.Role_KEEPER, wire.Role_GRAPHER, wire.Role_PLAYER} {
		if !slices.ContainsFunc(r.Members, func(m session.MemberStatus) bool { return m.Member.Role == role && !m.Member.Gone() }) {
			r.add(Member, "no %s has joined; start one", strings.ToLower(role.String()))
		}
	}
	for _, m := range r.Members {
		name := fmt.Sprintf("%s %x", strings.ToLower(m.Member.Role.String()), m.Member.Id)
		if m.Member.Role == wire.Role_VISOR {
			name = "visor " + string(m.Addr)
		}
		switch problem := m.Status.GetProblem(); {
		case m.Err != nil:
			r.add(Member, "%s does not answer: %v; %s", name, m.Err, stepForAbsent(m.Member))
		case problem == "":
		case m.Member.Gone(): // its problem names the keeper, and the id of a hole is not that
			r.add(Member, "%s", problem)
		default:
			r.add(Member, "%s: %s", name, problem)
		}
	}
}

func stepForAbsent(m *wire.Member) string {
	if m.Role == wire.Role_KEEPER {
		return fmt.Sprintf("start it on its own directory, or if that is lost run 'tidemark keeper forget %x'", m.Id)
	}
	return "start it"
}

func (r *Report) examineFiles(s *session.Session) error {
	damaged, err := s.DamagedFiles()
	step := "copy it back from a backup"
	if r.Survey != nil {
		step = "bring back the stores and disks that had it"
	}
	for _, f := range damaged {
		r.add(File, "an archive file of %s cannot be read: %s; %s, or if that cannot be done run 'tidemark archive rebuild --accept-loss'", f.Story.Label(), f.Cause, step)
	}
	if len(damaged) >= wire.MaxDamagedFiles {
		r.add(File, "more archive files may be damaged than are listed here; run 'tidemark archive verify' to find them all")
	}
	return err
}

func (r *Report) examineStores(s *session.Session) error {
	survey, err := s.SurveyOnce()
	switch {
	case errs.Transient(err):
		r.add(Stores, "the stores have no planner, so nothing is archived or repaired: %v; see that the stores run, and read the visors' logs", err)
		return nil
	case err != nil:
		return err
	case survey != nil:
		r.Survey = survey
		r.judgeStores()
		return nil
	}
	inStores, err := s.InStores()
	if inStores {
		r.add(Stores, "no store has joined; start some with 'tidemark store'")
	}
	return err
}

// judgeStores finds no problem in a store that is down, unless objects are at risk without it.
func (r *Report) judgeStores() {
	for _, s := range r.Survey.Stores {
		if s.Problem != "" {
			r.add(Disk, "%s: %s", s.Entry.Label(), s.Problem)
		}
	}
	if n := r.Survey.Missing; n > 0 {
		r.add(Stores, "%s missing: bring back the stores and disks that are down, or if they are lost run 'tidemark archive rebuild --accept-loss'", objects(n))
	}
	if n := r.Survey.Endangered; n > 0 {
		r.add(Stores, "%s endangered: the loss of one more store may be too much; if repair does not end this, bring back or add a store", objects(n))
	}
	if !slices.ContainsFunc(r.Survey.Stores, (*wire.Survey_Store).GetConnected) {
		r.add(Stores, "no store is connected; start them")
	}
}

func objects(n uint64) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprintf("%d objects", n)
}

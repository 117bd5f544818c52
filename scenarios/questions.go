package scenarios

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/wire"
)

// questionsOneIn is how many cases there are for one with a client that asks questions.
const questionsOneIn = 8

// labellings are what stories are given. A label takes the place of the field with its name.
var labellings = []map[string]string{{}, {"job": "10007"}, {"host": "cn002", "level": "warn"}, {"story": "pumps"}}

// choosers are patterns, each with those of the first two stories that it fits.
var choosers = map[string][]string{
	"":                      {"fans", "a/%b"},
	"cn[001-004,017],[!x]*": {"fans", "a/%b"},
	"f*[1-3],?/%b":          {"a/%b"},
	"fans,a/%[1,2]":         {"fans"},
}

// drawQuestions adds a client that writes specimens to the first two stories, labels those, and asks about them.
func (c *Case) drawQuestions(w workload) {
	w.dice = diceFor(c.Seed, "questions")
	if !w.oneIn(questionsOneIn) {
		return
	}
	const rounds = 3
	var steps []Step
	for round := range time.Duration(rounds) {
		for range 4 {
			steps = append(steps, Step{At: w.span() * (round + 1) / rounds, Op: Append, Story: w.IntN(2), Specimen: 1 + w.IntN(len(specimens))})
		}
		steps = append(steps, Step{Op: Label, Story: w.IntN(2), Labelling: w.IntN(len(labellings))}, w.drawQuestion(), w.drawQuestion())
	}
	c.Clients = append(c.Clients, append(steps, Step{Op: ReleaseAll}))
}

func (w workload) drawQuestion() Step {
	step := Step{Op: Ask, Match: oneOf(w.dice, ordered.Keys(choosers)...), Force: w.oneIn(4), Where: oneOf(w.dice, ordered.Keys(conditions)...)}
	if w.oneIn(3) {
		step.Where = oneOf(w.dice, "", "job=10007", "host=cn002")
	}
	if w.oneIn(5) {
		step.Grep = oneOf(w.dice, searches...)
	}
	if w.oneIn(3) {
		step.Op, step.By, step.Every, step.Count = AskCount, oneOf(w.dice, groupings...), oneOf(w.dice, periods...), oneOf(w.dice, 0, 0, 1, 2)
	} else {
		step.Count, step.Before, step.After = oneOf(w.dice, 0, 0, 1, 4), oneOf(w.dice, 0, 0, 1, 3), oneOf(w.dice, 0, 0, 2)
	}
	return step
}

// label is no part of the history. Only one client does it.
func (c *client) label(step Step) {
	n, want := Stories[step.Story], wire.LabelsOf(labellings[step.Labelling])
	lived, inDoubt := c.incarnation(n), c.labelsInDoubt
	c.labelsInDoubt = true // A request may yet land if it has failed, or if its client has died.
	if c.session.Label(n.Chronicle, n.Story, want) != nil || inDoubt {
		return
	}
	c.labelsInDoubt = false
	listed, _ := c.session.Stories(n.Chronicle, n.Story) // After an error it has none.
	got, found := plan.Story{Name: n.Story, Incarnation: lived}.Among(listed)
	if found && lived != 0 && c.history.hasOneCatalog() && !got.Labels.Equal(want) {
		c.world.Fail(violation(CheckTruthful, "%v was given the labels %v, and has %v", n, want, got.Labels))
	}
}

func (h *History) hasOneCatalog() bool { return len(h.rollbacks)+len(h.absences) == 0 }

// question is what an operator asks of a chronicle. It goes through a plan, which may take several replays or counts.
type question struct {
	step     Step
	subjects []*subject
	events   []given       // the answer to an Ask
	rows     []query.Group // or to an AskCount
}

// subject is a story that a question's pattern fits.
type subject struct {
	*Operation // It is not among the history's.
	labels     map[string]string
	// archived is nil unless the question is asked in place. Then only these events must be in the answer.
	archived map[string]bool
}

type given struct {
	record event.Record
	story  string
	marks  uint32
}

// ask puts a question to the cluster, or with Force to its directory. It is judged only if no story of it has been made or destroyed meanwhile.
func (c *client) ask(step Step) {
	q, chronicle := &question{step: step}, Stories[0].Chronicle
	for _, story := range choosers[step.Match] {
		o := step.operation(c.number, Replay, StoryName{chronicle, story})
		o.Call, o.Began, o.Incarnation = c.history.tick(), c.world.Now(), c.incarnation(o.Story)
		q.subjects = append(q.subjects, &subject{Operation: &o, labels: map[string]string{}})
	}
	askIn := c.askCluster
	if step.Force && c.shelves == nil && !c.everTakes(Destroy) && !c.everTakes(DestroyChronicle) {
		askIn = c.askInPlace
	}
	outcome, err := askIn(q, chronicle)
	for _, s := range q.subjects {
		if err != nil || c.incarnation(s.Story) != s.Incarnation {
			return
		}
		s.Return, s.Ended, s.Floor, s.State, s.Reasons = c.history.tick(), c.world.Now(), c.floor(s.Story), outcome.State, outcome.Reasons
	}
	c.history.questions = append(c.history.questions, q)
}

func (c *client) askCluster(q *question, chronicle string) (*wire.Outcome, error) {
	stories, err := c.session.Stories(chronicle)
	if err != nil {
		return nil, err
	}
	for _, s := range q.subjects {
		if i := slices.IndexFunc(stories, func(listed plan.Story) bool { return listed.Name == s.Story.Story }); i >= 0 {
			s.Incarnation = cmp.Or(s.Incarnation, stories[i].Incarnation)
		}
	}
	source := c.session.Source()
	return source.Outcome, q.answer(source, stories)
}

func (c *client) askInPlace(q *question, chronicle string) (*wire.Outcome, error) {
	for _, s := range q.subjects {
		s.archived = map[string]bool{}
		for r := range maps.Keys(c.durable(lifeKey{s.Story, s.Incarnation})) {
			s.archived[r] = true
		}
	}
	a, err := inplace.Open(c.process, c.process.Mount(c.archive()), inplace.Options{Warn: func(error) {}})
	if err != nil {
		return nil, err
	}
	outcome, err := &wire.Outcome{}, q.answer(a.Source(), a.Labelled(chronicle))
	if a.Faults() > 0 || c.archiveDamaged {
		outcome.Lower(wire.State_PARTIAL, "the directory has faults")
	}
	return outcome, err
}

func (q *question) answer(source plan.Source, stories []plan.Story) error {
	pattern, err := name.Parse(q.step.Match)
	if err != nil {
		panic(err)
	}
	stories = slices.DeleteFunc(stories, func(s plan.Story) bool { return !pattern.Fits(s.Name) })
	for _, s := range q.subjects {
		for _, l := range plan.Named(stories, s.Story.Chronicle, s.Story.Story).Labels {
			s.labels[l.Name] = l.Value
		}
	}
	asked := q.step.query(Stories[:1])
	if q.step.Op == AskCount {
		asked.Newest = nil
	}
	p, err := plan.New(asked, stories)
	if err != nil {
		panic(err)
	}
	if q.step.Op == AskCount {
		q.rows, err = p.Count(source, plan.Counting{By: q.step.by(), Every: q.step.Every, Offset: periodOffset, Top: q.step.Count})
		return err
	}
	stream, err := p.Events(source, plan.Around{Before: q.step.Before, After: q.step.After}, func() bool { return true })
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		block, err := stream.Next()
		if err != nil || len(block.Records) == 0 {
			return err
		}
		for len(block.Records) > 0 {
			r, index := block.Pop()
			q.events = append(q.events, given{r, stories[index&^plan.Marks].Name, index & plan.Marks})
		}
	}
}

func (step Step) by() []string {
	if step.By == "" {
		return nil
	}
	return []string{step.By}
}

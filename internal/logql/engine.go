package logql

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/field"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

// Store is what queries are run on. Where an answer may lack events, it returns an error.
type Store interface {
	// Chronicles returns those that a query may read, sorted.
	Chronicles(ctx context.Context) ([]string, error)
	// Stories returns a chronicle's, sorted, or none if it does not exist.
	Stories(ctx context.Context, chronicle string) ([]plan.Story, error)
	// Read passes the blocks of a plan.Merge to yield, until that returns false.
	Read(ctx context.Context, parts []plan.Part, yield func(event.Block) bool) error
	// Tally counts the events of a plan.
	Tally(ctx context.Context, p *plan.Plan, g *query.Grouping) (*query.Tally, error)
}

// Followable is a Store that can be followed.
type Followable interface {
	Store
	Follow(ctx context.Context, e *Engine, q *Query, w Following, yield func(News) error) error
}

// DefaultChronicle takes the streams that are pushed without a tenant.
const DefaultChronicle = "loki"

// maxResultBytes bounds the memory of one query's lines or series.
const maxResultBytes = 256 << 20

// Engine runs one request's queries.
type Engine struct {
	Store Store
	// Chronicles, unless empty, are the only ones that queries see.
	Chronicles []string
	// Levels gives each line the label LevelLabel, if its severity is known.
	Levels bool
	// Reserve, unless it is nil, is asked before the query takes so many more bytes of memory.
	Reserve func(bytes int) error

	spent, reserved int
}

// spend accounts for memory that is kept until the request ends.
func (e *Engine) spend(bytes int) error {
	const step = 256 << 10
	e.spent += bytes
	if e.spent > maxResultBytes {
		return invalid("the query needs over %d MiB, which is the limit; ask for fewer lines or series, or take a longer step", maxResultBytes>>20)
	}
	if more := e.spent - e.reserved; more >= step && e.Reserve != nil {
		e.reserved = e.spent
		return e.Reserve(more)
	}
	return nil
}

// logQuery is a selector and the stages after it.
type logQuery struct {
	selector  []*matcher
	stages    []stage
	unwrap    *unwrap // It is among the stages too.
	mentioned map[string]bool
}

var errNoSelector = invalid("this needs a selector such as {story=\"fans\"}, and not a metric query")

// Stories returns those that a selector chooses, or all for nil. It takes no notice of any stages.
func (e *Engine) Stories(ctx context.Context, q *Query) ([]plan.Story, error) {
	switch {
	case q == nil:
		return e.choose(ctx, nil)
	case q.logs == nil:
		return nil, errNoSelector
	default:
		return e.choose(ctx, q.logs.selector)
	}
}

func (e *Engine) chronicles(ctx context.Context) ([]string, error) {
	if len(e.Chronicles) == 0 {
		return e.Store.Chronicles(ctx)
	}
	return slices.Compact(slices.Sorted(slices.Values(e.Chronicles))), nil
}

func (e *Engine) choose(ctx context.Context, selector []*matcher) (chosen []plan.Story, _ error) {
	chronicles, err := e.chronicles(ctx)
	for i := 0; i < len(chronicles) && err == nil; i++ {
		if !maySelect(selector, chronicles[i]) {
			continue
		}
		var stories []plan.Story
		stories, err = e.Store.Stories(ctx, chronicles[i])
		chosen = append(chosen, slices.DeleteFunc(stories, func(s plan.Story) bool { return !selects(selector, s) })...)
	}
	return chosen, err
}

func maySelect(selector []*matcher, chronicle string) bool {
	return !slices.ContainsFunc(selector, func(m *matcher) bool { return m.name == plan.ChronicleField && !m.fits(chronicle) })
}

func selects(selector []*matcher, s plan.Story) bool {
	return !slices.ContainsFunc(selector, func(m *matcher) bool {
		value, _ := s.Field(m.name)
		return !m.fits(value)
	})
}

// LabelsOf returns the labels that a story shows. One that was pushed shows just what it was pushed with, unless that leaves its chronicle in doubt.
func (e *Engine) LabelsOf(s plan.Story) Labels { return e.labelsOf(s, nil) }

func (e *Engine) labelsOf(s plan.Story, mentioned map[string]bool) (ls Labels) {
	for _, l := range s.Labels {
		ls = append(ls, Label{Name: l.Name, Value: l.Value})
	}
	add := func(name string, shown bool) {
		if value, _ := s.Field(name); shown || mentioned[name] {
			ls.set(Label{Name: name, Value: value})
		}
	}
	add(plan.ChronicleField, len(s.Labels) == 0 || ls.Get(plan.ChronicleField) != "" || len(e.Chronicles) != 1 && s.Chronicle != DefaultChronicle)
	add(plan.StoryField, len(s.Labels) == 0)
	return ls.sort()
}

// pipeline is a logQuery that is ready to run.
type pipeline struct {
	*plan.Plan
	streams []Labels // for each story
	stages  []stage  // those that the players do not do
	levels  bool
	entry   entry
}

func (e *Engine) prepare(ctx context.Context, q *logQuery, span event.Span) (*pipeline, error) {
	stories, err := e.choose(ctx, q.selector)
	if err != nil {
		return nil, err
	}
	p := &pipeline{levels: q.mentioned[LevelLabel]}
	for _, s := range stories {
		p.streams = append(p.streams, e.labelsOf(s, q.mentioned))
	}
	wanted := query.Query{Span: span}
	wanted.Conditions, p.stages = q.pushDown(func(name string) bool {
		return slices.ContainsFunc(p.streams, func(ls Labels) bool { return ls.Get(name) != "" })
	})
	p.Plan, err = plan.New(wanted, stories)
	return p, err
}

// plainValue is one that JSON and logfmt spell only as it is, or with \u.
var plainValue = regexp.MustCompile(`^[a-zA-Z0-9]([\w .:,@-]{0,200}[a-zA-Z0-9])?$`)

// pushDown returns conditions that a player can test with its index, and the stages that are then left to do.
func (q *logQuery) pushDown(isStreamLabel func(name string) bool) (c query.Conditions, rest []stage) {
	sameLine := true // No stage so far has changed the line.
	verbatim := true // Each label so far is the stream's, or a whole value in the payload.
	push := func(more query.Conditions) bool {
		more = query.Conditions{Greps: slices.Concat(c.Greps, more.Greps), Where: slices.Concat(c.Where, more.Where)}
		_, err := more.Compile() // They may be past a limit.
		if err == nil {
			c = more
		}
		return err == nil
	}
	for _, each := range q.stages {
		switch s := each.(type) {
		case *lineFilter:
			op := map[bool]string{false: "=~", true: "!~"}[s.negated]
			if s.pattern.String() == "" && !s.negated || sameLine && push(query.Conditions{Where: []string{field.Line + op + "'" + s.pattern.String() + "'"}}) {
				continue
			}
		case labelChoice:
			if s.dropsOnlyErrors() && len(rest) == 0 {
				continue
			}
		case labelFilter:
			m, _ := s.predicate.(*matcher)
			if m != nil && len(rest) == 0 && m.name == LevelLabel && !slices.ContainsFunc(levelLabels, isStreamLabel) &&
				push(query.Conditions{Where: []string{m.where(field.Level)}}) {
				continue
			}
			if m != nil && verbatim && m.pattern == nil && !m.negated && plainValue.MatchString(m.value) &&
				!strings.HasPrefix(m.name, "__") && m.name != LevelLabel && !isStreamLabel(m.name) {
				push(query.Conditions{Greps: []string{`\b` + regexp.QuoteMeta(m.value) + `\b|\\u00`}}) // That is needed, but not enough.
			}
		case jsonParser, logfmtParser, *unwrap:
		case regexpParser, shape, labelFormat:
			verbatim = false
		default:
			sameLine, verbatim = false, false
		}
		rest = append(rest, each)
	}
	return c, rest
}

// levelLabels are those by which a stream says the level of all its lines.
var levelLabels = []string{LevelLabel, "level", field.Severity}

func levelOf(stream Labels) string {
	return cmp.Or(stream.Get(LevelLabel), string(field.LevelOf([]byte(cmp.Or(stream.Get("level"), stream.Get(field.Severity))))))
}

// run returns the entry that an event becomes, or nil. It is valid until the next call.
func (p *pipeline) run(stream Labels, time uint64, payload []byte) *entry {
	e := &p.entry
	line, trailer := field.CutTrailer(payload)
	e.time, e.line, e.labels, e.value = int64(time), line, append(e.labels[:0], stream...), 0
	e.fields.Metadata(trailer, func(name, value []byte) { e.extract(name, value, OfMetadata) })
	if p.levels && stream.Get(LevelLabel) == "" {
		level := levelOf(stream)
		if level == "" {
			level = string(e.fields.Get(payload, field.Level))
		}
		e.labels.set(Label{LevelLabel, level, OfMetadata})
	}
	for _, s := range p.stages {
		if !s.apply(e) {
			return nil
		}
	}
	return e
}

// each runs the events of some parts through the stages, and passes each to yield with its entry, which is nil if the stages have left it out.
// It stops at the first error, which it returns unless that is errEnough.
func (e *Engine) each(ctx context.Context, p *pipeline, parts []plan.Part, yield func(place uint32, key event.Key, passed *entry) error) error {
	var stop error
	err := e.Store.Read(ctx, parts, func(block event.Block) bool {
		for len(block.Records) > 0 && stop == nil {
			record, place := block.Pop()
			stop = cmp.Or(yield(place, record.Key(), p.run(p.streams[place], record.Time(), record.Payload())), ctx.Err())
		}
		return stop == nil
	})
	if stop == errEnough {
		return err
	}
	return cmp.Or(stop, err)
}

var errEnough = errors.New("no more lines are wanted")

// spanOf returns the times from start up to end that an event can have.
func spanOf(start, end int64) event.Span {
	return event.Span{Start: uint64(max(start, 0)), End: uint64(max(start, end, 0))}
}

package logql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func (p *parser) logQuery() *logQuery {
	defer p.enter()()
	if p.accept("(") {
		q := p.logQuery()
		p.expect(")")
		return q
	}
	q := p.selector()
	p.stages(q)
	if q.unwrap != nil {
		p.fail("unwrap belongs inside a function of a range, such as sum_over_time(... [5m])")
	}
	return q
}

func (p *parser) selector() *logQuery {
	q := &logQuery{mentioned: p.mentioned}
	p.expect("{")
	for more := !p.is("}"); more; more = p.accept(",") {
		q.selector = append(q.selector, p.matcher(p.take(word, "a label's name")))
	}
	p.expect("}")
	return q
}

func (p *parser) matcher(name string) *matcher {
	defer p.enter()()
	if !slices.ContainsFunc([]string{"=", "!=", "=~", "!~"}, p.is) {
		p.want("one of = != =~ !~")
	}
	op := p.advance().text
	if p.is("ip") {
		p.unsupported("ip()")
	}
	m := &matcher{name: name, value: p.take(quoted, "a string"), negated: strings.HasPrefix(op, "!")}
	if strings.HasSuffix(op, "~") {
		m.pattern = p.regexp(m.value, true)
	}
	return m
}

var lineOperators = []string{"|=", "!=", "|~", "!~", "|>", "!>"}

// stages reports whether there were any.
func (p *parser) stages(q *logQuery) (some bool) {
	for ; ; some = true {
		switch {
		case q.unwrap == nil && slices.ContainsFunc(lineOperators, p.is):
			q.stages = append(q.stages, p.lineFilter())
		case !p.accept("|"):
			return some
		case q.unwrap != nil:
			q.stages = append(q.stages, labelFilter{p.predicate(false)})
		case p.accept("unwrap"):
			q.unwrap = p.unwrap()
			q.stages = append(q.stages, q.unwrap)
		default:
			q.stages = append(q.stages, p.stage())
		}
	}
}

func (p *parser) lineFilter() *lineFilter {
	defer p.enter()()
	op := p.advance().text
	var choices []string
	for more := true; more; more = p.accept("or") {
		if p.is("ip") {
			p.unsupported("ip()")
		}
		switch text := p.take(quoted, "a string"); op[1] {
		case '=':
			choices = append(choices, regexp.QuoteMeta(text))
		case '~':
			p.regexp(text, false)
			choices = append(choices, "(?:"+text+")")
		default:
			choices = append(choices, p.shape(text, false).regexp())
		}
	}
	return &lineFilter{p.regexp(strings.Join(choices, "|"), false), op[0] == '!'}
}

func (p *parser) stage() stage {
	defer p.enter()()
	switch {
	case p.accept("json"):
		return jsonParser{p.extractions(true)}
	case p.accept("logfmt"):
		var l logfmtParser
		for p.accept("--strict") {
			l.strict = true
		}
		if p.is("--keep-empty") {
			p.unsupported("logfmt --keep-empty, since a label with an empty value is no label; a filter such as | user=\"\" works without it")
		}
		l.only = p.extractions(false)
		return l
	case p.accept("unpack"):
		return unpacker{}
	case p.accept("decolorize"):
		return decolorizer{}
	case p.accept("pattern"):
		return p.shape(p.take(quoted, "a string"), true)
	case p.accept("regexp"):
		pattern := p.regexp(p.take(quoted, "a string"), false)
		if pattern != nil && strings.Join(pattern.SubexpNames(), "") == "" {
			p.fail("the regexp stage needs a named group, such as (?P<code>\\d+)")
		}
		return regexpParser{pattern}
	case p.accept("line_format"):
		return lineFormat{p.template()}
	case p.accept("label_format"):
		return p.labelFormat()
	case p.is("drop"), p.is("keep"):
		return p.labelChoice()
	case p.token.kind == word && !slices.ContainsFunc(labelOperators, p.peek().is):
		p.unsupported("the stage " + p.token.text)
	}
	return labelFilter{p.predicate(false)}
}

// extractions reads the labels that a parser is to give, each with the place of its value if that has another name.
func (p *parser) extractions(isJSON bool) (all []extraction) {
	for more := p.token.kind == word; more; more = p.accept(",") {
		name := p.label()
		e := extraction{name, []string{name}}
		if p.accept("=") {
			e.path[0] = p.take(quoted, "a string")
			if isJSON {
				e.path = p.jsonPath(e.path[0])
			}
		}
		all = append(all, e)
	}
	return all
}

var pathStep = regexp.MustCompile(`^(?:\.?([^.\[\]"]+)|(\[\d+\])|\[("(?:[^"\\]|\\.)*")\])`)

// jsonPath reads one such as a.b[0]["c d"].
func (p *parser) jsonPath(text string) (path []string) {
	for rest := text; rest != "" || path == nil; {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil {
			p.fail("%q is no path into JSON; write it as in a.b[0][\"c d\"]", text)
			return nil
		}
		key, _ := strconv.Unquote(step[3]) // It is empty for the other kinds of step.
		path, rest = append(path, step[1]+step[2]+key), rest[len(step[0]):]
	}
	return path
}

func (p *parser) labelFormat() (f labelFormat) {
	for more := true; more; more = p.accept(",") {
		a := assignment{target: p.label()}
		p.expect("=")
		if p.token.kind == word {
			a.source = p.label()
		} else {
			a.template = p.template()
		}
		if slices.ContainsFunc(f, func(other assignment) bool { return other.target == a.target }) {
			p.fail("label_format sets %s twice", a.target)
		}
		f = append(f, a)
	}
	return f
}

func (p *parser) labelChoice() labelChoice {
	c := labelChoice{keep: p.advance().text == "keep"}
	for more := true; more; more = p.accept(",") {
		m := &matcher{name: p.label(), negated: true} // It fits any value.
		if p.is("=") || p.is("=~") || p.is("!=") || p.is("!~") {
			m = p.matcher(m.name)
		}
		c.matchers = append(c.matchers, m)
	}
	return c
}

func (p *parser) unwrap() *unwrap {
	if !p.peek().is("(") {
		return &unwrap{p.label(), parseNumber}
	}
	convert := conversions[p.token.text]
	if convert == nil {
		p.want("bytes, duration or duration_seconds")
	}
	p.advance()
	p.expect("(")
	u := &unwrap{p.label(), convert}
	p.expect(")")
	return u
}

// predicate reads comparisons that are joined by or, or if tight is set only by and, which a comma or a space also stands for.
func (p *parser) predicate(tight bool) predicate {
	defer p.enter()()
	var parts []predicate
	for more := true; more; {
		if tight {
			parts = append(parts, p.comparison())
			more = p.accept("and") || p.accept(",") || p.is("(") || p.token.kind == word && !p.is("or")
		} else {
			parts = append(parts, p.predicate(true))
			more = p.accept("or")
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return junction{parts, tight}
}

var labelOperators = []string{"=", "!=", "=~", "!~", "==", "<", "<=", ">", ">="}

func (p *parser) comparison() predicate {
	if p.accept("(") {
		inner := p.predicate(false)
		p.expect(")")
		return inner
	}
	name := p.label()
	if ahead := p.peek(); p.is("=~") || p.is("!~") || (p.is("=") || p.is("!=")) && (ahead.token.kind == quoted || ahead.is("ip")) {
		return p.matcher(name)
	}
	if !slices.ContainsFunc(labelOperators, p.is) {
		p.want("one of " + strings.Join(labelOperators, " "))
	}
	c := &comparison{name: name, op: p.advance().text}
	if c.op == "=" {
		c.op = "=="
	}
	if p.token.kind != numeral {
		c.convert, c.bound = parseNumber, p.number()
		return c
	}
	for _, c.convert = range []converter{parseNumber, parseSeconds, parseBytes} {
		if bound, err := c.convert(p.token.text); err == nil {
			c.bound = bound
			p.advance()
			return c
		}
	}
	p.want("a number, a duration or a size")
	return c
}

var capture = regexp.MustCompile(`<([a-zA-Z_][a-zA-Z0-9_]*)>`)

// shape reads the text of a pattern stage, whose captures have names, or of a |> filter, whose captures have none.
func (p *parser) shape(text string, named bool) shape {
	s := shape{literals: capture.Split(text, -1)}
	for _, found := range capture.FindAllStringSubmatch(text, -1) {
		if name := found[1]; name != "_" && slices.Contains(s.names, name) {
			p.fail("the pattern %q has <%s> twice", text, name)
		}
		s.names = append(s.names, found[1])
	}
	switch has := slices.ContainsFunc(s.names, func(name string) bool { return name != "_" }); {
	case len(s.names) > 1 && slices.Contains(s.literals[1:len(s.names)], ""):
		p.fail("the pattern %q has two captures with nothing between them", text)
	case named && !has:
		p.fail("the pattern %q captures nothing; name a part, as in <code>", text)
	case has && !named:
		p.fail("the pattern %q of a line filter can have only <_>", text)
	}
	return s
}

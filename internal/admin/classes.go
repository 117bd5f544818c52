package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// ParseClass reads a class as an operator writes it. The word "default" gives the empty class.
func ParseClass(expression, mode string) (*wire.Class, error) {
	if !strings.EqualFold(strings.TrimSpace(expression), "default") {
		c, err := class.Parse(expression, mode)
		if err != nil {
			return nil, err
		}
		return &wire.Class{Expression: c.String(), Mode: c.Mode.String()}, nil
	}
	if mode != "" {
		return nil, errors.New("the default has a mode of its own; leave out --mode")
	}
	return &wire.Class{}, nil
}

// SetClass sets a class, and returns a sentence on what it now is, and any warnings.
func SetClass(s *session.Session, wanted *wire.Class) (outcome string, warnings []string, _ error) {
	// A token for one chronicle may set its class, but may not list the classes. It gets no warnings.
	before, _ := s.Classes()
	if err := s.SetClass(wanted); err != nil {
		return "", nil, err
	}
	after, _ := s.Classes()
	was, now := classOf(before, wanted.Chronicle), classOf(append([]*wire.Class{wanted}, after...), wanted.Chronicle)
	if now.Slots() == 0 {
		return classLabel(wanted) + " is the default", nil, nil
	}
	if was.Slots() > 0 && now.Level() < was.Level() {
		warnings = append(warnings, fmt.Sprintf("that lowers the number of stores that can be lost from %d to %d, and the surplus will be deleted; it was %s",
			was.Level(), now.Level(), was))
	}
	survey, err := s.SurveyOnce()
	if problem := shortfall(now, usableStores(survey)); problem != "" && err == nil {
		warnings = append(warnings, problem)
	}
	return fmt.Sprintf("%s is %s: %s, of which %d can be lost", classLabel(wanted), now, piecesOf(now), now.Level()), warnings, nil
}

// classOf returns the class that applies, or the zero Class if the list does not say.
func classOf(classes []*wire.Class, chronicle *string) class.Class {
	for _, wanted := range []*string{chronicle, nil} {
		for _, c := range classes {
			if c.Expression != "" && (c.Chronicle == nil) == (wanted == nil) && (wanted == nil || *wanted == *c.Chronicle) {
				parsed, _ := class.Parse(c.Expression, c.Mode) // The visor has checked it.
				return parsed
			}
		}
	}
	return class.Class{}
}

func classLabel(c *wire.Class) string {
	if c.Chronicle == nil {
		return "the default class"
	}
	return fmt.Sprintf("the class of chronicle %q", *c.Chronicle)
}

func piecesOf(c class.Class) string {
	switch {
	case c.Width() > 0:
		return fmt.Sprintf("%d parts", c.Slots())
	case c.Slots() == 1:
		return "1 copy"
	default:
		return fmt.Sprintf("%d copies", c.Slots())
	}
}

// UnmetClasses returns a warning for each class that the stores cannot meet, or nothing if it cannot tell.
func UnmetClasses(s *session.Session) (warnings []string) {
	classes, _ := s.Classes()
	survey, err := s.SurveyOnce()
	for _, c := range classes {
		if problem := shortfall(classOf(classes, c.Chronicle), usableStores(survey)); problem != "" && err == nil {
			warnings = append(warnings, classLabel(c)+": "+problem)
		}
	}
	return warnings
}

// usableStores returns the labels of each store that can be given pieces.
func usableStores(survey *wire.Survey) (stores []class.Labels) {
	for _, s := range survey.GetStores() {
		if s.Connected && slices.ContainsFunc(s.Entry.Disks, func(d *wire.StoreDisk) bool { return !d.Marked }) {
			labels, _ := class.ParseLabels(s.Entry.Labels) // The store has checked them.
			stores = append(stores, labels)
		}
	}
	return stores
}

// shortfall says how stores fall short of a class, or returns "".
func shortfall(c class.Class, stores []class.Labels) string {
	var problems []string
	if needed := c.Slots() + c.Level(); c.Width() > 0 && len(stores) < needed {
		problems = append(problems, fmt.Sprintf("%s takes %d stores to encode, and the cluster has %d in use, so new files are kept as %s",
			c, needed, len(stores), piecesOf(c.AsCopies())))
		c = c.AsCopies()
	}
	switch fitting := seated(c, stores); {
	case len(stores) < c.Slots():
		problems = append(problems, fmt.Sprintf("with %s in use no file can have %s, so events stay with the keepers until there are more",
			english.Plural(len(stores), "store", ""), piecesOf(c)))
	case fitting < c.Slots() && c.Mode == class.Strict:
		problems = append(problems, fmt.Sprintf("the stores' labels suit only %d of %s, and in strict mode the rest are not made, so events stay with the keepers", fitting, piecesOf(c)))
	case fitting < c.Slots():
		problems = append(problems, fmt.Sprintf("the stores' labels suit only %d of %s, so the rest go to any store", fitting, piecesOf(c)))
	}
	return strings.Join(problems, "; ")
}

// seated returns how many of a class's slots can each have a store of its own that suits it.
func seated(c class.Class, stores []class.Labels) (count int) {
	slotOf := slices.Repeat([]int{-1}, len(stores))
	var seat func(slot int, tried []bool) bool
	seat = func(slot int, tried []bool) bool {
		for i, labels := range stores {
			if tried[i] || !c.Allows(slot, labels) {
				continue
			}
			tried[i] = true
			if slotOf[i] < 0 || seat(slotOf[i], tried) {
				slotOf[i] = slot
				return true
			}
		}
		return false
	}
	for slot := range c.Slots() {
		if seat(slot, make([]bool, len(stores))) {
			count++
		}
	}
	return count
}

// Class is a class that is in force, and how the stores fall short of it.
type Class struct {
	Chronicle *string     `json:"chronicle"` // It is null for the default class.
	Class     string      `json:"class"`
	Mode      string      `json:"mode"`
	Level     int         `json:"level"`
	Problem   string      `json:"problem,omitempty"`
	Parsed    class.Class `json:"-"`
}

// Classes returns the default class and the chronicles' own, and whether the cluster is known to have no stores.
func Classes(s *session.Session) (all []Class, noStores bool, _ error) {
	classes, err := s.Classes()
	if err != nil {
		return nil, false, err
	}
	survey, unknown := s.SurveyOnce()
	for _, each := range classes {
		parsed := classOf([]*wire.Class{each}, each.Chronicle)
		c := Class{Chronicle: each.Chronicle, Class: each.Expression, Mode: each.Mode, Level: parsed.Level(), Parsed: parsed}
		if survey != nil {
			c.Problem = shortfall(parsed, usableStores(survey))
		}
		all = append(all, c)
	}
	return all, survey == nil && unknown == nil, nil
}

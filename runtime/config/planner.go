package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

// resolvePlanner reads the cap lists, and brings the planner's options into range.
// inForce is nil at a start.
func (c *Config) resolvePlanner(given values, inForce *settings.Planner) (warnings []string, err error) {
	p := &c.Visor.Planner
	var write, read *settings.Caps
	if inForce != nil {
		write, read = &inForce.WriteCaps, &inForce.ReadCaps
	}
	for _, list := range []struct {
		key           string
		caps, inForce *settings.Caps
	}{{"planner.chunks_write_rep_limit", &p.WriteCaps, write}, {"planner.chunks_read_rep_limit", &p.ReadCaps, read}} {
		v, ok := given[list.key]
		if !ok {
			continue
		}
		var remarks []string
		*list.caps, remarks, err = parseCaps(list.key, v.Text, list.inForce)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.Origin, err)
		}
		for _, remark := range remarks {
			warnings = append(warnings, v.Origin+": "+remark)
		}
	}
	resolved, remarks, err := clampPlanner(*p, inForce)
	*p = resolved
	if !c.Daemon.uses(plannerSection) {
		return nil, err
	}
	return append(warnings, remarks...), err
}

// clampPlanner returns p with each value in its range, and a warning for each that
// it changed. inForce is nil at a start and the running settings at a reload,
// which never fails.
func clampPlanner(p settings.Planner, inForce *settings.Planner) (clamped settings.Planner, warnings []string, err error) {
	clamp(&warnings, "priority_queues_length", &p.QueueLength, 10_000, 100_000_000)
	clamp(&warnings, "chunks_loop_min_time", &p.LoopMinTime, 60*time.Second, 7200*time.Second)
	clamp(&warnings, "chunks_loop_max_cps", &p.LoopMaxRate, 10_000, 10_000_000)
	clamp(&warnings, "replications_delay_init", &p.InitialDelay, 0, max(p.InitialDelay, 0))
	clamp(&warnings, "replications_respect_topology", &p.Topology, 0, 2)
	clamp(&warnings, "acceptable_percentage_difference", &p.AcceptableDifference, 0.1, 10)
	if p.SoftDeletes == 0 {
		const problem = "chunks_soft_del_limit is 0, so nothing would ever be deleted"
		if inForce == nil {
			return p, warnings, errors.New(problem + ": set it to 1 or more")
		}
		p.SoftDeletes, p.HardDeletes = inForce.SoftDeletes, inForce.HardDeletes
		warnings = append(warnings, problem+": keeping the limits in force")
	}
	clamp(&warnings, "chunks_soft_del_limit", &p.SoftDeletes, 1, max(p.SoftDeletes, 1))
	if soft, hard := p.DeleteLimits(); soft < p.SoftDeletes {
		warnings = append(warnings, fmt.Sprintf("chunks_soft_del_limit is %d, above chunks_hard_del_limit: using %d", p.SoftDeletes, hard))
		p.SoftDeletes = soft
	}
	return p, warnings, nil
}

func clamp[T cmp.Ordered](warnings *[]string, key string, value *T, least, most T) {
	used := *value
	switch {
	case cmp.Less(used, least): // as NaN is
		used = least
	case used > most:
		used = most
	default:
		return
	}
	*warnings = append(*warnings, fmt.Sprintf("%s is %s, which is out of range: using %s", key, asTyped(*value), asTyped(used)))
	*value = used
}

func asTyped(value any) string {
	if d, ok := value.(time.Duration); ok {
		return strconv.FormatFloat(d.Seconds(), 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// parseCaps reads the cap list of the option key. inForce is nil at a start,
// where a bad list is an error, and the running caps at a reload, where they
// are kept.
func parseCaps(key, text string, inForce *settings.Caps) (caps settings.Caps, warnings []string, err error) {
	list := decimals(text)
	switch len(list) {
	case len(caps):
		return settings.Caps(list), nil, nil
	case 4:
		caps = settings.Caps(append(list, slices.Max(list)))
	case 1:
		caps = settings.Caps(slices.Repeat(list, len(caps)))
	default:
		problem := fmt.Sprintf("%s is %q, not five decimals such as 2,1,1,4,4", key, text)
		if inForce == nil {
			return caps, nil, errors.New(problem)
		}
		return *inForce, []string{problem + ": keeping " + formatCaps(*inForce)}, nil
	}
	return caps, []string{fmt.Sprintf("%s is %q, an outdated form: write %s", key, text, formatCaps(caps))}, nil
}

// decimals returns the numbers of a list, or nothing if one of them is none.
func decimals(text string) (list []float64) {
	for field := range strings.SplitSeq(text, ",") {
		field = strings.TrimSpace(field)
		n, err := strconv.ParseFloat(field, 64)
		if err != nil || strings.Trim(field, "0123456789.") != "" {
			return nil
		}
		list = append(list, n)
	}
	return list
}

// formatCaps writes caps as parseCaps reads them.
func formatCaps(caps settings.Caps) string {
	fields := make([]string, len(caps))
	for i, c := range caps {
		fields[i] = strconv.FormatFloat(c, 'f', -1, 64)
	}
	return strings.Join(fields, ",")
}

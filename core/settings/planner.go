package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Caps limits a store's concurrent transfers in one direction, by their reason:
// no redundancy left, other repair, rebalancing over a narrow gap, over a wide
// one, and a waiting client.
type Caps = [5]float64

// Planner configures the repair of an archive on stores. The planner takes the
// values as they are; Clamp brings an operator's into range.
type Planner struct {
	// QueueLength is how many entries the nine queues share.
	QueueLength int `key:"priority_queues_length"`
	// LoopMinTime is the least time that a pass over all objects takes.
	LoopMinTime time.Duration `key:"chunks_loop_min_time"`
	// LoopMaxRate is how many objects a second the queues examine, and how
	// many the scan does.
	LoopMaxRate int  `key:"chunks_loop_max_cps"`
	WriteCaps   Caps `key:"chunks_write_rep_limit"`
	ReadCaps    Caps `key:"chunks_read_rep_limit"`
	// InitialDelay is how long a new planner waits for stores to turn up.
	InitialDelay time.Duration `key:"replications_delay_init"`
	// Topology is 1 to read from the nearest source, and 2 to prefer also a
	// destination in a rack that has one.
	Topology int `key:"replications_respect_topology"`
	// AcceptableDifference is the gap in usage, in percentage points, up to
	// which rebalancing only trickles.
	AcceptableDifference float64 `key:"acceptable_percentage_difference"`
	// SoftDeletes and HardDeletes bound the cap on a store's concurrent
	// deletions. A HardDeletes of 0 is unset.
	SoftDeletes int `key:"chunks_soft_del_limit"`
	HardDeletes int `key:"chunks_hard_del_limit"`
	// Strict makes endangered objects wait out every pause, and picks among
	// equal stores at random and not the least busy.
	Strict bool `key:"repair_strict"`

	OneQueue bool // all work waits in one line: the baseline that the queues are measured against
}

// DefaultPlanner returns the planner's defaults.
func DefaultPlanner() Planner {
	return Planner{
		QueueLength:          1_000_000,
		LoopMinTime:          300 * time.Second,
		LoopMaxRate:          100_000,
		WriteCaps:            Caps{2, 1, 1, 4, 4},
		ReadCaps:             Caps{10, 5, 2, 5, 10},
		InitialDelay:         60 * time.Second,
		AcceptableDifference: 1,
		SoftDeletes:          10,
	}
}

// DeleteLimits returns the soft and hard limits that apply.
func (p Planner) DeleteLimits() (soft, hard int) {
	if p.HardDeletes <= 0 {
		return p.SoftDeletes, 3 * p.SoftDeletes
	}
	return min(p.SoftDeletes, p.HardDeletes), p.HardDeletes
}

// Clamp returns p with each value in its range, and a warning for each that
// it changed. inForce is nil at a start and the running settings at a reload,
// which never fails.
func (p Planner) Clamp(inForce *Planner) (clamped Planner, warnings []string, err error) {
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

// ParseCaps reads the cap list of the option key. inForce is nil at a start,
// where a bad list is an error, and the running caps at a reload, where they
// are kept.
func ParseCaps(key, text string, inForce *Caps) (caps Caps, warnings []string, err error) {
	list := decimals(text)
	switch len(list) {
	case len(caps):
		return Caps(list), nil, nil
	case 4:
		caps = Caps(append(list, slices.Max(list)))
	case 1:
		caps = Caps(slices.Repeat(list, len(caps)))
	default:
		problem := fmt.Sprintf("%s is %q, not five decimals such as 2,1,1,4,4", key, text)
		if inForce == nil {
			return caps, nil, errors.New(problem)
		}
		return *inForce, []string{problem + ": keeping " + FormatCaps(*inForce)}, nil
	}
	return caps, []string{fmt.Sprintf("%s is %q, an outdated form: write %s", key, text, FormatCaps(caps))}, nil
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

// FormatCaps writes caps as ParseCaps reads them.
func FormatCaps(caps Caps) string {
	fields := make([]string, len(caps))
	for i, c := range caps {
		fields[i] = strconv.FormatFloat(c, 'f', -1, 64)
	}
	return strings.Join(fields, ",")
}

package wire

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
)

const (
	// MaxTestified bounds the stories, chronicles and drops in one page of a testimony.
	MaxTestified = 32
	// rememberedDrops bounds those in a Memory. The manifest has the older ones.
	rememberedDrops = 256
	// rememberedNewcomers bounds those in a Memory. The archive's inventory has the earlier ones.
	rememberedNewcomers = 16
	// reachLogs bounds the logs in a Reach. It is above the graphers that write at once.
	reachLogs = 16
)

// Witness adds a stamp, and reports whether it was new. Era 0 is from before there were stamps.
func (m *Memory) Witness(era, serial uint64) bool {
	i := slices.IndexFunc(m.Stamps, func(s *Stamp) bool { return s.Era == era })
	switch {
	case era == 0, i >= 0 && m.Stamps[i].Serial >= serial:
		return false
	case i < 0:
		m.Stamps = append(m.Stamps, &Stamp{Era: era, Serial: serial})
	default:
		m.Stamps[i] = &Stamp{Era: era, Serial: serial}
	}
	return true
}

// Absorb adds what another memory has, which may be nil. The two may share parts, which never change.
func (m *Memory) Absorb(other *Memory) {
	for _, s := range other.GetStamps() {
		m.Witness(s.Era, s.Serial)
	}
	m.Highest, m.Process = max(m.Highest, other.GetHighest()), max(m.Process, other.GetProcess())
	m.LastBearer, m.InStores = max(m.LastBearer, other.GetLastBearer()), m.InStores || other.GetInStores()
	if len(other.GetWals()) > 0 {
		m.Wals = slices.Concat(m.Wals, other.Wals)
	}
	if other.GetRetained().GetSerial() > m.Retained.GetSerial() {
		m.Retained = other.Retained
	}
	m.Newcomers = Welcome(m.Newcomers, other.GetNewcomers()...)
	if other.GetGrantsVersion() > m.GrantsVersion {
		m.GrantsVersion, m.Bearers = other.GrantsVersion, other.Bearers
	}
	if len(other.GetDrops()) > 0 {
		drops := slices.Concat(m.Drops, other.Drops)
		slices.SortStableFunc(drops, func(a, b *Drop) int { return cmp.Compare(a.Number, b.Number) })
		drops = slices.CompactFunc(drops, func(a, b *Drop) bool { return proto.Equal(a, b) })
		m.Drops = slices.Clone(drops[max(len(drops)-rememberedDrops, 0):])
	}
}

// Welcome adds keepers to a list of those that have joined last.
func Welcome(newcomers []uint64, keepers ...uint64) []uint64 {
	for _, id := range keepers {
		if !slices.Contains(newcomers, id) {
			newcomers = append(newcomers, id)
		}
	}
	return newcomers[max(len(newcomers)-rememberedNewcomers, 0):]
}

// Covers reports whether the drop has destroyed a life of a story.
func (d *Drop) Covers(s *Story) bool {
	return d.Scope.Includes(s) && s.Incarnation <= d.UpToIncarnation
}

// Reaches reports whether a WAL has got at least as far as another mark says, which may be nil.
func (m *WALMark) Reaches(other *WALMark) bool {
	return m.GetStarts() >= other.GetStarts() && m.GetLastSeq() >= other.GetLastSeq()
}

// Includes is Reaches for a witness, to whom it is also news that more has been archived.
func (m *WALMark) Includes(other *WALMark) bool {
	return m.Reaches(other) && m.GetArchivedThrough() >= other.GetArchivedThrough()
}

// Extend takes in what another reach of the same epoch has, and reports whether that was news.
func (r *Reach) Extend(other *Reach) (news bool) {
	news, r.Marked = other.GetMarked() && !r.Marked, r.Marked || other.GetMarked()
	for _, log := range other.GetLogs() {
		i := slices.IndexFunc(r.Logs, func(known *Reach_Log) bool { return known.Name == log.Name })
		if i >= 0 && r.Logs[i].Records >= log.Records {
			continue
		}
		if i >= 0 {
			r.Logs = slices.Delete(r.Logs, i, i+1)
		}
		news, r.Logs = true, append(r.Logs, log)
	}
	r.Logs = r.Logs[max(len(r.Logs)-reachLogs, 0):]
	return news
}

// Positions returns how many records each log has.
func (r *Reach) Positions() map[string]uint64 {
	positions := map[string]uint64{}
	for _, log := range r.GetLogs() {
		positions[log.Name] = log.Records
	}
	return positions
}

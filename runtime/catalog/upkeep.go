package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/tidemark-log/tidemark/core/env"
)

// Etcd keeps old revisions until it is told to compact, and its file shrinks only when it is told
// to defragment. At its quota it raises an alarm that refuses every write, even a write that would
// free room, until it is told to disarm the alarm. So each member gives etcd these orders, and
// has its visor refuse to add more while there is still room to remove something.

// Marks on the way to the quota, in parts of it.
const (
	quotaParts = 32
	// The catalog is crowded from crowdedParts on, and full when only reservedParts are left.
	crowdedParts  = 24
	reservedParts = 3
	// historyParts is how much may be written before a compaction that is not yet due by time.
	historyParts = 2
)

const (
	upkeepInterval = 100 * time.Millisecond
	// After a defragmentation, a member runs for restFactor times its duration before it begins another.
	restFactor = 10
	// idleFileBytes is how much of the file may be free before it is worth shrinking for the disk's sake.
	idleFileBytes = 16 << 20
	// staleRevisions is how many may be left from earlier runs, which were too short for a compaction by time.
	staleRevisions = 256
	// briefLease is longer than any lease that stands for a running program.
	briefLease = 24 * time.Hour
)

var errFull = fmt.Errorf("%w: the catalog has reached its quota; if that lasts, raise visor.catalog_quota_mb and restart", env.ErrNoSpace)

// upkeep is one member's. But for the atomic fields, it belongs to one goroutine.
type upkeep struct {
	*Catalog
	// filled is about how many bytes would be in use after a compaction and a defragmentation, if that is near the quota.
	filled atomic.Int64

	compactedBytes, packedBytes int64 // So much was in use after the last compaction, and after the last defragmentation.
	compactAfter, restUntil     time.Time
	failing                     bool
}

func (c *Catalog) parts(n int64) int64 { return c.quota / quotaParts * n }

// Crowded implements env.Gauge.
func (c *Catalog) Crowded() bool { return c.upkeep.filled.Load() >= c.parts(crowdedParts) }

// Full implements env.Gauge.
func (c *Catalog) Full() bool { return c.etcd.Server.Backend().SizeInUse() >= c.fullBytes() }

func (c *Catalog) fullBytes() int64 {
	return c.etcd.Server.Cfg.QuotaBackendBytes - c.parts(reservedParts)
}

// Writable returns an error while changes are refused for want of room.
func (c *Catalog) Writable() error {
	_, err := call(c.adapter, callTimeout, func(context.Context) (*struct{}, error) {
		if c.Full() || len(c.spaceAlarms()) > 0 {
			return nil, errFull
		}
		return nil, c.home.checkRoom()
	})
	return err
}

func (c *Catalog) spaceAlarms() []*etcdserverpb.AlarmMember {
	return slices.DeleteFunc(c.etcd.Server.Alarms(), func(a *etcdserverpb.AlarmMember) bool { return a.Alarm != etcdserverpb.AlarmType_NOSPACE })
}

func (u *upkeep) run() {
	for {
		select {
		case <-u.life.Done():
			return
		case <-time.After(upkeepInterval):
			u.report(u.step(false))
		}
	}
}

// report logs the first of a row of failures, unless an election explains it.
func (u *upkeep) report(err error) {
	if err != nil && !u.failing && u.life.Err() == nil && u.etcd.Server.Leader() != 0 {
		u.log.Warn("the catalog cannot free its unused room; trying again", "cause", err)
	}
	u.failing = err != nil
}

// step does what is due. It counts as a call, so that etcd is not stopped under it.
func (u *upkeep) step(starting bool) error {
	if !u.enter(u.life) {
		return nil
	}
	defer u.leave()
	server := u.etcd.Server
	alarms, used := u.spaceAlarms(), server.Backend().SizeInUse()
	history := server.KV().Rev() - server.KV().FirstRev()
	grown := used-u.compactedBytes >= u.parts(historyParts)
	pressed := len(alarms) > 0 || used >= u.parts(crowdedParts)
	var err error
	if history == 0 && grown {
		u.compactedBytes = used
	}
	if history > 0 && (grown || starting && history > staleRevisions || pressed && time.Now().After(u.compactAfter)) {
		err = u.compact()
	}
	if u.worthPacking(len(alarms) > 0) {
		err = cmp.Or(err, u.pack())
	}
	// What is in use just now may be old revisions or gaps, for which nothing should be refused.
	used = server.Backend().SizeInUse()
	u.compactedBytes = min(u.compactedBytes, used)
	u.filled.Store(min(u.compactedBytes, u.packedBytes+u.parts(1)))
	if !starting && u.home.fileBytes(ballastName) < ballastBytes { // A start on a full disk has spent it.
		err = cmp.Or(err, u.home.refillBallast())
	}
	return cmp.Or(err, u.disarm(alarms))
}

func (u *upkeep) compact() error {
	if u.home.checkRoom() != nil {
		return nil // A compaction is a write too, and changes report the full disk.
	}
	server, began := u.etcd.Server, time.Now()
	ctx, cancel := context.WithTimeout(u.life, callTimeout)
	defer cancel()
	_, err := server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: server.KV().Rev(), Physical: true})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) { // ErrCompacted means that another member has been quicker.
		return err
	}
	// The database counts pages as free only from the next commit on.
	server.Backend().ForceCommit()
	u.compactedBytes = server.Backend().SizeInUse()
	u.compactAfter = time.Now().Add(restFactor * time.Since(began))
	return nil
}

// worthPacking reports whether a defragmentation is likely to gain enough for the pause that it causes.
func (u *upkeep) worthPacking(alarmed bool) bool {
	backend := u.etcd.Server.Backend()
	size, used := backend.Size(), backend.SizeInUse()
	switch {
	case time.Now().Before(u.restUntil):
		return false
	case alarmed || size >= u.fullBytes():
		if size-used >= u.parts(1) {
			return true
		}
	case size-used >= min(idleFileBytes, u.quota/4) && size-used >= 3*used:
		return true
	}
	// Pages that are half empty count as in use, so only packing them tells how much is.
	changed := max(u.compactedBytes-u.packedBytes, u.packedBytes-u.compactedBytes)
	return u.compactedBytes >= u.parts(crowdedParts) && changed >= u.parts(1)
}

// pack copies the database into a file without gaps. This member answers nothing meanwhile.
func (u *upkeep) pack() error {
	server, began := u.etcd.Server, time.Now()
	defer func() { u.restUntil = time.Now().Add(max(restFactor*time.Since(began), upkeepInterval)) }()
	needed := server.Backend().SizeInUse() + 2*reserveBytes
	free, err := u.home.dir.Free()
	if err == nil && free < needed {
		err = fmt.Errorf("a copy of it needs %d MiB on the disk of %s; free that much", needed>>20, u.home.path)
	}
	if err == nil {
		err = server.Defragment()
	}
	u.packedBytes = server.Backend().SizeInUse()
	u.compactedBytes = u.packedBytes
	// Etcd does not make the new file's name durable, and goes on to trim the log that the old file would need.
	return cmp.Or(err, u.home.dir.SyncDir(databaseDir))
}

// disarm ends the alarms of all members if this member has room, since the member that raised an alarm
// may be down. A member that is still short of room raises its own again.
func (u *upkeep) disarm(alarms []*etcdserverpb.AlarmMember) error {
	server := u.etcd.Server
	if len(alarms) == 0 || server.Backend().Size()+u.parts(1) > server.Cfg.QuotaBackendBytes {
		return nil
	}
	ctx, cancel := context.WithTimeout(u.life, callTimeout)
	defer cancel()
	for _, a := range alarms {
		_, err := server.Alarm(ctx, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: a.MemberID, Alarm: a.Alarm})
		if err != nil {
			return err
		}
	}
	return nil
}

// EndLeases ends the leases of clients and visors. It is for a program that has the catalog to itself, and
// runs too briefly for a lease to lapse, since etcd starts the time of each again when it starts.
func (c *Catalog) EndLeases() error {
	if c.home.checkRoom() != nil {
		return nil // Reads must work on a full disk, and a later run ends the leases.
	}
	_, err := call(c.adapter, startTimeout, func(ctx context.Context) (*struct{}, error) {
		listed, err := c.leases.Leases(ctx)
		if err != nil {
			return nil, err
		}
		for _, lease := range listed.Leases {
			life, err := c.leases.TimeToLive(ctx, lease.ID)
			if err == nil && life.TTL >= 0 && time.Duration(life.GrantedTTL)*time.Second < briefLease {
				_, err = c.leases.Revoke(ctx, lease.ID)
			}
			if err != nil && !errors.Is(translate(err), env.ErrLeaseGone) {
				return nil, err
			}
		}
		return nil, nil
	})
	return err
}

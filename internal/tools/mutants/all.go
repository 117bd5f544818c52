package mutants

// All is every mutant of the cluster. One that is named for a mechanism takes it out.
var All = []Mutant{
	{"refuse-every-append", []Edit{{
		"core/keeper/append.go", `if k.draining {`, `if true {`,
	}}},
	{"found-without-attributes", []Edit{{
		"core/visor/founding.go", `c.Limits, c.Attributes`, `c.Limits, nil`,
	}}},
	{"pass-an-overlapped-block", []Edit{{
		"core/archive/table/blocks.go", `r.Whole.Use == Merge || !r.Whole.Alone(span)`, `r.Whole.Use == Merge || r.Whole.Use == Count && !r.Whole.Alone(span)`,
	}}},
	{"pass-blocks-round-another-run", []Edit{{
		"core/archive/table/blocks.go", `r.useOf(to, block, part.Last.Time)`, `r.useOf(to, block, block.First.Time)`,
	}}},
	{"count-an-overlapped-block", []Edit{{
		"core/archive/table/blocks.go", `if r.Whole.Use == Merge || !r.Whole.Alone(span) {`, `if r.Whole.Use == Merge || r.Whole.Use == Pass && !r.Whole.Alone(span) {`,
	}}},
	{"count-what-does-not-pass", []Edit{{
		"core/archive/table/part.go", `(marks == nil || marks[i]) && p.span`, `p.span`,
	}}},
	{"count-beyond-the-range", []Edit{{
		"core/archive/table/part.go", `marks[i]) && p.span.Contains(at) {`, `marks[i]) {`,
	}}},
	{"count-a-block-at-the-edge-without-times", []Edit{{
		"core/archive/table/part.go", ` || !p.span.Covers(event.Span{Start: p.First.Time, End: p.Last.Time + 1})`, ``,
	}}},
	{"count-a-block-in-one-period", []Edit{{
		"core/query/tally.go", `		if g.Every > 0 {`, `		if false {`,
	}}},
	{"count-every-story-as-the-first", []Edit{{
		"core/query/tally.go", `g.Classes[story]`, `g.Classes[story&0]`,
	}}},
	{"count-without-the-state", []Edit{{
		"core/session/replay.go", `		return event.Block{}, r.takeTally(page)`, `		*r.Outcome = wire.Outcome{}
		return event.Block{}, r.takeTally(page)`,
	}}},
	{"ask-the-index-for-what-is-excluded", []Edit{{
		"core/query/filter.go", `t.need != nil && !t.negated`, `t.need != nil`,
	}}},
	{"take-packed-events-for-a-repeat", []Edit{{
		"core/event/merge.go", `!repeat || top.rest.Packed != nil`, `!repeat`,
	}}},
	{"take-any-literal-for-a-word", []Edit{{
		"core/archive/table/blocks.go", `l.StartsWord, l.EndsWord)`, `true, true)`,
	}}},
	{"ask-the-index-for-all-alternatives", []Edit{{
		"core/query/need.go", `case n.any:`, `case false:`,
	}}},
	{"overlook-the-kelvin-sign", []Edit{{
		"core/query/clues.go", `!c.folded || !bytes`, `true || !bytes`,
	}}},
	{"match-without-anchors", []Edit{{
		"core/query/automaton.go", `syntax.EmptyOp(inst.Arg)&^context == 0`, `context|1 != 0`,
	}}},
	{"rewind-to-a-parts-first-block", []Edit{{
		"core/archive/table/blocks.go", `b.done > 0 && b.next < b.end`, `false`,
	}}},
	{"forget-positions-after-a-trim", []Edit{{
		"core/keeper/recover.go", `r.ledger.stored.Raise(c.Positions)`, ``,
	}, {
		"core/keeper/recover.go", `l.stored.Raise(r.mark.Positions)`, ``,
	}}},
	{"clear-a-failure-with-a-good-batch", []Edit{{
		"core/session/send.go", `w.failure = cmp.Or(w.failure, f.err, f.refused)`, `w.failure = cmp.Or(f.err, f.refused)`,
	}}},
	{"trim-beyond-the-checkpoints", []Edit{{
		"core/visor/manifest.go", `first+radix*block-1 <= upTo`, `first+(radix-1)*block <= upTo`,
	}}},
	{"place-by-the-default-class", []Edit{{
		"core/stores/repair/place.go", `c, o := p.classOf(dirPath), p.lookup(path)`, `c, o := p.classOf(dirPath), p.lookup(path)
	if dirPath != "%manifest" && dirPath != "%catalog" {
		c = p.classOf("")
	}`,
	}}},
	{"stop-looking-back", []Edit{{
		"core/archive/scan/newest.go", `if count < n && from > span.Start {`, `if count < n && from > span.Start && guess < n<<6 {`,
	}}},
	{"flush-waits-for-a-stuck-keeper", []Edit{{
		"core/session/flush.go", `missing[f.keeper.Id] = failure`, ``,
	}}},
	{"stay-with-a-dead-keeper", []Edit{{
		"core/session/send.go", `w.givenUpOn = failed`, ``,
	}}},
	{"take-a-writers-word", []Edit{{
		"core/keeper/append.go", `k.link.Vet(id.Era, id.Serial)`, ``,
	}}},
	{"destroy-a-held-story", []Edit{{
		"core/visor/stories.go", `len(holds) > 0 && !force`, `len(holds) > 1`,
	}}},
	{"expire-one-file-too-many", []Edit{{
		"core/grapher/curator/shares.go", `if total-size < bytes {`, `if total < bytes {`,
	}}},
	{"keep-receipts-of-joined-chunks", []Edit{{
		"core/keeper/pack.go", `c.urgent || other.urgent, nil`, `c.urgent || other.urgent, append(c.receipts, other.receipts...)`,
	}}},
	{"trust-an-earlier-wal", []Edit{{
		"core/keeper/standing.go", `if cause == "" && !found.Reaches(known) {`, `if false {`,
	}}},
	{"trust-a-wal-that-went-back-with-the-catalog", []Edit{{
		"core/visor/mend.go", `return recallWAL(t, wal, copies) })`, `return recallWAL(t, &wire.WitnessedWAL{Keeper: wal.Keeper}, copies) })`,
	}}},
	{"overlook-wal-damage", []Edit{{
		"core/keeper/audit.go", `return a.news`, `return ""`,
	}}},
	{"rest-with-chunks-left", []Edit{{
		"core/keeper/flush.go", `if answered && len(left) == 0 && k.standing.entered {`, `if answered && k.standing.entered {`,
	}}},
	{"count-on-from-where-it-was", []Edit{{
		"core/visor/era.go", `*counter = max(*counter, least)`, `*counter = max(*counter, 0)`,
	}}},
	{"believe-no-witness", []Edit{{
		"core/visor/era.go", `if s.GetEra() == 0 {`, `if s.GetEra() >= 0 {`,
	}}},
	{"recall-no-destroy", []Edit{{
		"core/visor/mend.go", `return recallDrop(t, drop) })`, `return drop.GetScope().Check() })`,
	}}},
	{"recall-no-load", []Edit{{
		"core/visor/inquiry.go", `noteLoadLoss(t, at)`, ``,
	}}},
	{"depart-without-positions", []Edit{{
		"core/visor/departed.go", `merged(m.Membership.Handover, sum.Handover)`, `&wire.Handover{TimeEnd: m.Membership.Handover.GetTimeEnd()}`,
	}}},
	{"recall-no-seat", []Edit{{
		"core/visor/mend.go", `if page.Keeper != 0 && wire.SeatOf(entry.Seats, page.Keeper) == nil {`, `if false {`,
	}}},
	{"take-seals-from-before-an-inquiry", []Edit{{
		"core/keeper/membership.go", `if id.Inquiry != inquiry {`, `if false {`,
	}}},
	{"expire-by-a-stale-retention", []Edit{{
		"core/visor/mend.go", `recallRetained(t, memory.Retained, false)`, ``,
	}}},
	{"create-retention-unwitnessed", []Edit{{
		"core/visor/stories.go", `if request.Retention != nil {
			noteRetention(t)`, `if request.Retention != nil {
			t.root.Retentions++`,
	}}},
	{"recall-no-class", []Edit{{
		"core/offline/rebuild/rebuild.go", `if !r.behind {`, `if true {`,
	}, {
		"core/visor/mend.go", `if len(page.Classes) > 0 {`, `if false {`,
	}}},
	{"maintain-by-the-wall-clock", []Edit{{
		"core/visor/stores.go", `t.elapsed(at)+request.ForNs, request.ForNs`, `at.wall+request.ForNs, 0`,
	}}},
	{"skip-catalog-checksum", []Edit{{
		"core/visor/checksum.go", `|| binary.LittleEndian.Uint32(rest[2:]) != checksumOf(item.Key, value) {`, `|| binary.LittleEndian.Uint32(rest[2:]) == 0 {`,
	}}},
	{"write-to-any-directory", []Edit{{
		"core/grapher/place.go", `p.trouble = err`, `p.trouble = nil`,
	}}},
	{"repair-before-rebuild", []Edit{{
		"core/stores/planner/planner.go", `if !p.standing.GetFounding() {`, `if true {`,
	}}},
	{"keep-no-inventory-in-stores", []Edit{{
		"core/stores/inventory.go", `if blank || inventory`, `if !blank || inventory`,
	}}},
	{"acknowledge-before-sync", []Edit{{
		"core/keeper/wal/wal.go",
		`err = writeSynced(s.handle, buf, s.end)`,
		`synced := s.handle.Sync() // the group before
		_, err = s.handle.WriteAt(buf, s.end)
		err = errors.Join(err, synced)`,
	}}},
	{"trust-direct-write", []Edit{{
		"core/keeper/wal/wal.go", `err = s.handle.Sync()`, ``,
	}}},
	{"skip-archive-directory-sync", []Edit{{
		"core/archive/directory.go", `err = d.FS.SyncDir(path.Dir(final))`, ``,
	}}},
	{"skip-wal-directory-sync", []Edit{{
		"core/keeper/wal/wal.go", `if err := l.fs.SyncDir("."); err != nil {`, `if err := error(nil); err != nil {`,
	}}},
	{"free-on-receipt", []Edit{{
		"core/keeper/chunk.go", `case !c.written():`, `case c.stage == sent:
			return ""
		case !c.written():`,
	}}},
	{"free-on-watermark-alone", []Edit{{
		"core/keeper/chunk.go",
		`slices.ContainsFunc(c.receipts, r.saysWritten) {`, `len(c.receipts) > 0 && c.story.watermark >= c.end {`,
	}}},
	{"free-on-watermark-without-receipt", []Edit{{
		"core/keeper/chunk.go", `case len(c.receipts) == 0 && !c.confirmed():`,
		`case len(c.receipts) == 0 && !c.confirmed() && c.story.watermark >= c.end:
			return ""
		case len(c.receipts) == 0 && !c.confirmed():`,
	}}},
	{"free-within-visibility-delay", []Edit{{
		"core/keeper/chunk.go", `< visibilityDelay:`, `< visibilityDelay/2:`,
	}}},
	{"accept-old-receipts", []Edit{{
		"core/keeper/chunk.go", `of.process == r.process && `, ``,
	}}},
	{"report-before-record", []Edit{{
		"core/grapher/write.go", `g.hasDirs[id.Incarnation] = id`, `b.story.tracker.recorded(b.receipts)
		b.receipts = nil
		b.story.noteChange(true)
		g.hasDirs[id.Incarnation] = id`,
	}}},
	{"watermark-over-failed-write", []Edit{{
		"core/grapher/write.go", `s.failure = err`, `s.failure = err
		for _, r := range s.tracker.unwritten {
			s.tracker.watermark = max(s.tracker.watermark, r.end)
		}
		s.noteChange(false)`,
	}}},
	{"never-send-again", []Edit{{
		"core/keeper/ledger.go", `if c.needsResend(now, grapherProcess) {`, `if false {`,
	}}},
	{"first-file-of-window-only", []Edit{{
		"core/player/choose.go", `all = append(all, &scan.File{File: f, Wanted: wanted, Story: uint32(i)})`,
		`window := func(path string) string { return path[:strings.LastIndex(path, "/")+len("/1800000000")] }
		if !slices.ContainsFunc(all, func(o *scan.File) bool { return window(o.Path) == window(f.Path) }) {
			all = append(all, &scan.File{File: f, Wanted: wanted, Story: uint32(i)})
		}`,
	}, {
		"core/player/choose.go", `"slices"`, `"slices"; "strings"`,
	}}},
	{"no-deduplication", []Edit{{
		"core/event/merge.go", `if !repeat || top`, `if !repeat || true || top`,
	}}},
	{"skip-missing-file", []Edit{{
		"core/player/merge.go", `r.outcome.Lower(wire.State_PARTIAL, "cannot read %v", f.Err)`, ``,
	}}},
	{"ignore-positions", []Edit{{
		"core/player/choose.go", `all.Raise(p.Positions)`, ``,
	}}},
	{"read-beyond-positions", []Edit{{
		"core/player/choose.go", `limit.Raise(seen)`, `r.refresh()
		limit.Raise(r.index.Seen())`,
	}}},
	{"no-barrier", []Edit{{
		"core/player/cut.go", `Barrier: len(keepers) > 1}`, `Barrier: false}`,
	}}},
	{"no-pin", []Edit{{
		"core/keeper/pin.go", `return env.Do(k.env, func() error {`,
		`unfreed := slices.DeleteFunc(slices.Clone(p.batches), func(b pinned) bool {
			return b.data == nil && !slices.ContainsFunc(k.space.segment(b.at.Segment).batches, func(o *batch) bool { return o.sum == b.sum && !o.freed })
		})
		return env.Do(k.env, func() error {`,
	}, {
		"core/keeper/pin.go", `settings, p.batches, span,`, `settings, unfreed, span,`,
	}}},
	{"no-second-lookup", []Edit{{
		"core/player/cut.go", `entries, err = r.lookup()`, ``,
	}}},
	{"drop-by-name", []Edit{{
		"core/keeper/housekeeping.go", `case len(reply.Drops) > 0 && k.link.Dropped(s.id):`,
		`case slices.ContainsFunc(reply.Drops, func(d *wire.Drop) bool { return d.Scope.Includes(s.id) }):`,
	}}},
	{"delete-files-by-age", []Edit{{
		"core/archive/remove.go", `n.Incarnation <= upTo`, `n.StartSecond <= upTo`,
	}, {
		"core/grapher/destroy.go", `	if err := g.Barred(); err != nil {
		return err
	}
	return env.Do(`, `	margin := uint64(g.env.Wall()/1e9 - 120)
	return env.Do(`,
	}, {
		"core/grapher/destroy.go", `drop.Scope.Story, drop.UpToIncarnation)`, `drop.Scope.Story, margin)`,
	}}},
	{"archive-below-boundary-only", []Edit{{
		"core/player/merge.go", `return event.Span{Start: from, End: min(r.span.End, wholeFrom)}`,
		`if b := boundary(r.pins); b > 0 {
			wholeFrom = min(wholeFrom, b)
		}
		return event.Span{Start: from, End: min(r.span.End, wholeFrom)}`,
	}}},
	{"trim-past-held-chunk", []Edit{{
		"core/keeper/space.go", `(g.live > 0 || g.claims > 0)`, `(g.live > g.dead || g.claims > 0)`,
	}, {
		"core/keeper/space.go", `delete(s.segments, number)`, ``,
	}}},
	{"give-every-new-arrival", []Edit{{
		"core/player/sift.go", `if old[i] {`, `if false {`,
	}}},
	{"look-up-no-old-file", []Edit{{
		"core/player/changes.go", `if f.Span.End > entry.Floor {`, `if false {`,
	}}},
	{"keep-one-arrival-of-a-merged-event", []Edit{{
		"core/arrival/unite.go", `b.Amend(set)`, `_ = set`,
	}}},
	{"give-a-pack-its-first-seq", []Edit{{
		"core/keeper/pack.go", `p.arrivals, _ = arrivals.Finish()`, ``,
	}}},
	{"move-a-cursor-past-an-absent-keeper", []Edit{{
		"core/player/advance.go", `case last.GetLastSeq() > e.Seq:`, `case c.missing[keeper.Id] != nil:
			e.Seq = max(e.Seq, archived.Greatest(keeper.Id)) + 1
		case last.GetLastSeq() > e.Seq:`,
	}}},
	{"trust-a-keeper-behind-the-archive", []Edit{{
		"core/player/advance.go", `c.filed.Greatest(keeper.Id) > seq`, `false`,
	}}},
	{"plan-stories-with-other-labels-together", []Edit{{
		"core/query/plan/plan.go", `kind{story.Chronicle, read}`, `kind{story.Chronicle, 0}`,
	}}},
	{"keep-a-storys-first-labels", []Edit{{
		"core/visor/labels.go", `labels.Equal(story.Labels)`, `len(story.Labels) > 0`,
	}}},
	{"keep-one-neighbour-too-few", []Edit{{
		"core/query/plan/sieve.go", `story.owed = s.around.After`, `story.owed = s.around.After - 1`,
	}}},
	{"put-the-smallest-in-a-top", []Edit{{
		"core/query/plan/count.go", `slices.SortFunc(top, order)`, `slices.SortFunc(top, func(a, b query.Group) int { return order(b, a) })`,
	}}},
	{"take-any-polled-batch-for-new", []Edit{{
		"core/session/feeds.go", `&& !f.latest.admit(block.Records, reply.Batches[i].Story) {`, `&& i < 0 {`,
	}}},
	{"hide-a-destroy-from-a-cursor", []Edit{{
		"core/keeper/housekeeping.go", `k.noteRemoval(s)`, ``,
	}}},
	{"resume-a-cursor-at-its-key", []Edit{{
		"core/player/sift.go", `case c.passing.Events == place.Events:`, `case true:`,
	}, {
		"core/player/sift.go", `c.passing.Events < place.Events {
			err`, `false {
			err`,
	}}},
	{"leave-temporaries", []Edit{{
		"core/grapher/janitor.go", "\tg.removeTemporaries()", ``,
	}}},
	{"no-memory-cap", []Edit{{
		"core/grapher/accept.go", `return (int64(g.settings.MemoryCap) - g.lent) / 4 * 3`, `return 1 << 40`,
	}}},
	{"acknowledge-one-copy", []Edit{{
		"core/session/send.go", `case whole:`, `case whole || len(f.stored) > 0:`,
	}}},
	{"two-missing-as-one", []Edit{{
		"core/roster/roster.go", `copies <= wire.MaxCopies && lost == nil`, `copies <= 1`,
	}}},
	{"leave-before-archived", []Edit{{
		"core/keeper/membership.go", `k.awaitArchived(nil, s.LastSeq, math.MaxInt64)`, `k.awaitArchived(nil, 0, math.MaxInt64)`,
	}}},
	{"append-while-leaving", []Edit{{
		"core/keeper/membership.go", "if k.membership.leaving() {", "if false {",
	}}},
	{"leave-without-positions", []Edit{{
		"core/keeper/membership.go", `s.Positions = k.ledger.written()`, ``,
	}}},
	{"playback-forgets-the-archive", []Edit{{
		"core/player/merge.go", `wholeFrom := r.handedOverUntil`, `var wholeFrom uint64`,
	}}},
	{"no-takeover", []Edit{{
		"core/keeper/deliver.go", `if g == nil || g.Id == k.grapher.GetId() &&`, `if g == nil || k.grapher != nil && g.Id != k.grapher.Id || g.Id == k.grapher.GetId() &&`,
	}}},
	{"remove-inputs-before-record", []Edit{{
		"core/grapher/curator/compact.go", `	for _, f := range m.inputs {
		delete(`, `	for _, f := range m.inputs {
		_ = env.Do(c.env, func() error { return c.archive.Remove(m.life.Dir(), path.Base(f.Path)) })
		delete(`,
	}}},
	{"checkpoint-forgets-delete", []Edit{{
		"core/archive/manifest/checkpoint.go", `s := x.shelf(life)`, `s := x.shelf(life)
		if s.added == 0 {
			continue
		}`,
	}}},
	{"checkpoint-forgets-leftovers", []Edit{{
		"core/archive/manifest/checkpoint.go", `page.Retired = leftovers[life]`, ``,
	}}},
	{"compaction-revives-story", []Edit{{
		"core/grapher/record.go", `if r.Op == manifest.OpPublish && g.link.Dropped(`, `if r.Op == manifest.OpPublish && r.Replaces == nil && g.link.Dropped(`,
	}}},
	{"skip-later-merged-file", []Edit{{
		"core/archive/manifest/files.go", `return f.inputs == nil && !f.Within(limit) })`, `return !f.Within(limit) })`,
	}}},
	{"expire-oldest-of-any-story", []Edit{{
		"core/grapher/curator/shares.go", `cmp.Compare(l[j].bytes, l[i].bytes), `, ``,
	}}},
	{"rate-forgives-large-batches", []Edit{{
		"core/throttle/meter.go", `m.bytes += bytes`, `m.bytes = min(m.bytes+bytes, capacity(m.rate()))`,
	}}},
	{"replay-below-floor", []Edit{{
		"core/player/merge.go", `return page.Unexpired(floors), err`, `if r.changes == nil {
			return page, err
		}
		return page.Unexpired(floors), err`,
	}}},
	{"expire-by-the-wall-clock", []Edit{{
		"core/visor/clock.go", `{ return min(r.Time, r.Wall) }`, `{ return r.Wall }`,
	}}},
	{"take-any-leap-for-downtime", []Edit{{
		"core/visor/clock.go", `case gap <= 0 || gap > longestDowntime:
	case gap <= briefGap:`, `case gap <= 0:
	case gap > 0:`,
	}}},
	{"expire-straddling-file", []Edit{{
		"core/archive/manifest/files.go", `		return e.span.End <= floor
`, `		return e.span.Start < floor
`,
	}}},
	{"stale-report-counts", []Edit{{
		"core/stores/planner/session.go", `	for _, r := range request.Results {`, `	for _, r := range request.Results {
		defer func() { // the store's reports from before this result come again
			for _, c := range s.reported {
				if !p.graves.has(c.Piece.Path) {
					p.plan.Report(now, id, int(c.Disk), c.Piece.Path, c.Piece.Size, class.Part(c.Piece.Part), repair.Valid)
				}
			}
			s.reported = nil
		}()`,
	}, {
		"core/stores/planner/session.go", `path := c.Piece.GetPath()`, `path := c.Piece.GetPath()
		if c.State == wire.AttendRequest_Change_VALID {
			s.reported = append(s.reported, c)
		}`,
	}, {
		"core/stores/planner/session.go", `problem string`, `problem string
		reported []*wire.AttendRequest_Change`,
	}}},
	{"confirm-before-redundancy", []Edit{{
		"core/stores/put.go", `if class.Level(pieces) < u.level {`, `if class.Level(pieces) < 0 {`,
	}}},
	{"repair-from-corrupt-source", []Edit{{
		"core/stores/store/job.go", `from.Timeout = paceInterval / 2`, `from.Timeout = paceInterval/2 + 1`,
	}, {
		"core/stores/piece/remote.go", `calls[i] = wire.ReadPiece.Start(`, `if r.Timeout%2 == 1 { // a transfer's reads go unchecked
			request.Length = -request.Length
		}
		calls[i] = wire.ReadPiece.Start(`,
	}, {
		"core/stores/store/serve.go", `request.Offset, request.Length`, `request.Offset, max(request.Length, -request.Length)`,
	}, {
		"core/stores/store/serve.go", `data, err := ReadPiece(files, k, offset, length)`, `data, err := ReadPiece(files, k, offset, length)
		if errors.Is(err, errCorrupt) && request.Length < 0 {
			var f env.File
			if f, err = files.Open(k.File()); err == nil {
				data = make([]byte, length)
				err = errors.Join(readFull(f, data, offset), f.Close())
			}
		}`,
	}}},
	{"surplus-before-endangered", []Edit{{
		"core/stores/repair/rounds.go", `range serviceOrder {`, `range append([]queue{clientWaits, surplus}, serviceOrder[1:]...) {`,
	}}},
	{"ignore-write-cap", []Edit{{
		"core/stores/repair/transfers.go", `return s.writes+s.jitter <`, `return s.writes/2+s.jitter <`,
	}}},
	{"skip-piece-sync", []Edit{{
		"core/stores/store/file.go", `err = d.disk.SyncDir(dir)`, ``,
	}}},
	{"skip-log-list-sync", []Edit{{
		"core/archive/loglist.go", `return d.FS.SyncDir(LogListDir)`, `return nil`,
	}}},
	{"backup-trusts-its-files", []Edit{{
		"core/offline/backup/audit.go", `if err := j.inspect(f.checked); err != nil {`, `j.sound[f.Path] = f.sum
		if err := error(nil); err != nil {`,
	}}},
	{"backup-believes-the-date", []Edit{{
		"core/offline/backup/run.go", `passed = min(passed, m.Uptime-earlier.Uptime)`, ``,
	}}},
	{"take-any-disk", []Edit{{
		"core/stores/store/mount.go", `identify(files, cluster, expected, fresh)`, `identify(files, cluster, 0*expected, fresh)`,
	}}},
	{"ignore-pulse", []Edit{{
		"core/stores/store/pulse.go", `-least <= maxPulseLead {`, `-least <= 1<<64-1 {`,
	}}},
	{"wait-for-hung-disk", []Edit{{
		"core/stores/store/calls.go", `if waited >= limit && !d.hung {`, `if waited >= time.Hour && !d.hung {`,
	}}},
	{"keepers-share-a-host", []Edit{{
		"core/visor/choose.go", `copiesOn[hostOf(next)]++`, ``,
	}}},
	{"pieces-share-a-host", []Edit{{
		"core/stores/repair/hosts.go", `a == b || a.host == b.host && a.host != ""`, `a == b`,
	}}},
	{"backup-takes-forgotten-for-destroyed", []Edit{{
		"core/offline/backup/compare.go", `before.Stamp != nil && previous.SourceEpoch == b.SourceEpoch`, `false`,
	}}},
	{"visors-take-turns-at-the-reckoning", []Edit{{
		"core/visor/clock.go", `due = !v.hasKeptTime || v.isAbandoned(last)`, `due = true`,
	}}},
	{"leave-pins-to-lapse", []Edit{{
		"core/player/cut.go", `wire.Forget.Tell(r.caller, p.addr, &wire.Token{Token: p.Token})`, `_ = p`,
	}}},
	{"keepers-hear-of-no-floor", []Edit{{
		"core/visor/members.go", `addFloors(t, seenBy(t, request).FloorsSeen, reply)`, ``,
	}}},
	{"destroy-wakes-no-sweeper", []Edit{{
		"core/grapher/destroy.go", `g.link.Dropped(id) })
	g.changed.Broadcast()`, `g.link.Dropped(id) })`,
	}}},
	{"remember-destroyed-directories", []Edit{{
		"core/grapher/destroy.go", `bool { return g.link.Dropped(id) })`, `bool { return id == nil })`,
	}}},
	{"map-order", []Edit{{
		"core/player/cut.go", `for request := range ordered.Values(requests) {`, `_ = ordered.Keys(requests)
		for _, request := range requests {`,
	}}},
}

// OfTheShipper are the mutants that the simulation in core/ship must catch.
var OfTheShipper = []Mutant{
	{"ship-without-an-intent", []Edit{{
		"core/ship/round.go", `err := s.save()`, `var err error`,
	}}},
	{"ship-what-is-not-synced", []Edit{{
		"core/ship/look.go", `f.err = f.content.Sync()`, ``,
	}}},
	{"ship-copies-too", []Edit{{
		"core/ship/identify.go", "\tk.findCopies()", ``,
	}}},
	{"ship-an-unconfirmed-look", []Edit{{
		"core/ship/round.go", `err == nil && t.look.confirm(again)`, `err == nil && len(again) > 0`,
	}}},
	{"ship-says-nothing-when-outrun", []Edit{{
		"core/ship/look.go", `case p == newest && !k.missedNothingAfter(p):`, `case p == newest && false:`,
	}}},
	{"ship-again-after-a-lost-state", []Edit{{
		"core/ship/shipper.go", `Lost: s.stateIsNew || old || err != nil`, `Lost: old && false`,
	}}},
}

package client

import (
	"context"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/wire"
)

// Member is a visor, keeper, grapher or player, and its account of itself.
type Member struct {
	Role    string // "visor", "keeper", "grapher" or "player"
	ID      uint64 // Messages give the ID in hexadecimal. A visor has no ID.
	Group   uint32
	Address string
	// Stage is a keeper's: "serving", "draining", "drained" or "forgotten". In
	// the last two it has left the cluster, and gives no account.
	Stage string
	// Err is why the member did not answer. The fields below are then zero.
	Err error
	// Problem is what is failing now, if anything.
	Problem string

	// Stories and HeldBytes are what a keeper has in its WAL, or a grapher in memory.
	Stories, HeldBytes uint64

	// The rest of a keeper's account.
	HeldChunks, WALBytes, WALCapBytes uint64
	// WatermarkLag is the age of the oldest chunk that is not confirmed.
	WatermarkLag time.Duration
	// Oldest is the chunk that has been held longest, or nil.
	Oldest *HeldChunk

	Files   uint64 // A grapher has written so many since it started.
	Replays uint64 // A player is serving so many.

	// Since it started, a grapher has merged CompactedFiles into larger ones, and has
	// deleted RemovedFiles, which were merged or had expired.
	CompactedFiles, RemovedFiles uint64
}

// HeldChunk is a chunk that a keeper has not freed.
type HeldChunk struct {
	Chronicle, Story string
	Age              time.Duration
	Reason           string
}

// Status asks every member of the cluster how it is, and the visors that are among [Options.Servers].
func (c *Client) Status(ctx context.Context) ([]Member, error) {
	all, err := get(ctx, c, c.session().Status)
	var members []Member
	for _, each := range all {
		m, s := each.Member, each.Status
		member := Member{
			Role: strings.ToLower(m.Role.String()), ID: m.Id, Group: m.Group, Address: string(each.Addr), Err: each.Err,
			Problem: s.GetProblem(), Stories: s.GetStories(), HeldBytes: s.GetHeldBytes(),
			HeldChunks: s.GetHeldChunks(), WALBytes: s.GetWalBytes(), WALCapBytes: s.GetWalCapBytes(),
			WatermarkLag: time.Duration(s.GetWatermarkLagNs()), Files: s.GetFiles(), Replays: s.GetReplays(),
			CompactedFiles: s.GetCompactedFiles(), RemovedFiles: s.GetRemovedFiles(),
		}
		if m.Role == wire.Role_KEEPER {
			member.Stage = strings.ToLower(m.Stage().String())
		}
		if story := s.GetOldestStory(); story != nil {
			member.Oldest = &HeldChunk{story.Chronicle, story.Name, time.Duration(s.OldestAgeNs), s.OldestReason}
		}
		members = append(members, member)
	}
	return members, err
}

// File is an HDF5 file in the archive.
type File struct {
	// Path is relative to Root, which is where the player has the archive, or empty if that is in stores.
	Root, Path string
	// First and Last are the times of its oldest and newest events.
	First, Last   time.Time
	Events, Bytes int64
}

// Files returns a story's files, by path. An event may be in more than one.
func (c *Client) Files(ctx context.Context, chronicle, story string) ([]File, error) {
	return get(ctx, c, func() (files []File, err error) {
		listing, err := c.session().Files(chronicle, story, nil)
		for _, f := range listing.GetFiles() {
			first, last := time.Unix(0, int64(f.Start)).UTC(), time.Unix(0, int64(f.End-1)).UTC()
			files = append(files, File{listing.Root, f.Path, first, last, f.Events, f.Bytes})
		}
		return files, err
	})
}

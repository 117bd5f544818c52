package admin

import (
	"context"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// TakeStatus asks every member how it is, and names what puts data at risk.
func TakeStatus(ctx context.Context, c *client.Client) (Status, error) {
	report, err := Get(ctx, c, health.Examine)
	if err != nil {
		return Status{}, err
	}
	status := Status{AtRisk: len(report.Problems) > 0, Risks: []string{}, Stores: StoresOf(report.Survey), Repair: repairReport(report.Survey)}
	for _, p := range report.Problems {
		status.Risks = append(status.Risks, p.Text)
	}
	for _, m := range report.Members {
		status.Members = append(status.Members, memberReport(m))
	}
	return status, nil
}

// Status is the report of 'tidemark status' and of GET /v1/status. Both promise its JSON form.
type Status struct {
	AtRisk  bool     `json:"at_risk"`
	Risks   []string `json:"risks"`
	Members []Member `json:"members"`
	Stores  []Store  `json:"stores,omitempty"`
	Repair  *Repair  `json:"repair,omitempty"`
}

// Member is a visor's, keeper's, grapher's or player's account of itself.
type Member struct {
	Role         string  `json:"role"`
	ID           string  `json:"id,omitempty"`
	Group        uint32  `json:"group,omitempty"`
	Address      string  `json:"address"`
	State        string  `json:"state"`
	Stage        string  `json:"stage,omitempty"`
	Problem      string  `json:"problem,omitempty"`
	Stories      uint64  `json:"stories"`
	HeldBytes    uint64  `json:"held_bytes"`
	HeldChunks   uint64  `json:"held_chunks"`
	WALBytes     uint64  `json:"wal_bytes"`
	WALCapBytes  uint64  `json:"wal_cap_bytes"`
	WatermarkLag float64 `json:"watermark_lag_secs"`
	Oldest       *Chunk  `json:"oldest_chunk,omitempty"`
	Files        uint64  `json:"files_written"`
	Compacted    uint64  `json:"files_compacted"`
	Removed      uint64  `json:"files_removed"`
	Replays      uint64  `json:"replays"`
}

// Chunk is a chunk that a keeper has not freed, and the reason why.
type Chunk struct {
	Chronicle string  `json:"chronicle"`
	Story     string  `json:"story"`
	Age       float64 `json:"age_secs"`
	Reason    string  `json:"reason"`
}

func memberReport(each session.MemberStatus) Member {
	m, s := each.Member, each.Status
	report := Member{
		Role: strings.ToLower(m.Role.String()), Group: m.Group, Address: string(each.Addr), State: "ok", Problem: s.GetProblem(),
		Stories: s.GetStories(), HeldBytes: s.GetHeldBytes(), HeldChunks: s.GetHeldChunks(), WALBytes: s.GetWalBytes(),
		WALCapBytes: s.GetWalCapBytes(), WatermarkLag: time.Duration(s.GetWatermarkLagNs()).Seconds(), Files: s.GetFiles(),
		Replays: s.GetReplays(), Compacted: s.GetCompactedFiles(), Removed: s.GetRemovedFiles(),
	}
	if m.Role != wire.Role_VISOR {
		report.ID = HexID(m.Id)
	}
	if m.Role == wire.Role_KEEPER {
		report.Stage = strings.ToLower(m.Stage().String())
	}
	if story := s.GetOldestStory(); story != nil {
		report.Oldest = &Chunk{story.Chronicle, story.Name, time.Duration(s.OldestAgeNs).Seconds(), s.OldestReason}
	}
	switch {
	case each.Err != nil:
		report.State, report.Problem = "down", each.Err.Error()
	case m.Stage() != wire.Membership_SERVING:
		report.State = report.Stage
	case report.Problem != "":
		report.State = "failing"
	}
	return report
}

package metrics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	model "github.com/prometheus/client_model/go"

	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/wire"
)

func (out samples) addMembers(members []*wire.Member, err error) {
	out.gauge("catalog_up", oneIf(err == nil), "Whether the visor could read the catalog for this scrape.")
	if err != nil {
		return
	}
	stages := map[wire.Membership_Stage]int{}
	for _, m := range members {
		if m.Role == wire.Role_KEEPER {
			stages[m.Stage()]++
		}
		if !m.Gone() {
			member := out.with("role", roleName(m.Role)).with("id", memberID(m.Id)).with("group", strconv.FormatUint(uint64(m.Group), 10)).with("address", m.Address)
			member.gauge("member_up", oneIf(!m.Silent), "Whether the visor has heard from the member lately. Keepers that have left are not listed.")
		}
	}
	for stage, name := range wire.Membership_Stage_name {
		out.with("stage", strings.ToLower(name)).gauge("cluster_keepers", float64(stages[wire.Membership_Stage(stage)]), "Keepers that the catalog knows, by their stage.")
	}
	// With no keeper missing, only a loss makes the verdict partial.
	lost := roster.OfCluster(members).Judge(nil).State == wire.State_PARTIAL
	out.gauge("cluster_unaccepted_loss", oneIf(lost), "Whether forgotten keepers may have had the only copies of events, and the loss has not been accepted.")
	out.gauge("cluster_unsettled_keepers", float64(owingKeepers(members)), "Keepers that have yet to move to the archive what they shared with a forgotten one.")
}

func owingKeepers(members []*wire.Member) (keepers int) {
	var losses uint64
	for _, m := range members {
		losses = max(losses, m.GetMembership().GetLoss())
	}
	for _, m := range members {
		if m.Role == wire.Role_KEEPER && !m.Gone() && m.GetMembership().GetHandover().GetLosses() < losses {
			keepers++
		}
	}
	return keepers
}

// etcdMetrics are the few that an operator needs, of the hundreds that an embedded etcd has.
var etcdMetrics = []string{
	"etcd_server_has_leader", "etcd_server_is_leader", "etcd_server_leader_changes_seen_total",
	"etcd_server_quota_backend_bytes", "etcd_mvcc_db_total_size_in_bytes", "etcd_mvcc_db_total_size_in_use_in_bytes",
	"etcd_disk_wal_fsync_duration_seconds",
}

// gatherEtcd reads the global registry, where etcd puts its metrics as soon as it
// is linked in. Only a server that has started has an id there; without an id, the metrics
// would tell of a member that has no leader.
func gatherEtcd() ([]*model.MetricFamily, error) {
	all, err := prometheus.DefaultGatherer.Gather()
	if !slices.ContainsFunc(all, func(f *model.MetricFamily) bool { return f.GetName() == "etcd_server_id" }) {
		return nil, err
	}
	return slices.DeleteFunc(all, func(f *model.MetricFamily) bool { return !slices.Contains(etcdMetrics, f.GetName()) }), err
}

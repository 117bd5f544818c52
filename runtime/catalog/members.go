package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"github.com/tidemark-log/tidemark/core/errs"
)

// anyKey is for a read whose answer does not matter.
const anyKey = "-"

// Member is a visor's part in a shared catalog.
type Member struct {
	Name            string // It is empty until the member has started.
	Addr            string // This is the member's peer port.
	Leader, Learner bool
}

// Application asks for membership.
type Application struct {
	Addr string // This is the applicant's peer port.
}

// Admission is what a new member needs to start.
type Admission struct {
	ID     uint64
	Others []string // These are the other members' peer ports.
}

func peerURL(addr string) *url.URL { return &url.URL{Scheme: "https", Host: addr} }

func isLoopback(addr string) bool {
	host := peerURL(addr).Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

func peerAddr(m *membership.Member) string {
	u, err := url.Parse(m.PeerURLs[0])
	if err != nil {
		return m.PeerURLs[0]
	}
	return u.Host
}

// Members returns the members as this one last heard of them, by address.
func (c *Catalog) Members() (members []Member) {
	server := c.etcd.Server
	for _, m := range server.Cluster().Members() {
		members = append(members, Member{Name: m.Name, Addr: peerAddr(m), Leader: m.ID == server.Leader(), Learner: m.IsLearner})
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Addr, b.Addr) })
	return members
}

// Voters counts the members that have finished joining.
func Voters(members []Member) (n int) {
	for _, m := range members {
		if !m.Learner {
			n++
		}
	}
	return n
}

func (c *Catalog) peerAddrs() (addrs []string) {
	for _, m := range c.Members() {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

// Admit adds a learner, which has no vote until it has caught up and asks for
// one. A member at the same address is the applicant before it lost its data, and
// is removed: raft counts on each id to remember what it has said.
//
// This and Remove return an error that is errs.Transient if it may pass.
func (c *Catalog) Admit(a Application) (Admission, error) {
	if _, _, err := net.SplitHostPort(a.Addr); err != nil || isLoopback(a.Addr) != isLoopback(c.PeerAddr()) {
		return Admission{}, errs.New(errs.InvalidArgument,
			"peer ports at %q and %s could not both reach the other; give each visor an address of its host", a.Addr, c.PeerAddr())
	}
	c.admitting.Lock()
	defer c.admitting.Unlock()
	if err := c.remove(a.Addr); err != nil && !errors.Is(err, errs.NotExist) {
		return Admission{}, err
	}
	// Left to itself, etcd would give the same id to a member that applies twice in a second.
	learner := membership.NewMemberAsLearner("", []url.URL{*peerURL(a.Addr)}, rand.Text(), nil)
	_, err := call(c.adapter, callTimeout, func(ctx context.Context) ([]*membership.Member, error) {
		return c.etcd.Server.AddMember(ctx, *learner)
	})
	if errors.Is(err, membership.ErrTooManyLearners) {
		return Admission{}, errs.New(errs.Busy, "%d other visors are joining; remove any that has given up", maxLearners)
	} else if err != nil {
		return Admission{}, errNoMajority(err)
	}
	c.log.Info("a visor is joining the catalog", "peer", a.Addr)
	others := slices.DeleteFunc(c.peerAddrs(), func(addr string) bool { return addr == a.Addr })
	return Admission{ID: uint64(learner.ID), Others: others}, nil
}

// Remove ends the membership of the visor with the given peer port, which
// stops if it still runs. It refuses if the remaining members would have no majority.
func (c *Catalog) Remove(addr string) error {
	c.admitting.Lock()
	defer c.admitting.Unlock()
	return c.remove(addr)
}

// checkSpare returns an error unless most of the voters answer, not counting the voter at addr.
func (c *Catalog) checkSpare(addr string) error {
	rest := slices.DeleteFunc(c.Members(), func(m Member) bool { return m.Learner || m.Addr == addr })
	var silent []string
	for _, m := range rest {
		if m.Addr != c.PeerAddr() && !c.port.reaches(m.Addr) {
			silent = append(silent, m.Addr)
		}
	}
	if 2*len(silent) < len(rest) {
		return nil
	}
	return errs.New(errs.InvalidArgument, "without %s the catalog would have no majority; first start or remove the visors that do not answer: %s",
		addr, strings.Join(silent, ", "))
}

func (c *Catalog) remove(addr string) error {
	if addr == c.PeerAddr() {
		return errs.New(errs.InvalidArgument, "%s is the peer port of the visor that was asked; ask another, or stop this one first", addr)
	}
	// A read brings this member up to date, and shows that a majority runs.
	if _, err := c.Get(anyKey); err != nil {
		return errNoMajority(err)
	}
	members := c.etcd.Server.Cluster().Members()
	i := slices.IndexFunc(members, func(m *membership.Member) bool { return peerAddr(m) == addr })
	if i < 0 {
		return errs.New(errs.NotExist, "no visor has the peer port %s; there are %s", addr, strings.Join(c.peerAddrs(), ", "))
	}
	// The read has shown a majority, so a member that is silent can be spared.
	if !members[i].IsLearner && c.port.reaches(addr) {
		if err := c.checkSpare(addr); err != nil {
			return err
		}
	}
	_, err := call(c.adapter, callTimeout, func(ctx context.Context) ([]*membership.Member, error) {
		return c.etcd.Server.RemoveMember(ctx, uint64(members[i].ID))
	})
	if err != nil {
		return errNoMajority(err)
	}
	c.log.Warn("a visor has been removed from the catalog", "peer", addr)
	return nil
}

func errNoMajority(cause error) error {
	return errs.New(errs.Unavailable, "the catalog's members cannot be changed unless a majority of them runs: %w", cause)
}

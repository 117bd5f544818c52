package catalog

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const secret = "sesame"

// peers are those of a member that joins through another, or with nil founds a catalog.
func peers(through *Catalog) Peers {
	p := Peers{Name: "visor", Listen: "127.0.0.1:0", Host: "127.0.0.1", Secret: secret}
	if through == nil {
		return p
	}
	p.Apply = func(_ context.Context, a Application) (Admission, error) {
		return through.Admit(a)
	}
	return p
}

func member(t *testing.T, dir string, p Peers) *Catalog {
	t.Helper()
	c, err := EmbedShared(t.Context(), dir, 0, slog.New(slog.NewTextHandler(t.Output(), nil)), p)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// inTurn sends each call to the next of several catalogs.
type inTurn struct {
	mu  sync.Mutex
	all []env.Catalog
}

func (r *inTurn) next() env.Catalog {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all[1:], r.all[0])
	return r.all[0]
}

func (r *inTurn) Get(key string) (env.Item, error)           { return r.next().Get(key) }
func (r *inTurn) Grant(ttl time.Duration) (env.Lease, error) { return r.next().Grant(ttl) }
func (r *inTurn) Renew(lease env.Lease) error                { return r.next().Renew(lease) }

func (r *inTurn) List(prefix, after string, limit int) ([]env.Item, error) {
	return r.next().List(prefix, after, limit)
}

func (r *inTurn) Commit(guard string, revision int64, writes []env.Write) (bool, error) {
	return r.next().Commit(guard, revision, writes)
}

func threeMembers(t *testing.T) emptyCatalogs {
	first := member(t, t.TempDir(), peers(nil))
	second := member(t, t.TempDir(), peers(first))
	third := member(t, t.TempDir(), peers(second))
	if members := third.Members(); Voters(members) != 3 {
		t.Fatalf("the members are %+v", members)
	}
	return func(t *testing.T) env.Catalog {
		turns := &inTurn{}
		for _, c := range []*Catalog{first, second, third} {
			a := *c.adapter
			a.kv = namespace.NewKV(a.kv, t.Name()+"/")
			turns.all = append(turns.all, &a)
		}
		return turns
	}
}

// So many changes have been cut from the log, so that a joiner is sent the database.
func TestLoneCatalogWithALongPastGrows(t *testing.T) {
	t.Parallel()
	const writers, each = 50, 50
	dir := t.TempDir()
	alone := embedded(t, dir)
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for i := range each {
				if err := put(alone, fmt.Sprint("k", w, "-", i), "v", 0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	must(t, alone.Close())

	first := member(t, dir, peers(nil))
	second := member(t, t.TempDir(), peers(first))
	if items, err := second.List("k", "", 2*writers*each); len(items) != writers*each {
		t.Errorf("the joiner has %d keys, %v", len(items), err)
	}
	if err := second.Remove(second.PeerAddr()); !errors.Is(err, errs.InvalidArgument) {
		t.Errorf("removing itself gave %v", err)
	}
	if _, err := first.Admit(Application{Addr: "0.0.0.0:0"}); !errors.Is(err, errs.InvalidArgument) {
		t.Errorf("a member that cannot reach loopback got %v", err)
	}
	must(t, first.Close())
	if _, err := Embed(dir, 0, nil); !errors.Is(err, ErrShared) {
		t.Errorf("one of two members, opened alone, gave %v", err)
	}
}

func TestRemovalLeavesAMajority(t *testing.T) {
	t.Parallel()
	first := member(t, t.TempDir(), peers(nil))
	second := member(t, t.TempDir(), peers(first))
	stopping := peers(first)
	stopping.Listen = testtools.LastingAddr(t)
	third := member(t, t.TempDir(), stopping)
	must(t, third.Close())
	if err := first.Remove(second.PeerAddr()); !errors.Is(err, errs.InvalidArgument) || !strings.Contains(err.Error(), third.PeerAddr()) {
		t.Fatalf("removing one of the two that run gave %v", err)
	}
	must(t, first.Remove(third.PeerAddr()))
	must(t, put(second, "k", "v", 0))
}

func TestPeerPortTakesOnlyThoseWithTheSecret(t *testing.T) {
	t.Parallel()
	c := member(t, t.TempDir(), peers(nil))
	call := func(secret string, withCertificate bool) error {
		info, err := deriveTLS(t.TempDir(), secret)
		must(t, err)
		config, err := info.ClientConfig()
		must(t, err)
		config.InsecureSkipVerify = true
		if !withCertificate { // a stranger would not mind whom it reaches
			config = &tls.Config{InsecureSkipVerify: true}
		}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		reply, err := client.Get("https://" + c.PeerAddr() + "/members")
		if err == nil {
			err = reply.Body.Close()
		}
		return err
	}
	if call("guess", true) == nil || call("", true) == nil || call("", false) == nil {
		t.Error("a stranger was answered")
	}
	must(t, call(secret, true))

	outsider := peers(c)
	outsider.Secret = "guess"
	if _, err := EmbedShared(t.Context(), filepath.Join(t.TempDir(), "c"), 0, nil, outsider); err == nil || !strings.Contains(err.Error(), "same --tls") {
		t.Errorf("a joiner with another secret got %v", err)
	}
	must(t, put(c, "k", "the failed joiner has no vote", 0))
}

package catalog

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/internal/testing/testetcd"
)

func connect(t *testing.T, e Etcd) *External {
	t.Helper()
	c, err := Connect(t.Context(), e, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func outsideEtcd(t *testing.T) Etcd {
	url, files := testetcd.Start(t)
	return Etcd{URLs: []string{url}, TLS: TLSFiles{CA: files.CAFile, Cert: files.CertFile, Key: files.KeyFile}}
}

func outside(t *testing.T) emptyCatalogs {
	e := outsideEtcd(t)
	return func(t *testing.T) env.Catalog { return connect(t, Etcd{URLs: e.URLs, TLS: e.TLS, Prefix: t.Name()}) }
}

func TestOnePrefixDoesNotReachIntoAnother(t *testing.T) {
	t.Parallel()
	e := outsideEtcd(t)
	e.Prefix = "site"
	ours := connect(t, e)
	e.Prefix = "site2"
	must(t, put(connect(t, e), "k", "theirs", 0))
	must(t, put(ours, "k", "ours", 0))
	if items, err := ours.List("", "", 10); len(items) != 1 || items[0].Key != "k" {
		t.Errorf("we see %+v, %v", items, err)
	}
	if raw, err := ours.client.Get(t.Context(), "site/k"); err != nil || raw.Count != 1 {
		t.Errorf("etcd has %v, %v", raw, err)
	}
}

// cancelling ends a context with the first line that is logged.
type cancelling context.CancelCauseFunc

func (c cancelling) Write(line []byte) (int, error) {
	c(errors.New(string(line)))
	return len(line), nil
}

func TestWaitForEtcdNamesItsCause(t *testing.T) {
	t.Parallel()
	e := outsideEtcd(t)
	e.TLS.CA = ""
	ctx, cancel := context.WithCancelCause(t.Context())
	if _, err := Connect(ctx, e, slog.New(slog.NewTextHandler(cancelling(cancel), nil))); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the CA: %v", err)
	}
}

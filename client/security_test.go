package client_test

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/runtime/certs"
	"github.com/tidemark-log/tidemark/runtime/host"
)

func newCerts(t *testing.T) certs.Member {
	dir := t.TempDir()
	check(t, certs.Generate(dir, nil))
	member, err := certs.Load(dir)
	check(t, err)
	return member
}

func (s *server) try(t *testing.T, o client.Options) (*client.Client, error) {
	o.Servers = []string{s.addr}
	c, err := client.Connect(t.Context(), o)
	if err == nil {
		t.Cleanup(func() { _ = c.Close() })
	}
	return c, err
}

func (s *server) wantRefusal(t *testing.T, o client.Options, kinds ...error) {
	t.Helper()
	_, err := s.try(t, o)
	for _, kind := range kinds {
		wantError(t, err, kind)
	}
}

// grant returns a client with a new token, and the token's number.
func (s *server) grant(t *testing.T, rights client.Rights, chronicles ...string) (*client.Client, uint64) {
	minted, grant, err := s.connect(t).CreateToken(t.Context(), client.Grant{Rights: rights, Chronicles: chronicles})
	check(t, err)
	c, err := s.try(t, client.Options{Token: minted})
	check(t, err)
	return c, grant.Number
}

func TestTLS(t *testing.T) {
	member := newCerts(t)
	s := serveTLS(t, member.Server)
	s.wantRefusal(t, client.Options{Token: token}, client.ErrProtocolMismatch, client.ErrNeedsTLS)
	s.wantRefusal(t, client.Options{Token: "wrong", CA: member.CAFile}, client.ErrNotAuthorized, client.ErrTokenRefused)
	s.wantRefusal(t, client.Options{Token: token, CA: newCerts(t).CAFile, Insecure: true}, client.ErrNotAuthorized, client.ErrCertificate)
	for _, path := range []string{member.KeyFile, filepath.Dir(member.CAFile), member.CAFile + ".absent"} {
		s.wantRefusal(t, client.Options{Token: token, CA: path}, client.ErrInvalidArgument)
	}

	t.Setenv("TIDEMARK_CA", member.CAFile)
	c := s.connect(t)
	check(t, acquire(t, c, "c", "s").Append(t.Context(), []byte("private")))
	wantStrings(t, payloads(t, c.Replay(t.Context(), client.Query{Chronicle: "c"})), "private")
}

func errOf[T any](_ T, err error) error { return err }

// seemsRemote is a loopback socket that claims to lead to another host.
type seemsRemote struct{ net.Conn }

func (seemsRemote) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestCleartextBeyondLoopbackMustBeAskedFor(t *testing.T) {
	s := serve(t)
	o := client.Options{Token: token, Dial: func(ctx context.Context, hostPort string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
		return seemsRemote{socket}, err
	}}
	for value, want := range map[string]error{"": client.ErrCleartext, "0": client.ErrCleartext, "1": nil, "maybe": client.ErrInvalidArgument} {
		t.Setenv("TIDEMARK_INSECURE", value)
		s.wantRefusal(t, o, want)
	}
	t.Setenv("TIDEMARK_INSECURE", "")
	o.Insecure = true
	check(t, errOf(s.try(t, o)))
}

// deeds are what a client can do to the chronicle "c", in an order in which all can succeed.
var deeds = []struct {
	name string
	do   func(context.Context, *client.Client) error
}{
	{"stories", func(ctx context.Context, c *client.Client) error { return errOf(c.Stories(ctx, "c")) }},
	{"chronicles", func(ctx context.Context, c *client.Client) error { return errOf(c.Chronicles(ctx)) }},
	{"replay", func(ctx context.Context, c *client.Client) error {
		r := c.Replay(ctx, client.Query{Chronicle: "c", Stories: []string{"s"}})
		for range r.All() {
		}
		return r.Err()
	}},
	{"files", func(ctx context.Context, c *client.Client) error { return errOf(c.Files(ctx, "c", "s")) }},
	{"append", func(ctx context.Context, c *client.Client) error {
		s, err := c.Acquire(ctx, "c", "s")
		if err != nil {
			return err
		}
		return errors.Join(s.Append(ctx, nil), s.Release(ctx))
	}},
	{"flush", func(ctx context.Context, c *client.Client) error { return c.FlushStory(ctx, "c", "s") }},
	{"destroy", func(ctx context.Context, c *client.Client) error {
		if err := c.DestroyStory(ctx, "c", "s", client.DestroyOptions{}); err != nil {
			return err
		}
		s, err := c.Acquire(ctx, "c", "s") // without a keeper, the story would leave a flush nobody to ask
		if err != nil {
			return err
		}
		return s.Release(ctx)
	}},
	{"tokens", func(ctx context.Context, c *client.Client) error { return errOf(c.Tokens(ctx)) }},
}

func allowed(t *testing.T, c *client.Client) (names []string) {
	for _, deed := range deeds {
		if err := deed.do(t.Context(), c); err == nil {
			names = append(names, deed.name)
		} else if !errors.Is(err, client.ErrNotAuthorized) {
			t.Errorf("%s: %v", deed.name, err)
		}
	}
	return names
}

func TestTokensHaveTheirRightsAndNoMore(t *testing.T) {
	s := serve(t)
	owner := s.connect(t)
	check(t, acquire(t, owner, "c", "s").Release(t.Context()))
	grant := func(rights client.Rights, chronicles ...string) *client.Client {
		c, _ := s.grant(t, rights, chronicles...)
		return c
	}
	for c, want := range map[*client.Client][]string{
		grant(client.Read):           {"stories", "chronicles", "replay", "files"},
		grant(client.Read, "c"):      {"stories", "chronicles", "replay", "files"},
		grant(client.Write, "c"):     {"stories", "chronicles", "append", "flush"},
		grant(client.Admin, "c"):     {"stories", "chronicles", "replay", "files", "append", "flush", "destroy"},
		grant(client.Admin, "other"): {"chronicles"},
	} {
		wantStrings(t, allowed(t, c), want...)
	}
	s.wantRefusal(t, client.Options{Token: host.MintToken("another cluster's", 1)}, client.ErrTokenRefused)
	s.wantRefusal(t, client.Options{Token: host.MintToken(token, 99)}, client.ErrNotAuthorized) // never issued
}

func TestRevokedTokenFailsOnOpenConnectionsAndAfterARestart(t *testing.T) {
	s := serve(t)
	c, number := s.grant(t, client.Admin)
	story := acquire(t, c, "c", "s")
	check(t, story.Append(t.Context(), []byte("before")))
	owner := s.connect(t)
	check(t, owner.RevokeToken(t.Context(), number))
	wantError(t, story.Append(t.Context(), []byte("after")), client.ErrNotAuthorized)
	wantStrings(t, allowed(t, c))

	s.stop()
	s.start(t)
	s.wantRefusal(t, client.Options{Token: host.MintToken(token, number)}, client.ErrNotAuthorized)
	wantStrings(t, payloads(t, owner.Replay(t.Context(), client.Query{Chronicle: "c"})), "before")
}

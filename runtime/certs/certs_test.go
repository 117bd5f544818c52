package certs

import (
	"crypto/tls"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func generate(t *testing.T, dir string, hosts ...string) Member {
	t.Helper()
	must(t, Generate(dir, hosts))
	m, err := Load(dir)
	must(t, err)
	return m
}

func loadError(dir string) error {
	_, err := Load(dir)
	return err
}

// shakeHands has each side check the other's certificate, as etcd's peers do.
func shakeHands(t *testing.T, client, server Member, host string) {
	t.Helper()
	near, far := net.Pipe()
	defer near.Close()
	serving, dialling := server.Server.Clone(), client.Client.Clone()
	serving.ClientAuth, serving.ClientCAs, serving.SessionTicketsDisabled = tls.RequireAndVerifyClientCert, server.Client.RootCAs, true
	dialling.ServerName = host
	served := make(chan error, 1)
	go func() { served <- tls.Server(far, serving).Handshake() }()
	must(t, tls.Client(near, dialling).Handshake())
	must(t, <-served)
}

func TestOneCertificateServesBothEndsOnEveryHost(t *testing.T) {
	m := generate(t, t.TempDir(), "Node1.example", "10.0.0.1", "fd00::1", "*.rack.example", "node1.example", "::ffff:10.0.0.1")
	if want := []string{"node1.example", "*.rack.example", "localhost", "10.0.0.1", "fd00::1", "127.0.0.1", "::1"}; !slices.Equal(m.Hosts, want) {
		t.Errorf("the hosts are %q", m.Hosts)
	}
	for _, host := range []string{"node1.example", "a.rack.example", "10.0.0.1", "fd00::1", "localhost", "127.0.0.1"} {
		must(t, m.Covers(host))
		shakeHands(t, m, m, host)
	}
	wantText(t, m.Covers("node2"), "and not for node2")
}

func TestOnlyTheOwnerReadsKeys(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	generate(t, dir)
	for name, want := range map[string]fs.FileMode{".": 0o700, CAKeyName: 0o600, KeyName: 0o600, CAName: 0o644, CertName: 0o644} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 4 {
		t.Errorf("the directory has %v", entries)
	}
}

func TestMembersWithOldAndNewCertificatesTrustEachOther(t *testing.T) {
	dir := t.TempDir()
	old, grown := generate(t, dir, "node1"), generate(t, dir, "node2")
	shakeHands(t, old, grown, "node2")
	shakeHands(t, old, grown, "node1")
	shakeHands(t, grown, old, "node1")
}

func TestBadHostMakesNothing(t *testing.T) {
	for _, host := range []string{"", "node1:7600", "10.0.0.1:7600", "a b", "a..b", "https://a", "né", "0.0.0.0", "::"} {
		dir := filepath.Join(t.TempDir(), "new")
		wantText(t, Generate(dir, []string{"good", host}), "; give")
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%q left a directory", host)
		}
	}
}

func TestCAIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	before := generate(t, dir)
	must(t, os.Remove(filepath.Join(dir, CAKeyName)))
	wantText(t, Generate(dir, []string{"node2"}), "work where the CA was made")
	after, err := Load(dir) // a member has no need of that key
	must(t, err)
	shakeHands(t, before, after, "localhost")
}

func TestExpiryIsNamedAndRenewalCuresIt(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		m := generate(t, dir)
		time.Sleep(caLife - year)
		wantText(t, loadError(dir), "member.pem expired at "+stamp(m.Expires))
		if left := time.Until(generate(t, dir).Expires); left != year {
			t.Errorf("the certificate has %v left, and its CA a year", left)
		}
		time.Sleep(2 * year)
		wantText(t, Generate(dir, nil), "ca.pem expired")
	})
	synctest.Test(t, func(t *testing.T) { wantText(t, loadError(dir), "a clock is wrong") })
}

func TestLoadNamesTheFileAtFault(t *testing.T) {
	other := t.TempDir()
	generate(t, other)
	foreign := func(path string) error {
		text, _ := os.ReadFile(filepath.Join(other, filepath.Base(path)))
		return os.WriteFile(path, text, 0o600)
	}
	garble := func(path string) error { return os.WriteFile(path, []byte("garbage"), 0o600) }
	for _, tc := range []struct {
		name  string
		spoil func(path string) error
		want  string
	}{
		{CAName, os.Remove, "ca.pem: no such file"},
		{KeyName, os.Remove, "member-key.pem: no such file"},
		{CAName, garble, "ca.pem has no certificate"},
		{CertName, garble, "are not a certificate and its key"},
		{KeyName, foreign, "are not a certificate and its key"},
		{CAName, foreign, "member.pem does not come from the CA"},
	} {
		dir := t.TempDir()
		generate(t, dir)
		must(t, tc.spoil(filepath.Join(dir, tc.name)))
		wantText(t, loadError(dir), tc.want)
	}
}

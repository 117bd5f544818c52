package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// impostor has a port that a client takes for the gateway's, and keeps all that it is sent.
type impostor struct {
	net.Listener
	heard transcript
}

func (i *impostor) url() string { return "http://" + i.Addr().String() }

// impersonate starts an impostor, whose serve gets each connection and what comes on it.
func impersonate(t *testing.T, addr string, serve func(to net.Conn, from io.Reader)) *impostor {
	port, err := net.Listen("tcp", addr)
	check(t, err)
	t.Cleanup(func() { _ = port.Close() })
	i := &impostor{Listener: port}
	go func() {
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			go func() {
				defer conn.Close()
				serve(conn, io.TeeReader(conn, &i.heard))
			}()
		}
	}()
	return i
}

// answering gives the same answer to whatever comes.
func answering(status, rest string) func(net.Conn, io.Reader) {
	return func(to net.Conn, from io.Reader) {
		for request := make([]byte, 1<<16); ; {
			if _, err := from.Read(request); err != nil {
				return
			}
			fmt.Fprintf(to, "HTTP/1.1 %s\r\n%s", status, rest)
		}
	}
}

func relayingTo(url string) func(net.Conn, io.Reader) {
	return func(to net.Conn, from io.Reader) {
		gateway, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(gateway, from); _ = gateway.Close() }()
		_, _ = io.Copy(to, gateway)
	}
}

// eachImpostor has try dial each kind, and return what the client said.
func (s *clientSite) eachImpostor(try func(url string) string) {
	forged := strings.Repeat("0", 64)
	for _, kind := range []struct {
		serve func(net.Conn, io.Reader)
		want  string
	}{
		{answering("200 OK", "Content-Length: 12\r\n\r\n"+`{"events":0}`), "another program"},
		{answering("404 Not Found", "Content-Length: 39\r\n\r\n"+`{"error":"there is no route","code":-2}`), "earlier release, which must be upgraded"},
		{answering("401 Unauthorized", "Content-Length: 0\r\n\r\n"), "does not know the token"},
		{answering("204 No Content", "Tidemark-Place: tls\r\nTidemark-Proof: "+forged+"\r\n\r\n"), "another program"},
		{relayingTo(s.url), "relays to a gateway elsewhere"},
	} {
		i := impersonate(s.t, anyPort, kind.serve)
		wantText(s.t, try(i.url()), "has not proved", kind.want, "your own server's --http port")
		s.wantOnlyChallenges(i)
	}
}

func (s *clientSite) wantOnlyChallenges(i *impostor) {
	s.t.Helper()
	heard := i.heard.String()
	if requests := strings.Count(heard, " HTTP/1."); requests == 0 || requests != strings.Count(heard, "GET /v1/proof ") ||
		strings.Contains(heard, s.tokenIn(".config/tidemark/token")) {
		s.t.Errorf("the impostor has heard %q", heard)
	}
}

func impostors(w *writerTrial) {
	w.eachImpostor(func(url string) string {
		w.env = []string{"TIDEMARK_URL=" + url}
		answer := w.open()
		wantText(w.t, answer, "refused: ")
		return answer
	})
}

// portTaken has an impostor bind the port between two batches, while the server is down.
func portTaken(w *writerTrial) {
	site := newClientSite(w.t)
	w.clientSite, w.retryFor = site, 200*time.Millisecond
	eventually(w.t, "a writer", func() bool { return w.open() == "ok" })
	site.daemon.kill()
	i := impersonate(w.t, strings.TrimPrefix(site.url, "http://"), answering("200 OK", "Content-Length: 12\r\n\r\n"+`{"events":1}`))
	w.log("kept")
	eventually(w.t, "the writer to meet the impostor", func() bool {
		answer := w.flush()
		wantText(w.t, answer, "unavailable: ")
		return strings.Contains(answer, "has not proved")
	})
	check(w.t, i.Close())
	site.wantOnlyChallenges(i)
	site.restart(site.daemon)
	eventually(w.t, "a flush", func() bool { return w.flush() == "ok" })
	w.ok(w.close())
	w.client = site.connect()
	w.holds("kept")
}

// anyToken has cluster's tokens that try the hash's padding, and the rule for a token's number.
func anyToken(w *writerTrial) {
	site := newClientSite(w.t)
	w.clientSite = site
	for _, token := range []string{"tidemark_7_é" + strings.Repeat("x", 51), strings.Repeat("y", 120)} {
		site.daemon.kill()
		site.write(".config/tidemark/token", token)
		site.restart(site.daemon)
		w.ok(w.open())
		w.ok(w.close())
	}
}

// otherUsersListener has a server without tokens, which can prove nothing but whose it is.
func otherUsersListener(w *writerTrial) {
	site := newClientSite(w.t, "--insecure")
	w.clientSite, w.env = site, []string{"TIDEMARK_TOKEN=secret"}
	own := impersonate(w.t, anyPort, relayingTo(site.url))
	w.env = append(w.env, "TIDEMARK_URL="+own.url())
	w.ok(w.open())
	w.ok(w.close())
	if heard := own.heard.String(); !strings.Contains(heard, "POST") || strings.Contains(heard, "secret") {
		w.t.Errorf("a gateway that wants no token has heard %q", heard)
	}
	if os.Geteuid() != 0 {
		w.t.Skip("only root can start a listener as another user")
	}
	const nobody = 65534
	addr := w.lastingAddr()
	_, port, _ := net.SplitHostPort(addr)
	socat := w.tool("socat", "-d", "-d", "TCP-LISTEN:"+port+",bind=127.0.0.1,reuseaddr,fork", "TCP:"+strings.TrimPrefix(site.url, "http://"))
	socat.Dir, socat.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	listener := launch(w.t, socat)
	listener.awaits(&listener.stderr, "listening on")
	w.env = append(w.env, "TIDEMARK_URL=http://"+addr)
	wantText(w.t, w.open(), "refused: ", "another user's", "TIDEMARK_INSECURE=1")
	w.env = append(w.env, "TIDEMARK_INSECURE=1")
	w.ok(w.open())
	w.ok(w.close())
}

func TestWebPrintsALinkWithoutTheToken(t *testing.T) {
	t.Parallel()
	s := newClientSite(t)
	s.eachImpostor(func(url string) string { return s.start("web", "--url", url).exits(exitFailed).stderr.String() })

	page, pass, _ := strings.Cut(strings.TrimSpace(s.run("web", "--url", s.url)), "#token=")
	if page != s.url+"/" || strings.Contains(pass, s.tokenIn(".config/tidemark/token")) {
		t.Fatalf("the link is %s with %s", page, pass)
	}
	withCA := s.command("web")
	withCA.Env = append(withCA.Env, "TIDEMARK_CA=ca.pem", "TIDEMARK_URL=")
	wantText(t, launch(t, withCA).exits(0).stdout.String(), "https://127.0.0.1:7601/#token=")

	statusWithPass := func() int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page+"v1/chronicles", nil)
		check(t, err)
		request.Close = true
		request.Header.Set("Authorization", "Bearer "+pass)
		answer, err := http.DefaultClient.Do(request)
		check(t, err)
		defer answer.Body.Close()
		return answer.StatusCode
	}
	before := statusWithPass()
	s.daemon.kill()
	s.restart(s.daemon)
	if after := statusWithPass(); before != http.StatusOK || after != http.StatusUnauthorized {
		t.Errorf("the pass gets %d from its server, and %d from the next", before, after)
	}
}

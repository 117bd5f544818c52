package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
)

// mintedToken finds the number of a token that is not the cluster's own.
var mintedToken = regexp.MustCompile(`^tidemark_(\d+)`)

// Link returns the address of a gateway's page, signed in with the token. Without TLS the
// link has a pass in place of the token, from a listener that has proved itself.
func Link(ctx context.Context, gateway *url.URL, token string) (string, error) {
	page := url.URL{Scheme: gateway.Scheme, Host: gateway.Host, Path: gateway.JoinPath("/").Path}
	if page.Scheme == "https" { // The browser checks the certificate.
		return page.String() + "#token=" + url.QueryEscape(token), nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(page.Hostname(), cmp.Or(page.Port(), "80")))
	if err != nil {
		return "", fmt.Errorf("%w; check that the server runs, and that --url has its --http port", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	page.Host = conn.RemoteAddr().String() // The browser could resolve a name to another address.
	c := connection{conn, bufio.NewReader(conn), &page}
	wantsToken, err := c.demandProof(token)
	if err != nil {
		return "", fmt.Errorf("%s has not proved that it is the gateway, so it gets no token: %w; check that --url has your own server's --http port", gateway, err)
	}
	if !wantsToken {
		return page.String(), nil
	}
	pass, err := c.fetchPass(token)
	return page.String() + "#token=" + url.QueryEscape(pass), err
}

// connection sends its requests on one socket, which an http.Client does not promise.
type connection struct {
	net.Conn
	answers *bufio.Reader
	base    *url.URL
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (c connection) ask(method, path, header, value string) (reply, error) {
	request := &http.Request{Method: method, URL: c.base.JoinPath(path), Header: http.Header{header: {value}}}
	if err := request.Write(c); err != nil {
		return reply{}, err
	}
	answer, err := http.ReadResponse(c.answers, request)
	if err != nil {
		return reply{}, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxHeader))
	return reply{answer.StatusCode, answer.Header, body}, err
}

func (c connection) demandProof(token string) (wantsToken bool, _ error) {
	number, nonce := "0", rand.Text()
	if match := mintedToken.FindStringSubmatch(token); match != nil {
		number = match[1]
	}
	answer, err := c.ask(http.MethodGet, proofPath, challengeHeader, number+" "+nonce+" "+challengeOf(token, nonce))
	if err != nil {
		return false, err
	}
	switch place, proof := answer.header.Get(placeHeader), answer.header.Get(proofHeader); {
	case proof == noProof:
		return false, nil
	case answer.status == http.StatusUnauthorized:
		return false, errors.New("it does not know the token")
	case !same(proof, proofOf(token, nonce, place)):
		return false, errors.New("it is another program, or a gateway of an earlier release, which must be upgraded")
	case place != placeOf(token, c.RemoteAddr().String(), c.LocalAddr().String()):
		return false, errors.New("it relays to a gateway elsewhere")
	default:
		return true, nil
	}
}

func (c connection) fetchPass(token string) (string, error) {
	got, err := c.ask(http.MethodPost, passPath, "Authorization", "Bearer "+token)
	if err != nil {
		return "", err
	}
	var answer struct{ Pass, Error string }
	if err := json.Unmarshal(got.body, &answer); err != nil {
		return "", err
	}
	if answer.Error != "" {
		return "", errors.New(answer.Error)
	}
	return answer.Pass, nil
}

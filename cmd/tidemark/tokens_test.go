package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/runtime/certs"
)

func TestATokenForAPatternListsItsChroniclesAndExpiresOnAnOpenFollow(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	url := httpURL(s.serve())
	s.write("line", "x\n")
	for _, chronicle := range []string{"job-ada-1", "job-bob-1", "job-ada-2", "a*"} {
		s.run("append", chronicle, "s", "line")
	}
	s.start("token", "create", "--rights", "read", "--expires", "0").exits(2, "--expires")
	s.start("token", "create", "--rights", "read", "--expires", "-1h").exits(2, "--expires")
	s.start("token", "create", "--rights", "read", "--chronicle", "job-[").exits(2, "malformed")
	create := func(expires string) string {
		return strings.TrimSpace(s.run("token", "create", "--rights", "read", "--chronicle", "job-ada-*", "--chronicle", `a\*`, "--expires", expires))
	}
	get := func(token, path string) (status int, body string) {
		request, err := http.NewRequest(http.MethodGet, url+"/v1/chronicles"+path, nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		answer, err := (&http.Client{Timeout: hangLimit}).Do(request)
		check(t, err)
		defer answer.Body.Close()
		text, _ := io.ReadAll(answer.Body) // a follow that fails is cut off
		return answer.StatusCode, string(text)
	}
	week := create("7d")
	if _, body := get(week, ""); !strings.Contains(body, `["a*","job-ada-1","job-ada-2"]`) {
		t.Errorf("the token lists %s", body)
	}
	if status, body := get(week, "/job-bob-1/events"); status != http.StatusForbidden {
		t.Errorf("another's chronicle gave %d: %s", status, body)
	}
	if listed := s.run("token", "ls", "-o", "json"); !strings.Contains(listed, `"expires":`) || !strings.Contains(listed, `"job-ada-*"`) {
		t.Errorf("token ls printed %s", listed)
	}
	brief := create("3s")
	if _, body := get(brief, "/job-ada-1/events?follow=1&format=json&state=1"); !strings.Contains(body, "expired") {
		t.Errorf("the follow ended with %s", body)
	}
}

func TestARenewedCertificateIsServedOnEveryPort(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run("cluster", "certs", "tls")
	syslogAddr, peerAddr := s.lastingAddr(), s.lastingAddr()
	server := s.serve("--tls", "tls", "--peer-listen", peerAddr, "--set", "syslog.tls="+syslogAddr)
	s.run("cluster", "certs", "tls", "added")
	renewed, err := certs.Load(s.path("tls"))
	check(t, err)
	renewed.Client.ServerName = "added"
	for _, addr := range []string{s.server, strings.TrimPrefix(httpURL(server), "http://"), syslogAddr, peerAddr} {
		eventually(t, fmt.Sprint("the new certificate on ", addr), func() bool {
			conn, err := tls.Dial("tcp", addr, renewed.Client)
			return err == nil && conn.Close() == nil
		})
	}
}

package syslog

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

var (
	arrival  = time.Date(2024, 3, 15, 12, 0, 0, 0, time.UTC)
	paris, _ = time.LoadLocation("Europe/Paris")
)

// A header without a time has "" for one.
var headers = []struct{ message, story, time string }{
	{"<165>1 2024-03-15T10:20:30.000123-07:00 node7.example slurmd 41 ID7 [a b=\"c\"] up", "node7.example slurmd local4.notice", "2024-03-15T17:20:30.000123Z"},
	{"<0>1 - - - - - -", "PEER unknown kern.emerg", ""},
	{"<191>1 2024-13-15T10:20:30Z fe80::1 a", "fe80::1 a local7.debug", ""},
	{"<14>1 1969-12-31T23:59:59Z node7 a - - -", "node7 a user.info", ""},
	{"<38>Mar  5 10:20:30 node7 sshd(pam_unix)[41]: no", "node7 sshd(pam_unix) auth.info", "2024-03-05T09:20:30Z"},
	{"<22>Mar 15 10:20:30.25 node7 postfix/smtp: sent", "node7 postfix/smtp mail.info", "2024-03-15T09:20:30.25Z"},
	{"<13>Mar 15 2019 10:20:30 fw1 %ASA-6-1: up", "fw1 unknown user.notice", "2019-03-15T09:20:30Z"},
	{"<13>2024-03-15T10:20:30.5+00:00 node7 kernel: up", "node7 kernel user.notice", "2024-03-15T10:20:30.5Z"},
	{"<13>Mar 15 10:20:30 cron[7]: no host", "PEER cron user.notice", "2024-03-15T09:20:30Z"},
	{"<13>Mar 15 10:20:30 cron: no host", "PEER cron user.notice", "2024-03-15T09:20:30Z"},
	{"Jun 14 15:16:01 combo ftpd[1]: no priority", "combo ftpd user.notice", "2023-06-14T13:16:01Z"},
	{"<13>Feb 30 10:20:30 node7 a: no such day", "node7 a user.notice", ""},
	{"<11>disk is full", "PEER unknown user.err", ""},
	{"<192>Mar 15 10:20:30 node7 a:", "PEER unknown user.notice", ""},
	{"<", "PEER unknown user.notice", ""},
	{"<13>1 - ../../etc ../x", "PEER unknown user.notice", ""},
	{"<13>1 - a/b <b>", "PEER unknown user.notice", ""},
	{"<13>1 - _overflow \x1b[2J", "PEER unknown user.notice", ""},
	{"<13>1 - n\xffde =1+1", "PEER unknown user.notice", ""},
	{"<13>1 - " + strings.Repeat("n", 256), "PEER unknown user.notice", ""},

	// A year or a zone follows the clock.
	{"<13>Mar 15 10:20:30 2019 mx7 rpd[4]: up", "mx7 rpd user.notice", "2019-03-15T09:20:30Z"},
	{"<13>Mar 15 10:20:30 2019 rpd[4]: up", "PEER rpd user.notice", "2019-03-15T09:20:30Z"},
	{"<13>Mar 15 10:20:30 UTC n7 a: up", "n7 a user.notice", "2024-03-15T10:20:30Z"},
	{"<13>Mar 15 10:20:30 UTC a: up", "PEER a user.notice", "2024-03-15T10:20:30Z"},
	{"<13>Mar 15 10:20:30 GMT 2019 n7 a: up", "n7 a user.notice", "2019-03-15T10:20:30Z"},
	{"<13>Mar 15 10:20:30.5 2019 -0700 n7 a: up", "n7 a user.notice", "2019-03-15T17:20:30.5Z"},
	{"<13>Fri Mar 15 10:20:30 CET 2019 n7 a: up", "n7 a user.notice", "2019-03-15T09:20:30Z"},
	{"<13>Mar 15 10:20:30 IST n7 a: a zone of three countries", "n7 a user.notice", ""},
	{"<13>2024-03-15T10:20:30 UTC n7 a: up", "n7 a user.notice", "2024-03-15T10:20:30Z"},
	// These hosts only look like one.
	{"<13>Mar 15 10:20:30 2960 a: up", "2960 a user.notice", "2024-03-15T09:20:30Z"},
	{"<13>Mar 15 10:20:30 CST a: up", "CST a user.notice", "2024-03-15T09:20:30Z"},
	{"<13>2024-03-15T10:20:30Z 2019 a: up", "2019 a user.notice", "2024-03-15T10:20:30Z"},

	// Cisco's IOS, NX-OS, IOS XR, wireless controllers and firewalls.
	{"<13>7: sw7: *Mar  5 2019 10:20:30.125 UTC: %LINK-3-UPDOWN: down", "sw7 unknown user.notice", "2019-03-05T10:20:30.125Z"},
	{"<13>7: sw7: 000012: .Mar 15 10:20:30: %SYS-5-CONFIG_I: by a: b", "sw7 unknown user.notice", "2024-03-15T09:20:30Z"},
	{"<13>7: Mar 15 10:20:30 CET: %SYS-5-RELOAD: now", "PEER unknown user.notice", "2024-03-15T09:20:30Z"},
	{"<13>7: sw7: Mar 15 10:20:30 Lab: %SYS-5-RELOAD: now", "sw7 unknown user.notice", ""},
	{"<13>7: sw7: Mar 15 10:20:30.5: debugging output", "sw7 unknown user.notice", "2024-03-15T09:20:30.5Z"},
	{"<13>7: 10.1.0.7: 3w2d: %SYS-5-RELOAD: now", "10.1.0.7 unknown user.notice", ""},
	{"<13>7: 00:01:02: %SYS-5-RESTART: now", "PEER unknown user.notice", ""},
	{"<13>: 2019 Mar 15 10:20:30 UTC: %ETHPORT-5-IF_UP: up", "PEER unknown user.notice", "2019-03-15T10:20:30Z"},
	{"<13>nx7.lab: 2019 Mar 15 10:20:30 UTC: %ETHPORT-5-IF_UP: up", "nx7.lab unknown user.notice", "2019-03-15T10:20:30Z"},
	{"<13>2019 Mar 15 10:20:30 nx7 %ETHPORT-5-IF_UP: up", "nx7 unknown user.notice", "2019-03-15T09:20:30Z"},
	{"<13>7: xr7 RP/0/RP0/CPU0:Mar 15 10:20:30.125 UTC: ifmgr[2]: %PKT_INFRA-LINK-3-UPDOWN : up", "xr7 ifmgr user.notice", "2024-03-15T10:20:30.125Z"},
	{"<13>7: RP/0/RP0/CPU0:2019 Mar 15 10:20:30.125 : bgp[2]: %ROUTING-BGP-5-ADJCHANGE : up", "PEER bgp user.notice", "2019-03-15T09:20:30.125Z"},
	{"<13>wlc7: *apfTask: Mar 15 10:20:30.125: %APF-6-JOIN: up", "wlc7 unknown user.notice", "2024-03-15T09:20:30.125Z"},
	{"<13>Mar 15 2019 10:20:30 fw7 : %ASA-6-302013: up", "fw7 unknown user.notice", "2019-03-15T09:20:30Z"},
	{"<13>Mar 15 2019 10:20:30: %ASA-6-302013: up", "PEER unknown user.notice", "2019-03-15T09:20:30Z"},
	// Dell, Arista, Huawei, H3C, Meraki and Fortinet.
	{"<13>Mar 15 10:20:30.125 UTC: s7: %STKUNIT0-M:CP %IFMGR-5-OSTATE_UP: up", "s7 unknown user.notice", "2024-03-15T10:20:30.125Z"},
	{"<13>Mar 15 10:20:30 leaf7 Ebra: %LINEPROTO-5-UPDOWN: up", "leaf7 Ebra user.notice", "2024-03-15T09:20:30Z"},
	{"<13>2019-3-15 10:20:30 CE7 %%01IFNET/4/LINK_STATE(l): up", "CE7 unknown user.notice", "2019-03-15T09:20:30Z"},
	{"<13>Mar 15 2019 10:20:30+08:00 DST CE7 %%01IFNET/4/LINK_STATE(l): up", "CE7 unknown user.notice", "2019-03-15T02:20:30Z"},
	{"<13>Mar 15 10:20:30:125 2019 h7 %%10SHELL/5/LOGIN: in", "h7 unknown user.notice", "2019-03-15T09:20:30.125Z"},
	{"<13>1 1710498030.123456789 MS7 events port 1 up", "MS7 events user.notice", "2024-03-15T10:20:30.123456789Z"},
	{`<13>date=2019-03-15 time=10:20:30 devname="fg7" tz="-0700" msg="devname=x" time=1`, "fg7 unknown user.notice", "2019-03-15T17:20:30Z"},
	{"<13>logver=6,devname=fg7,date=2019-03-15,time=10:20:30,logid=1", "fg7 unknown user.notice", "2019-03-15T09:20:30Z"},
	// Programs' own text is no header.
	{"<13>job: 2019-03-15 10:20:30: failed", "PEER unknown user.notice", ""},
	{"<13>404: page: not found", "PEER unknown user.notice", ""},
	{"<13>2019-03-15 10:20:30 started the fans", "PEER unknown user.notice", ""},
	{"<13>2019-03-15 10:20:30,125 INFO root: started", "PEER root user.notice", "2019-03-15T09:20:30.125Z"},
	{"<13>date=2019-03-15 time=10:20:30 booked", "PEER unknown user.notice", ""},
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

func TestHeaders(t *testing.T) {
	template, err := ParseTemplate("{host} {app} {facility}.{severity}")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range headers {
		h := parseHeader([]byte(c.message), arrival, paris)
		if story := template.expand(h, "PEER"); story != c.story || stamp(h.time) != c.time {
			t.Errorf("%q: got %q at %q, want %q at %q", c.message, story, stamp(h.time), c.story, c.time)
		}
	}
}

func TestArrivalDecidesTheYearAndARepeatedHour(t *testing.T) {
	for _, c := range []struct{ sent, arrival, want string }{
		{"Dec 31 23:59:59", "2024-12-31T23:00:01Z", "2024-12-31T22:59:59Z"}, // it is 2025 in Paris
		{"Jan  1 00:00:01", "2024-12-31T22:59:59Z", "2024-12-31T23:00:01Z"},
		{"Dec 30 12:00:00", "2025-01-20T00:00:00Z", "2024-12-30T11:00:00Z"},
		{"Mar 22 12:00:00", "2024-03-15T12:00:00Z", "2024-03-22T11:00:00Z"}, // a clock that is ahead
		{"Oct 27 02:30:00", "2024-10-27T00:30:01Z", "2024-10-27T00:30:00Z"},
		{"Oct 27 02:30:00", "2024-10-27T01:30:01Z", "2024-10-27T01:30:00Z"},
	} {
		at, _ := time.Parse(time.RFC3339, c.arrival)
		if got := stamp(parseHeader([]byte("<13>"+c.sent+" node7 a:"), at, paris).time); got != c.want {
			t.Errorf("%s, arriving at %s: got %q, want %s", c.sent, c.arrival, got, c.want)
		}
	}
}

func TestATemplateNamesItsBadField(t *testing.T) {
	for text, want := range map[string]string{"a{hots}b": `"{hots}" is no field`, "{host}-{app": `"{app" is no field`, "{}": `"{}" is no field`} {
		if _, err := ParseTemplate(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

package lines

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// readTimes parses texts in turn, and gives each one's time in UTC, or its problem.
func readTimes(t *testing.T, f Flags, texts ...string) (out []string) {
	t.Helper()
	f.TimeField = "1"
	p := newReader(t, f, nil).times
	for _, text := range texts {
		if got, prob := p.parse([]byte(text)); prob != nil {
			out = append(out, prob.cause+"; "+prob.next)
		} else {
			out = append(out, got.Format(time.RFC3339Nano))
		}
	}
	return out
}

func TestSpellings(t *testing.T) {
	for want, texts := range map[string][]string{
		"2024-03-15T14:20:30Z": {
			"2024-03-15T14:20:30Z", "2024-03-15t14:20:30z", "2024-03-15 14:20:30", "2024/3/15 14:20:30", "2024.03.15_14-20-30",
			"2024-03-15T19:50:30+05:30", "2024-03-15 09:20:30 -0500", "2024-03-15 15:20:30+01", "2024-03-15 14:20:30 UTC",
			"2024-03-15 15:20:30 GMT+1", "2024-03-15 15:20:30 +0100 CET", "2024-03-15T15:20:30+01:00[Europe/Paris]",
			"20240315T142030Z", "20240315142030", "20240315 142030", "[2024-03-15 14:20:30]", `"2024-03-15 14:20:30",`,
			"[15/Mar/2024:07:20:30 -0700]", "Fri, 15 Mar 2024 14:20:30 GMT", "15-MAR-2024 14:20:30", "2024-Mar-15 14:20:30",
			"Fri Mar 15 14:20:30 2024", "Fri Mar 15 14:20:30 UTC 2024", "Fri Mar 15 15:20:30 2024 +0100", "Fri Mar 15 15:20:30 +0100 2024",
			"Fri Mar 15 2024 15:20:30 GMT+0100 (Central European Time)", "March 15th, 2024 at 2:20:30 p.m.",
			"Mar 15, 2024, 2:20:30\u202fPM", "3/15/2024 2:20:30 PM", "15.03.2024 14:20:30",
			"1710512430", "1710512430000", "1710512430000000", "1710512430000000000", "[1710512430]",
		},
		"2024-03-15T14:20:30.125Z": {
			"2024-03-15 14:20:30,125", "2024-03-15-14.20.30.125000", "2024-03-15T14:20:30.1250000009Z", "1710512430.125", "1710512430125.0",
		},
		"2024-03-15T00:00:00Z":           {"2024-03-15", "20240315", "15 March 2024", "Mar 15 2024", "2024-03-15 12:00 AM", "2024-03-14T23:59:60Z"},
		"2024-03-15T12:00:00Z":           {"2024-03-15 12:00pm"},
		"1970-01-01T00:00:00Z":           {"1969-12-31T19:00:00-05:00"},
		"2262-04-11T23:47:16.854775807Z": {"9223372036854775807"},

		notATime.cause: {"", "INFO", "14:20:30", "2024-03", "2024-03/15", "2024-03-15-05:00", "2024-03-15 14", "2024-03-15 14:20:30:125",
			"2024-03-15 14:20 AM", "2024-03-15 14:20+25:00", "2024-03-15T14:20:30Z x", "1.71E+99", "-1710512430", "Mar 15"},
		notUnix.cause:     {"081109", "0", "202403151420", "9223372036854775808", "99999999999999999999999"},
		serialDate.cause:  {"45366", "45366.5"},
		noSuchDate.cause:  {"2023-02-29", "2024-13-01", "2024-00-01", "2024-03-15 24:00", "31/31/2024", "20241315"},
		outOfRange.cause:  {"1969-12-31T23:59:59Z", "0001-01-01", "2262-04-11T23:47:16.854775808Z"},
		shortYear.cause:   {"24-03-15", "15-Mar-24 14:20"},
		noYear.cause:      {"Mar 15 14:20:30"},
		unknownZone.cause: {"2024-03-15 14:20:30 CST", "2024-03-15 14:20:30 INFO"},
	} {
		for _, text := range texts {
			if got := readTimes(t, Flags{}, text)[0]; !strings.HasPrefix(got, want) {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestTimesInSequence(t *testing.T) {
	syslog := func(year string) Flags { return Flags{TimeFormat: "syslog", Year: year} }
	format := func(f string) Flags { return Flags{TimeFormat: f} }
	newYork := Flags{TZ: "America/New_York"}
	for _, c := range []struct {
		flags Flags
		steps string // text = start of the result, and so on
	}{
		{format("unix"), "5 = 1970-01-01T00:00:05Z | -1 = is outside | 1710512430000 = is outside"},
		{format("unixms"), "1.5 = 1970-01-01T00:00:00.0015Z"},
		{format("unixns"), "7 = 1970-01-01T00:00:00.000000007Z | x = is not a time"},

		{Flags{}, "13/02/2024 = 2024-02-13 | 01/03/2024 = 2024-03-01 | 03/14/2024 = has day and month in the other order"},
		{Flags{}, "02/13/2024 = 2024-02-13 | 03/01/2024 = 2024-03-01"},

		{syslog("2005"), "Dec 31 23:59:58 = 2005 | Jan 1 00:00:01 = 2006 | Dec 31 23:59:59 = 2005 | Jan 1 00:00:02 = 2006"},
		{syslog("2005"), "Jan 1 00:00:01 = 2005 | Dec 31 23:59:59 = 2004 | Jan 1 00:00:02 = 2005"},
		{syslog("2005"), "Jan 5 00:00:00 = 2005 | Nov 5 00:00:00 = 2005 | Oct 31 00:00:00 = 2005 | Mar 1 00:00:00 = 2006"},
		{syslog("2023"), "Dec 1 00:00:00 = 2023 | Mar 1 00:00:00 = 2024 | Feb 29 23:59:59 = 2024-02-29 | Mar 1 00:00:01 = 2024"},
		{syslog("2023"), "Feb 28 00:00:00 = 2023 | Feb 29 00:00:00 = falls in 2023 | Feb 30 00:00:00 = is not on | Mar 1 00:00:00 = 2023"},
		{syslog(""), "Mar 10 12:00:05.25 = 2026-03-10T12:00:05.25Z"},
		{syslog(""), "Mar 11 12:00:00 = 2025"},
		{syslog(""), "Feb 29 12:00:00 = 2024"},

		{newYork, "2024-07-01 12:00 = 2024-07-01T16 | 2024-07-01 12:00Z = 2024-07-01T12 | 2024-03-10 02:30 = does not exist"},
		{newYork, "2024-11-03 01:59 = 2024-11-03T05:59 | 2024-11-03 01:58 = 2024-11-03T05:58 | " +
			"2024-11-03 01:00 = 2024-11-03T06:00 | 2024-11-03 01:30 = 2024-11-03T06:30"},
		{newYork, "2024-11-03 01:30 EST = 2024-11-03T06:30 | 2024-11-03 01:30 EDT = 2024-11-03T05:30 | 2024-07-01 12:00 PDT = ends in"},
		{Flags{TZ: "America/Sao_Paulo"}, "2018-11-04 = 2018-11-04T03:00"},
		{Flags{TZ: "+05:30"}, "2024-03-15 12:00 = 2024-03-15T06:30"},

		{format("%y%m%d %H%M%S"), "081109 203615 = 2008-11-09T20:36:15Z | [081101 000000] = 2008-11-01 | 080230 000000 = is not on | " +
			"080630 235960 = 2008-07-01T00:00:00Z | 081109 = does not fit | 690101 000000 = is outside"},
		{format("%-d.%-m.%Y %T.%f"), "1.2.2024 00:00:00.123456789 = 2024-02-01T00:00:00.123456789Z"},
		{format("%Y-%j"), "2024-366 = 2024-12-31 | 2023-366 = is not on | 2023-001 = 2023-01-01"},
		{format("%F %R %Z"), "2024-03-15 12:00 UTC = 2024-03-15T12 | 2024-03-15 12:00 +03 = 2024-03-15T09 | " +
			"2024-03-15 12:00 GMT = 2024-03-15T12 | 2024-03-15 12:00 PDT = ends in"},
		{Flags{TimeFormat: "%F %R%z", TZ: "Asia/Tokyo"}, "2024-03-15 12:00+0100 = 2024-03-15T11"},
		{Flags{TimeFormat: "%s", TZ: "Asia/Tokyo"}, "60 = 1970-01-01T00:01"},
		{Flags{TimeFormat: "I%m%d %T", Year: "2023"}, "I1231 00:00:00 = 2023 | I0229 00:00:00 = 2024-02-29"},
	} {
		var texts, wants []string
		for step := range strings.SplitSeq(c.steps, " | ") {
			text, want, _ := strings.Cut(step, " = ")
			texts, wants = append(texts, text), append(wants, want)
		}
		for i, got := range readTimes(t, c.flags, texts...) {
			if !strings.HasPrefix(got, wants[i]) {
				t.Errorf("%+v: %q of %q: got %s, want %s", c.flags, texts[i], texts, got, wants[i])
			}
		}
	}
}

func TestLongStepBackIsNoted(t *testing.T) {
	in := strings.NewReader("Jun 1 00:00:00\nMar 1 00:00:00\n")
	got := transcript(newReader(t, Flags{TimeField: "1-3", TimeFormat: "syslog", Year: "2005"}, in))
	if len(got) != 3 || !strings.HasPrefix(got[2], "in:2: the time goes back from 2005-06-01 to 2005-03-01") {
		t.Errorf("got %q", got)
	}
}

func TestAmbiguousDatesSuggestPatternsThatWork(t *testing.T) {
	for _, text := range []string{"01/02/2024", "1.2.2024 10:20", "[01-02-2024 10:20:30,5 +0100]", "1/2/2024, 1:20:30 PM UTC"} {
		refusal := readTimes(t, Flags{}, text)[0]
		patterns := regexp.MustCompile(`"(.*?)"`).FindAllStringSubmatch(refusal, -1)
		if len(patterns) != 2 {
			t.Fatalf("%q: got %s", text, refusal)
		}
		for i, want := range []string{"2024-02-01", "2024-01-02"} {
			if got := readTimes(t, Flags{TimeFormat: patterns[i][1]}, text)[0]; !strings.HasPrefix(got, want) {
				t.Errorf("%q with %s: got %s, want %s", text, patterns[i][0], got, want)
			}
		}
	}
}

func TestParseTime(t *testing.T) {
	zone := time.FixedZone("", 3600)
	for text, want := range map[string]string{
		" NOW ":              "2026-03-10T12:00:00Z",
		"15m":                "2026-03-10T11:45:00Z",
		"-1.5h":              "2026-03-10T10:30:00Z",
		"2d ago":             "2026-03-08T12:00:00Z",
		"1w1d1h1s":           "2026-03-02T10:59:59Z",
		"1y1d":               "2025-03-09T12:00:00Z",
		"15 min":             "2026-03-10T11:45:00Z",
		"2 Hours Ago":        "2026-03-10T10:00:00Z",
		"1 day 2h 30min ago": "2026-03-09T09:30:00Z",
		"1 month ago":        "2026-02-08T01:30:00Z",
		".5ms":               "2026-03-10T11:59:59.9995Z",
		"+5min":              "2026-03-10T12:05:00Z",
		"1h left":            "2026-03-10T13:00:00Z",
		"today":              "2026-03-09T23:00:00Z",
		"Yesterday":          "2026-03-08T23:00:00Z",
		"tomorrow UTC":       "2026-03-11T00:00:00Z",
		"yesterday 9:30 pm":  "2026-03-09T20:30:00Z",
		"10:00":              "2026-03-10T09:00:00Z",
		"23:00:05.5":         "2026-03-10T22:00:05.5Z",
		"01:00 +13:00":       "2026-03-10T12:00:00Z",
		"25:00":              noSuchDate.cause,
		"15M":                notATime.cause,
		"ago":                notATime.cause,
		"today 10":           notATime.cause,
		"1y6m":               notATime.cause,
		"2024-03-15":         "2024-03-14T23:00:00Z",
		at:                   at,
		"1710498030":         at,
		"0":                  "1970-01-01T00:00:00Z",
		"2024":               "may be a year",
		"":                   notATime.cause,
		"-":                  notATime.cause,
		"15x":                notATime.cause,
		"01/02/2024":         "is ambiguous",
		"99999w":             outOfRange.cause,
		"1969-01-01":         outOfRange.cause,
	} {
		parsed, err := ParseTime(text, testNow, zone)
		got := parsed.Format(time.RFC3339Nano)
		if err != nil {
			got = strings.TrimPrefix(err.Error(), quote([]byte(text))+" ")
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestYesterdayIsADayOnTheCalendar(t *testing.T) {
	zone, _ := ParseZone("America/New_York")
	// The day before had 23 hours.
	got, err := ParseTime("yesterday", time.Date(2024, time.March, 11, 0, 30, 0, 0, zone), zone)
	if want := time.Date(2024, time.March, 10, 0, 0, 0, 0, zone); err != nil || !got.Equal(want) {
		t.Errorf("got %v, %v", got, err)
	}
}

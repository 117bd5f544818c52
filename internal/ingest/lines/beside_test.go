package lines

import (
	"io"
	"strings"
	"testing"
	"time"
)

func inFields(n string) Flags    { return Flags{TimeField: n} }
func inZone(tz string) Flags     { return Flags{TimeField: "1-2", TZ: tz} }
func inGroup(re string) Flags    { return Flags{TimeRegex: re} }
func inColumns(key string) Flags { return Flags{Format: "csv", TimeKey: key} }
func inMembers(key string) Flags { return Flags{Format: "jsonl", TimeKey: key} }

// Each input is read to its first error. A case wants the clocks in UTC, and a phrase of that error or of a note.
var findingCases = []struct {
	flags            Flags
	in, clocks, says string
}{
	// The time is only a part of a field.
	{inFields("1-2"), "2024-05-17 08:09:10.1234|WARN|pump|dry\n2024-05-17 08:09:11|INFO|x", "08:09:10.1234 08:09:11", ""},
	{inFields("1"), "[2024-05-17T08:09:10,250][WARN ][pump] dry", "08:09:10.25", ""},
	{inFields("1"), "2024-05-17|08:09:10|WARN|dry\n[2024-05-17][08:09:11][WARN]\n1715933352;WARN", "08:09:10 08:09:11 08:09:12", ""},
	{inFields("1-2"), "2024-05-17 08:09:10,250:WARNING:root:dry\n[2024-05-17] [08:09:11] a\n2024-05-17 10:09:12+02:00[main]", "08:09:10.25 08:09:11 08:09:12", ""},
	{Flags{TimeField: "1-2", TimeFormat: "%d.%m.%y %T"}, "17.05.24 08:09:10|WARN", "08:09:10", ""},
	{inFields("1-2"), "01/02/2024 08:09:10|WARN", "", "is ambiguous"},
	{inFields("1"), "2024-05-17T08:09:10,42,dry", "", "is not a time"},
	{inFields("2"), "\x1b[1;33m WARN\x1b[0m \x1b[2m2024-05-17T08:09:10.5Z\x1b[0m\x1b[K dry", "08:09:10.5", ""},
	{inGroup(`\bat=(\S+)`), "n=1 at=2024-05-17T08:09:10.5Z\nat=\x1b[2m1715933351\x1b[0m\nn=3", "08:09:10.5 08:09:11", "finds no time in the line"},
	{inGroup(`at="(.*?)"|at=(\S+)`), "at=\"2024-05-17 08:09:10\"\nat=1715933351", "08:09:10 08:09:11", ""},
	{Flags{TimeRegex: `^.(\d{4} \S+)`, TimeFormat: "%m%d %H:%M:%S.%f", Year: "2024"}, "E0517 08:09:10.000007 2024 pump.cc:3] dry", "08:09:10.000007", ""},
	{inGroup(`at=(\d+)`), strings.Repeat(" ", maxSearchedBytes-13) + "at=1715933350250", "", "finds no time"},

	// A date has its clock beside it.
	{inFields("1"), "2024-05-17 08:09:10.1234|WARN|pump", "", `leaves out the clock "08:09:10.1234" beside it; use --time-field 1-2`},
	{inFields("1"), "2024-05-17 a\n2024-05-17 08:09:10 b", "00:00:00", `the clock "08:09:10"`},
	{inFields("1"), "2024-05-17 - 08:09:10 a", "", "--time-field 1-3"},
	{inFields("1-3"), "2024-05-17 - 08:09:10 a\n2024-05-17 Fri 08:09:11 a\n2024-05-17 | 08.09.12 a", "08:09:10 08:09:11 08:09:12", ""},
	{inFields("1"), "2024-05-17 08h09 a", "", `the clock "08h09"`},
	{inFields("1"), "20240517 080910 a", "", "--time-field 1-2"},
	{inFields("3"), "a 08:09:10 17.05.2024 b", "", "--time-field 2-3"},
	{inFields("1-2"), "08:09:10 17.05.2024 b", "08:09:10", ""},
	{inFields("1"), "2024-05-17|08:09:10:250|a", "", "--time-regex"},
	{inGroup(`at=(\S+)`), `at="2024-05-17 08:09:10" a`, "", "widen the group"},
	{inGroup(`date=(\S+)`), "date=2024-05-17 time=08:09:10", "", `the clock "08:09:10"`},
	{inFields("1"), "2024-05-17 123456 parts of version 1.20.30 left at 08:09", "00:00:00", ""},
	{Flags{TimeField: "1", TimeFormat: "%F"}, "2024-05-17 08:09 is the score", "00:00:00", "no part of the time"},
	{inFields("1-2"), "5/17/2024 8:09:10 PM|WARN", "", `"PM" beside it; use --time-field 1-3`},
	{Flags{TimeField: "1-4", TimeFormat: "syslog"}, "Fri May 17 08:09:10 2019 a", "", `the year "2019" beside it; use --time-field 1-5`},

	// The date and the clock are in different columns or members.
	{inColumns("day, Clock"), "Pumps\nClock;n;Day\n08:09:10;1;17.05.2024\n8:09:11 AM;2;2024-05-17 00:00:00\n;3;17.05.2024", "08:09:10 08:09:11", `nothing in the column "Clock"`},
	{inColumns("Date, UTC"), "\"Date, UTC\",n\n2024-05-17 08:09:10,1", "08:09:10", ""},
	{inColumns("Day,Clock"), "Day,n\n2024-05-17,1", "", "no column is named"},
	{inColumns("Day"), "Day,Took,Time\n01/02/2024,00:03,08:09:10", "", `in the column "Time"; use --time-key "Day,Time"`},
	{inColumns("Tag"), "Uhrzeit;n;Tag\n08:09;1;17.05.2024", "", `in the column "Uhrzeit"`},
	{inColumns("Day"), "Day,Time\n2024-05-17 00:00:00,08:09:10", "", `in the column "Time"`},
	{inColumns("Day"), "Day,Hour\n2024-05-17,8", "", `in the column "Hour"`},
	{inColumns("at"), "at,time\n2024-05-17 00:00:00,12.5", "00:00:00", ""},
	{inColumns("Day"), "Day,n\n2024-05-17,123456", "00:00:00", ""},
	{inMembers("time"), `{"time":"2024-05-17","n":1}`, "00:00:00", ""},
	{inMembers("at.day"), `{"at":{"day":"2024-05-17","clock":"08:09:10"}}`, "", `use --time-key "at.day,at.clock"`},
	{inMembers("at.day,at.clock"), `{"at":{"day":"2024\/05\/17","clock":"08:09:10"}}` + "\n" + `{"at":{"day":"2024-05-17"}}`, "08:09:10", "has no value"},

	// A zone is beside the time.
	{inFields("1-2"), "2024-05-17 08:09:10 PDT a", "", `leaves out the zone "PDT" beside it; that is not the zone of --tz`},
	{inFields("1-2"), "[2024-05-17 08:09:10][CEST] a", "", `the zone "CEST"`},
	{inFields("1-2"), "2024-05-17 08:09:10 cest a", "", `the zone "cest"`},
	{inFields("1-2"), "2024-05-17 08:09:10 west gate\n2024-05-17 08:09:11 Europe/index.html", "08:09:10 08:09:11", ""},
	{inFields("1-2"), "2024-05-17 08:09:10 [Asia/Tokyo] a", "", `the zone "Asia/Tokyo"`},
	{inZone("Europe/Paris"), "2024-05-17 10:09:10 Europe/Paris a\n2024-05-17 10:09:11 cest a", "08:09:10 08:09:11", ""},
	{inColumns("at"), "at,timezone\n2024-05-17 08:09:10,America/New_York", "", `the zone "America/New_York" in the column`},
	{inFields("1-2"), "2024-05-17 08:09:10 +02|a", "", "use --time-field 1-3"},
	{inFields("1-2"), "2024-05-17 08:09:10 UTC a\n2024-05-17 08:09:11 +0000 a\n2024-05-17 09:09:12 BST a", "08:09:10 08:09:11", `the zone "BST"`},
	{inZone("Europe/Paris"), "2024-10-27 02:30:00 CET a\n2024-10-27 02:31:00 CEST b", "01:30:00 00:31:00", ""},
	{inZone("Europe/Paris"), "2024-05-17 08:09:10 UTC a", "", "use --time-field 1-3"},
	{inZone("Europe/Paris"), "2024-05-17 08:09:10 -0700 a", "", "use --time-field 1-3"},
	{inZone("+01:00"), "2024-01-17 09:09:10 CET a\n2024-05-17 10:09:10 CEST a", "08:09:10", `the zone "CEST"`},
	{inZone("Asia/Singapore"), "2024-05-17 16:09:10 SGT a", "08:09:10", ""},
	{inZone("Asia/Shanghai"), "2024-05-17 16:09:10 CST a", "08:09:10", ""},
	{Flags{TimeField: "1-2", TimeFormat: "%F %T"}, "2024-05-17 08:09:10 JST a", "", `the zone "JST"`},
	{Flags{TimeField: "1-3", TimeFormat: "syslog"}, "May 17 08:09:10 EDT a", "", `the zone "EDT"`},
	{inGroup(`at=(\S+ \S+)`), "at=2024-05-17 08:09:10 EDT", "", `the zone "EDT"`},
	{inColumns("at"), "at,where\n2024-05-17 08:09:10,EDT", "", `the zone "EDT" in the column "where"`},
	{inMembers("at"), `{"tz":"EDT","at":"2024-05-17 08:09:10"}`, "", `the zone "EDT" in the column "tz"`},
	{inColumns("at,tz"), "at,tz\n2024-05-17 10:09:10,+02:00", "08:09:10", ""},
	{inFields("1-2"), "2024-05-17 08:09:10 GET /\n2024-05-17 08:09:11 EST-01 up\n2024-05-17 08:09:12 -12 dBm", "08:09:10 08:09:11 08:09:12", ""},
	{inFields("1-2"), "2024-05-17 08:09:10 a\n2024-05-17 08:09:11 WEST gate", "08:09:10 08:09:11", "no part of the time"},
	{Flags{TimeField: "1-2", TimeFormat: "%F %T", TZ: "UTC"}, "2024-05-17 08:09:10 WEST gate", "08:09:10", "no part of the time"},

	// A Unix time has an exponent.
	{inMembers("at"), `{"at":1.7159333e9}` + "\n" + `{"at":1.715933350000000001E+18}` + "\n" + `{"at":1.715933351125e+12}`, "08:08:20 08:09:10.000000001 08:09:11.125", ""},
	{inFields("1"), "1.71593335025e+09\tWARN\n1.7159334e+09\tWARN", "08:09:10.25 08:10:00", ""},
	{inColumns("at"), "at\n1.71593E+09", "", "has been rounded"},
}

func TestFindingTheTime(t *testing.T) {
	for _, c := range findingCases {
		var clocks []string
		r := newReader(t, c.flags, strings.NewReader(c.in))
		rec, err := r.Next()
		for ; err == nil; rec, err = r.Next() {
			clocks = append(clocks, rec.Time.Format(time.TimeOnly+".999999999"))
		}
		said := strings.Join(r.Notes(), "\n")
		if err != io.EOF {
			said = err.Error()
		}
		if got := strings.Join(clocks, " "); got != c.clocks || !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%.100q with %+v:\ngot  %q, %s\nwant %q, %s", c.in, c.flags, got, said, c.clocks, c.says)
		}
	}
}

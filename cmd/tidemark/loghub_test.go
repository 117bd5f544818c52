package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// realLog is a file of the loghub collection.
type realLog struct {
	name  string
	flags []string
	// key is an awk expression for a number that rises with a line's time.
	key string
	// since and until cut out a range, and from and to are the same as keys.
	since, until, from, to string
}

var realLogs = []realLog{
	{"BGL", []string{"--time-field", "2"}, "$2", "1120000000", "2005-11-01", "1120000000", "1130803200"},
	// These bounds are times of lines in the file, to show which end is open.
	{"HPC", []string{"--time-field", "5"}, "$5", "1077804742", "1146058156", "1077804742", "1146058156"},
	{"HDFS", []string{"--time-field", "1-2", "--time-format", "%y%m%d %H%M%S"}, "$1 $2",
		"2008-11-10", "2008-11-11T05:00:00Z", "081110000000", "081111050000"},
	{"Linux", []string{"--time-field", "1-3", "--time-format", "syslog", "--year", "2005"},
		`sprintf("%d%02d%s%s%s", (index("JanFebMarAprMayJunJulAugSepOctNovDec", $1) + 2) / 3, $2, substr($3, 1, 2), substr($3, 4, 2), substr($3, 7))`,
		"2005-06-20", "2005-07-10 12:00", "620000000", "710120000"},
}

// judge has awk and sort say what a replay of the lines that meet a condition should print.
func (l realLog) judge(t *testing.T, path, condition, then string) string {
	script := fmt.Sprintf(`export LC_ALL=C; awk '{ sub(/\r$/, ""); k = %s } %s { print k "\t" $0 }' "$1" | sort -s -n -k1,1 | cut -f2- | %s`,
		l.key, condition, then)
	return string(testtools.Run(t, "sh", "-c", script, "sh", path))
}

func TestLoghub(t *testing.T) {
	t.Parallel()
	dir := testtools.Data(t, "loghub")
	for _, l := range realLogs {
		t.Run(l.name, func(t *testing.T) {
			s, path := newSandbox(t), filepath.Join(dir, l.name+"_2k.log")
			inRange := fmt.Sprintf("k + 0 >= %s && k + 0 < %s", l.from, l.to)
			queries := map[string]string{
				"":      l.judge(t, path, "", "cat"),
				"-n|37": l.judge(t, path, "", "tail -n 37"),
				"--since|" + l.since + "|--until|" + l.until:           l.judge(t, path, inRange, "cat"),
				"--since|" + l.since + "|--until|" + l.until + "|-n|5": l.judge(t, path, inRange, "tail -n 5"),
			}
			if all, some := strings.Count(queries[""], "\n"), strings.Count(l.judge(t, path, inRange, "cat"), "\n"); all != 2000 || some < 100 || some == all {
				t.Fatalf("awk finds %d lines, and %d in the range", all, some)
			}
			verify := func(situation, story string, target ...string) {
				for query, want := range queries {
					args := append([]string{"replay", "logs", story, "-o", "raw"}, strings.FieldsFunc(query, func(r rune) bool { return r == '|' })...)
					sameLines(t, situation+" "+query, s.run(append(args, target...)...), want)
				}
			}
			load := func(story string) { s.run(append([]string{"append", "logs", story, path}, l.flags...)...) }

			server, began := s.serve(noVisibilityDelay...), time.Now()
			load("flushed")
			s.run("flush")
			took, files := time.Since(began), strings.Count(s.run("archive", "ls"), "\n")
			t.Logf("loaded and flushed in %v into %d files", took, files)
			if files == 0 || files > 5 {
				t.Errorf("the archive has %d files, want a handful", files)
			}
			verify("after flush", "flushed")
			load("fresh")
			verify("after the append", "fresh")

			load("killed")
			server.kill()
			server = s.serve(noVisibilityDelay...)
			verify("after kill -9", "killed")
			verify("after flush and kill -9", "flushed")

			load("offline")
			server.kill()
			verify("with no server", "offline", "--data", "data")
		})
	}
}

// noVisibilityDelay has keepers free what is archived, so that replays read the files.
var noVisibilityDelay = []string{"--set", "keeper.archive_visibility_delay_secs=0"}

func TestLoghubDateAloneIsNotAUnixTime(t *testing.T) {
	t.Parallel()
	s, path := newSandbox(t), filepath.Join(testtools.Data(t, "loghub"), "HDFS_2k.log")
	s.start("append", "logs", "hdfs", path, "--time-field", "1", "--data", "data").exits(exitFailed, "HDFS_2k.log:1:", "--time-format", "nothing was stored")
	sameLines(t, "the story", s.run("replay", "logs", "--data", "data"), "")
}

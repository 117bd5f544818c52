package inplace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

const opening = `{"op":"open","writer":"1","time":1}` + "\n"

func siteWithLogs(t *testing.T, logs ...string) *site {
	s := newSite(t, 1)
	ok(s.fs.Mkdir(manifest.Dir))
	for i, text := range logs {
		s.put(manifest.Path(manifest.LogName(0, uint32(i+1), 0)), []byte(text))
	}
	return s
}

func TestALogWithoutRecordsIsNamed(t *testing.T) {
	for want, logs := range map[string][]string{
		"1.log is empty": {""}, "2.log is empty": {opening, "\r\n"}, "1.log, line 1: damaged": {"junk\n"},
	} {
		s := siteWithLogs(t, logs...)
		s.read(func(*Archive) {})
		s.warned(want)
	}
}

func TestChronoLogsLogsDoNotStandInForAnAdoptedArchivesOwn(t *testing.T) {
	s := siteWithLogs(t, opening)
	ok(archive.WriteInventory(archive.Directory{FS: s.fs}, &wire.Inventory{Epoch: &wire.Epoch{Number: 1, Adopted: 2}}, archive.FileName{}))
	var err error
	done := false
	s.NewHost("reader").Start("reader", func(p *sim.Process) {
		_, err = Open(p, s.fs, s.options)
		done = true
	})
	ok(s.Run(time.Hour, func() bool { return done }))
	if err == nil || !strings.Contains(err.Error(), "archive rebuild") {
		t.Errorf("got %v", err)
	}
}

func TestAFollowersNewestEventsDoNotCountAFileThatItPostpones(t *testing.T) {
	const publish = `{"op":"publish","chronicle":"rack","story":"fans","file":"rack/fans/%s","start":0,"end":10,"events":3}` + "\n"
	s := siteWithLogs(t, opening+fmt.Sprintf(publish, "whole.h5")+fmt.Sprintf(publish, "short.h5"))
	ok(archive.Directory{FS: s.fs}.MakeDirs("rack/fans"))
	s.put("rack/fans/whole.h5", flatContent(fans, 1, 2, 3))
	s.put("rack/fans/short.h5", flatContent(fans, 4, 5))
	q := queryOf("rack", "fans")
	q.Newest = new(uint64(2))
	got := s.follow(q)
	ok(s.RunFor(time.Second))
	s.same("followed", *got, labels(2, 3))
}

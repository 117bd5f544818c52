package main

import (
	"strings"
	"testing"
	"time"
)

// fillArchive archives a line, and stops all so that the catalog has heard of that.
func (p *plant) fillArchive() {
	p.t.Helper()
	p.appendLines("s", "before\n")
	p.run("flush")
	p.stopAll()
}

// archivists returns the daemons that have the archive open.
func (p *plant) archivists() []*running {
	if p.isServe() {
		return p.daemons
	}
	return p.daemons[1:3]
}

// startUnmounted starts all with an empty directory in place of the archive, which is moved to "volume".
func (p *plant) startUnmounted() {
	p.t.Helper()
	p.move("archive", "volume")
	p.mkdir("archive")
	p.startAll()
	p.appendLines("s", "meanwhile\n")
	p.awaitCheck(exitFailed, "the archive's directory is not as the cluster left it: it lacks %manifest/1.log",
		"mount the right one or put it back, and restart the daemons that use it", "if it is lost follow 'tidemark archive rebuild --help'")
	p.start("flush", "--retry-for", "200ms").exits(exitFailed)
	if written := p.glob("archive/*"); written != nil {
		p.t.Errorf("the mount point has got %q", written)
	}
}

func TestAnArchiveThatIsNotMountedIsWaitedFor(t *testing.T) {
	onEachPlant(t, quickReplays, func(p *plant) {
		p.fillArchive()
		p.startUnmounted()
		p.start("replay", "c", "s").exits(exitPartial, "1.log")

		p.remove("archive")
		p.move("volume", "archive")
		p.awaitCheck(exitFailed, "has been replaced or mounted over", "restart")
		for _, d := range p.archivists() {
			d.stop()
			p.restart(d)
		}
		p.wantHealthy("s", "before\nmeanwhile\n")
	})
}

func TestAnArchiveThatIsLostIsGivenUpOnlyOnRequest(t *testing.T) {
	onEachPlant(t, nil, func(p *plant) {
		p.fillArchive()
		p.startUnmounted()
		grapher := p.archivists()[0]
		grapher.stop()
		rebuild := []string{"archive", "rebuild", "archive"}
		if p.isServe() {
			rebuild = append([]string{"archive", "rebuild", "--data", "serve"}, sharedArchive...)
		}
		var refusal *child
		eventually(p.t, "the grapher to fall silent", func() bool {
			time.Sleep(200 * time.Millisecond)
			refusal = p.start(rebuild...).exits(exitFailed)
			return !strings.Contains(refusal.stderr.String(), "was heard from just now")
		})
		refusal.exits(exitFailed, "is the right archive mounted", "--accept-loss")
		p.start(append(rebuild, "--accept-loss")...).exits(exitDone, "given up")
		p.restart(grapher)
		if p.isServe() { // then the rebuild has read the WAL, which still had the archived line
			p.wantHealthy("s", "before\nmeanwhile\n")
		} else {
			p.wantHealthy("s", "meanwhile\n")
		}
	})
}

func TestAnArchiveThatIsSwappedWhileInUseIsLeftAlone(t *testing.T) {
	onEachPlant(t, nil, func(p *plant) {
		p.appendLines("s", "before\n")
		p.run("flush")
		p.copyDir("archive", "copy")
		p.move("archive", "former")
		p.move("copy", "archive")
		p.appendLines("s", "meanwhile\n")
		p.start("flush", "--retry-for", "1s").exits(exitFailed)
		p.awaitCheck(exitFailed, "archive: has been replaced or mounted over", "restart the process")
		sameLines(p.t, "the former manifest", p.read("former/%manifest/1.log"), p.read("archive/%manifest/1.log"))

		for _, d := range p.archivists() {
			d.stop()
			p.restart(d)
		}
		p.remove("former")
		p.wantHealthy("s", "before\nmeanwhile\n")
	})
}

package main

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"
)

// startAs starts a command with a minted token.
func (s *sandbox) startAs(token string, args ...string) *child {
	cmd := s.command(args...)
	cmd.Env = append(cmd.Env, "TIDEMARK_TOKEN="+token)
	return launch(s.t, cmd)
}

func (s *sandbox) mint(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.run(append([]string{"token", "create"}, args...)...))
}

// wantNoLeak makes sure that a new story, which would have got the number of the
// forgotten one hidden/s, has only its own events, and that the other has kept its.
func (s *sandbox) wantNoLeak() {
	s.t.Helper()
	s.wantHealthy("new", "")
	token := s.mint("--rights", "read", "--chronicle", "c")
	sameLines(s.t, "the new story", s.startAs(token, "replay", "c", "new", "-o", "raw").exits(exitDone).stdout.String(), "afterwards\n")
	sameLines(s.t, "the forgotten story", s.run("replay", "hidden", "s", "-o", "raw"), "private\n")
}

func (s *sandbox) appendHidden() {
	s.t.Helper()
	s.write("input", "private\n")
	s.run("append", "hidden", "s", "input")
}

func TestAVisorThatLagsIsRecoveredWithWhatItHadMissed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	v := s.visors("--set", "visor.keeper_copies=1")
	s.mkdir("archive")
	var members []*running
	for _, role := range []string{"keeper", "grapher", "player"} {
		members = append(members, s.daemon(role, slices.Concat(sharedArchive, patientKeepers, []string{"--join", s.server})...))
	}
	s.appendLines("s", "known\n")
	v[2].stop()
	s.appendHidden()
	for _, d := range slices.Concat(v, members) {
		d.kill()
	}

	s.start("visor", "recover", "--data", "visor-3", "--yes").exits(exitDone, "start it")
	s.restart(v[2])
	s.server = v[2].addr
	s.awaitCheck(exitFailed, "the catalog may lack its last changes (it was recovered from one visor)", "waits until keeper", "start it")
	s.start("create", "c", "early", "--retry-for", "200ms").exits(exitFailed)
	s.restart(members[0])
	s.awaitCheck(exitFailed, "waits until a grapher has read the archive; start one")
	s.restart(members[1:]...)
	s.wantNoLeak()
	s.wantComplete("s", "known\n")
}

func TestACatalogThatIsPutBackIsMendedByTheKeeper(t *testing.T) {
	onEachPlant(t, patientKeepers, func(p *plant) {
		revoked := p.mint("--rights", "read")
		p.stopAll()
		putBack := p.snapshot(p.visorDir + "/catalog")
		p.startAll()
		p.run("token", "revoke", strings.Split(revoked, "_")[1])
		p.appendHidden()
		p.killAll()
		putBack()

		p.startAll()
		p.keeper.awaits(&p.keeper.stderr, "the catalog may have gone back to an earlier state")
		p.wantNoLeak()
		p.startAs(revoked, "replay", "hidden").exits(exitFailed, "has been revoked")
	})
}

func TestARebuildBringsNoShorterRetentionBack(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	offline := func(args ...string) string { return s.run(append(args, "--data", "data")...) }
	offline("create", "c", "own")
	offline("create", "c", "inherits")
	offline("retain", "c", "1d")
	offline("retain", "c", "own", "2d")
	putBack := s.snapshot("data/catalog")
	offline("retain", "c", "forever")
	offline("retain", "c", "own", "10GiB")
	offline("create", "empty")
	want := offline("retain", "c")
	putBack()

	offline("archive", "rebuild")
	s.serve()
	s.awaitCheck(exitDone)
	sameLines(t, "the retentions", s.run("retain", "c"), want)
	sameLines(t, "the chronicles", s.run("ls"), "c\nempty\n")
}

func TestARecoveredCatalogDoesWithoutALostKeeperOnRequest(t *testing.T) {
	onEachPlant(t, quickReplays, func(p *plant) {
		p.appendLines("s", "archived\n")
		p.stopAll()
		p.run("visor", "recover", "--data", p.visorDir, "--yes")
		p.remove(p.keeperDir + "/keeper-0")
		p.startAll()
		p.start("replay", "c", "s").exits(exitPartial, "the catalog may lack its last changes")
		message := p.awaitCheck(exitFailed, "the catalog may lack its last changes", "if its disk is lost")
		p.runAdvice(message, "keeper forget").exits(exitDone)
		p.runAdvice(p.awaitCheck(exitFailed, "was forgotten", "accept-loss"), "keeper accept-loss").exits(exitDone)
		p.wantHealthy("s", "archived\n")
	})
}

func TestADestroyThatTheCatalogHasForgottenTakesNoLaterEvent(t *testing.T) {
	onEachPlant(t, nil, func(p *plant) {
		p.appendLines("doomed", "destroyed\n")
		p.stopAll()
		putBack := p.snapshot(slices.Compact([]string{p.visorDir, p.keeperDir})...)
		p.startAll()
		p.appendLines("s", "first life\n")
		p.run("flush")
		p.run("destroy", "c", "s", "--yes")
		p.run("destroy", "c", "doomed", "--yes")
		p.stopAll()
		putBack()

		// Only the archive remembers.
		p.startAll()
		p.wantHealthy("s", "")
		sameLines(p.t, "the stories", p.run("ls", "c"), "s\n")
		p.stopAll()
		p.startAll()
		p.wantComplete("s", "afterwards\n")
	})
}

func TestATokenThatTheCatalogHasForgottenGetsNoOthersRights(t *testing.T) {
	onEachPlant(t, nil, func(p *plant) {
		p.appendLines("s", "private\n")
		p.stopAll()
		// With all three put back, nothing remembers.
		putBack := p.snapshot(slices.Compact([]string{p.visorDir, p.keeperDir, "archive"})...)
		p.startAll()
		rights := []string{"--rights", "write", "--chronicle", "fans"}
		forgotten := p.mint(rights...)
		p.stopAll()
		putBack()

		p.startAll()
		if p.mint("--rights", "admin") == forgotten {
			p.t.Error("a token has been given out twice")
		}
		p.startAs(forgotten, "replay", "c").exits(exitFailed, "a catalog that was put back", "'tidemark token create'")
		p.startAs(p.mint(rights...), "append", "fans", "s", "input").exits(exitDone)
		p.wantHealthy("s", "private\n")
	})
}

// spoilCatalog flips a bit in the entry of the story c/s, in every copy of its page.
func (s *sandbox) spoilCatalog(dir string) {
	s.t.Helper()
	const key = "story/c/s/"
	// Etcd stores a key, three numbers of two bytes each with their tags, and the value with its tag and length.
	const valueOffset = len(key) + 8
	path := s.path(dir + "/catalog/member/snap/db")
	data, err := os.ReadFile(path)
	check(s.t, err)
	if !bytes.Contains(data, []byte(key)) {
		s.t.Fatalf("%s lacks %q", path, key)
	}
	for rest := data; bytes.Contains(rest, []byte(key)); {
		rest = rest[bytes.Index(rest, []byte(key))+valueOffset:]
		flipBit(rest[1:]) // in the incarnation
	}
	check(s.t, os.WriteFile(path, data, 0o600))
}

const damagedEntry, moveCatalog = `the entry "story/c/s/" is damaged`, "stop this visor and move its directory 'catalog' away"

func TestADamagedCatalogIsRebuilt(t *testing.T) {
	onEachPlant(t, patientKeepers, func(p *plant) {
		p.appendLines("s", "archived\n")
		p.run("flush")
		p.appendLines("s", "held\n")
		p.keeper.kill()
		if p.isServe() {
			p.run("ls", "--data", "serve", "--set", "grapher.hdf5_archive_dir=archive") // so that etcd's file has all its changes
		} else {
			p.visor.stop()
		}
		p.killAll()
		p.spoilCatalog(p.visorDir)

		if p.isServe() {
			p.start(p.visor.args...).exits(exitFailed, damagedEntry, moveCatalog, "'tidemark archive rebuild --help'")
			p.move("serve/catalog", "damaged")
			p.run(append([]string{"archive", "rebuild", "--data", "serve"}, sharedArchive...)...)
			p.startAll()
		} else {
			p.restart(p.visor)
			p.runAdvice(p.awaitCheck(exitFailed, damagedEntry, moveCatalog), "archive rebuild").exits(exitDone)
			p.visor.stop()
			p.move("visor/catalog", "damaged")
			p.restart(p.visor)
			p.start("archive", "rebuild", "archive", "--keeper", "keeper").exits(exitDone, "on empty directories", "start the graphers")
			p.remove("keeper")
			p.restart(p.daemons[1:]...)
		}
		p.wantHealthy("s", "archived\nheld\n")
	})
}

func TestAVisorWithADamagedCatalogIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	v := s.visors("--set", "visor.keeper_copies=1")
	s.members()
	s.appendLines("s", "before\n")
	s.run("ls", "--server", v[2].addr) // for which it catches up
	v[2].stop()
	s.spoilCatalog("visor-3")
	s.restart(v[2])
	s.awaitCheck(exitFailed, "visor "+v[2].addr, damagedEntry, moveCatalog, "start it again with --join")
	s.wantLines("s", "before\n", "--server", v[2].addr+","+v[0].addr)

	v[2].stop()
	s.move("visor-3/catalog", "damaged")
	s.restart(v[2])
	s.wantHealthy("s", "before\n")
}

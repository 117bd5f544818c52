//go:build slurm && linux

package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func TestSlurm(t *testing.T) {
	s := newSite(t)
	s.env = append(s.env, "TIDEMARK_KEEPER_ARCHIVE_VISIBILITY_DELAY_SECS=0")
	for name, trial := range map[string]func(*site){
		"TheGuidesJobIsReplayedByALaterOne": guidesJob, "TimeLimit": timeLimit, "FailedStart": failedStart, "HungDaemon": hungDaemon,
		"TasksOfAScriptGetTimeToStop": slowTasks, "ArrayTasksStopOnlyTheirOwnDaemons": array,
	} {
		t.Run(name, func(t *testing.T) { trial(&site{t, s.dir, s.env}) })
	}
}

func (s *site) want(text string, phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			s.t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

// between returns the first text that follows start and ends before end.
func (s *site) between(text, start, end string) string {
	s.t.Helper()
	_, rest, found := strings.Cut(text, start)
	if !found {
		s.t.Fatalf("the guide has no %q", start)
	}
	rest, _, _ = strings.Cut(rest, end)
	return rest
}

// guidesJob has MPI ranks in C, Python tasks and tidemark run log with TLS, by the words of the guide.
func guidesJob(s *site) {
	text, err := os.ReadFile("../../docs/guides/jobs.md")
	check(s.t, err)
	page := string(text)
	shown := func(start string) string { return start + s.between(page, "\n    "+start, "\n") }
	s.write("work.sh", s.between(page, "```sh\n", "```"))
	s.write("monitor.py", s.between(page, "```python\n", "```"))
	s.write("simulation", "#!/bin/sh\necho \"rank $SLURM_PROCID uses $TIDEMARK_URL\"; echo; echo done\n")
	const lines = 20_000
	s.sh(fmt.Sprintf("seq %d >input.log; MPICH_CC=cc %s -Wl,-rpath,%s/../lib", lines, shown("mpicc"), filepath.Dir(testtools.Program(s.t, "mpicc"))))
	s.env = append(slices.Clip(s.env), "MPIR_CVAR_CH4_NETMOD=ucx", "UCX_TLS=self,sm")

	first := s.submit(shown("sbatch --nodes=3"))
	output := s.finish(first, 0)
	s.want(output, "with HTTP on https://127.0.1.1:", fmt.Sprint(lines, " events from 6 ranks are durable"), "rank 5 uses https://127.0.1.3:")
	if regexp.MustCompile("warning|error|; see ").MatchString(output) {
		s.t.Errorf("the job has complained:\n%s", output)
	}
	s.sh("test ! -e logs/env")

	// This job has one node, and not the one that had the visor.
	s.write("check.sh", `#!/bin/bash -e
tidemark replay sim --match 'rank-*' -o raw | sort -n | cmp - input.log
tidemark replay sim monitor -o raw >monitor.out
tidemark replay sim --match 'job*' >run.out
for node in cn002 cn004; do echo "$(scontrol show job $1 | sed -n 's/.*StartTime=\([^ ]*\).*/\1/p') during" >>$node; echo '2020-01-01T00:00:00 old' >>$node; done
for node in cn002 cn004; do tidemark append sim $node/slurmd.log $node --time-field 1 --tz local; done
tidemark replay sim --job $1 >job.out
tidemark count sim --job $1 -o json
srun --overlap --overcommit --ntasks=2 --mpi=pmi2 tidemark run wrapped -- ./mpi_log wrapped input.log
exit 7
`)
	output = s.finish(s.submit("sbatch --nodelist=cn003 deploy/slurm/tidemark.sbatch logs ./check.sh "+first), 7)
	s.want(output, `{"count":19}`, "from 2 ranks are durable")
	if strings.Contains(output, "warning") {
		s.t.Errorf("a replay was not complete:\n%s", output)
	}
	if job := s.sh("cat job.out"); strings.Count(job, " job"+first+"/") != 6*3 || !strings.Contains(job, "cn002/slurmd.log") || strings.Count(job, "\n") != 6*3+1 {
		s.t.Errorf("want the job's own lines, and one of a node's, got:\n%s", job)
	}
	monitor, run := s.sh("cat monitor.out"), s.sh("cat run.out")
	if strings.Count(monitor, "\n") != 3*5 || strings.Count(run, "\n") != 6*3 {
		s.t.Errorf("want five samples of each node and three lines of each rank, got:\n%s%s", monitor, run)
	}
	for rank := range 6 {
		s.want(monitor, fmt.Sprintf(`{"host":"cn00%d","step":4,`, rank/2+1))
		s.want(run, fmt.Sprintf("job%s/rank%d/cn00%d rank %[2]d uses", first, rank, rank/2+1))
	}
}

// timeLimit gives the signal that comes before the limit. The task's last words must reach the archive.
func timeLimit(s *site) {
	s.write("task.sh", "#!/bin/bash\ntrap 'echo last words; exit' TERM\necho working\nwhile sleep 0.1 || :; do :; done 2>/dev/null\n")
	job := s.submit("sbatch --nodes=2 deploy/slurm/tidemark.sbatch 'a cluster' srun --overlap --unbuffered --nodes=1 tidemark run c s -- ./task.sh")
	s.await("grep -qs working slurm-" + job + ".out")
	s.want(s.sh(`. 'a cluster/env'; python3 -c 'import tidemark; print(tidemark.Client().create("outside"))'`), "True")
	s.sh("scancel --batch --signal=USR1 " + job)
	if output := s.finish(job, 143); strings.Contains(output, "; see ") {
		s.t.Errorf("a daemon has not stopped cleanly:\n%s", output)
	}
	s.want(s.sh("tidemark replay c s --archive 'a cluster/archive' -o raw"), "working\nlast words\n")
}

// slowTasks has a command that SIGTERM ends at once, while its task and its child log only after a checkpoint.
func slowTasks(s *site) {
	s.write("slow.py", `
import signal, sys, time, tidemark
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
with tidemark.Client(retry_for=1).writer("c", "s") as writer:
    print(sys.argv[1], "works", flush=True)
    signal.sigwait([signal.SIGTERM])
    time.sleep(int(sys.argv[2]))
    writer.log(sys.argv[1] + " has a checkpoint")
`)
	s.write("slow.sh", "#!/bin/sh -e\npython3 slow.py child 3 &\nsrun --overlap python3 slow.py task 6\necho never\n")
	job := s.submit("sbatch deploy/slurm/tidemark.sbatch slow ./slow.sh")
	s.await(`test "$(grep -cs works slurm-` + job + `.out)" = 2`)
	s.sh("scancel --batch --signal=USR1 " + job)
	s.finish(job, 143)
	s.want(s.sh("tidemark replay c s --archive slow/archive -o raw"), "child has a checkpoint\ntask has a checkpoint\n")
}

// array ends the last task first. Its id is also that of the whole array.
func array(s *site) {
	s.write("array.sh", `#!/bin/bash
export TIDEMARK_BASE_PORT=$((8000 + 1000 * SLURM_ARRAY_TASK_ID))
exec bash deploy/slurm/tidemark.sbatch array$SLURM_ARRAY_TASK_ID sh -c "until test -e go$SLURM_ARRAY_TASK_ID; do sleep 0.1; done"
`)
	job := s.submit("sbatch --array=1-2 array.sh")
	s.await("test -e array1/env -a -e array2/env")
	s.sh("touch go2")
	s.await(`test -z "$(squeue --noheader --jobs ` + job + `_2)"`)
	s.sh(". array1/env; echo alive | tidemark append c s --retry-for 5s; touch go1")
	s.await(`test -z "$(squeue --noheader)"`)
}

func failedStart(s *site) {
	s.sh("mkdir -m 700 misspelt; echo 'keeper: {no_such_key: 1}' >misspelt/tidemark.yaml")
	s.want(s.finish(s.submit("sbatch deploy/slurm/tidemark.sbatch misspelt true"), 1), "visor0 did not start", "no_such_key")
}

// hungDaemon has a player that is never ready, and that takes no notice of SIGTERM.
func hungDaemon(s *site) {
	s.write("hanging", "#!/bin/sh\n[ \"$1\" = player ] && trap '' TERM && exec sleep 600\nexec tidemark \"$@\"\n")
	job := s.submit("TIDEMARK=./hanging TIDEMARK_START_SECS=5 TIDEMARK_STOP_SECS=3 sbatch deploy/slurm/tidemark.sbatch hung true")
	s.want(s.finish(job, 1), "player0 is not ready after 5 s", "player0 has not stopped in 3 s")
}

package deploy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const jobScript = "slurm/tidemark.sbatch"

func TestShellcheckAcceptsTheJob(t *testing.T) {
	testtools.Run(t, testtools.Program(t, "shellcheck"), jobScript, "testdata/srun", "testdata/scontrol")
}

func TestTheJobIsWarnedInTimeToDrain(t *testing.T) {
	wantTimeToDrain(t, find(t, `#SBATCH --signal=B:USR1@(\d+)`, read(t, jobScript))[0][1])
}

// job runs the script to its end, on nodes that no job has had: addresses on
// loopback. It returns the exit status, the output, and the steps that have ended.
func job(t *testing.T, dir string, nodes int, command string) (status int, output string, steps []string) {
	t.Helper()
	standIns, err := filepath.Abs("testdata")
	check(t, err)
	id, stepsFile := 256+rand.IntN(250*256), filepath.Join(t.TempDir(), "steps")
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, jobScript, dir, "sh", "-c", command)
	cmd.Env = []string{
		"PATH=" + strings.Join([]string{standIns, filepath.Dir(tidemark(t)), os.Getenv("PATH")}, ":"), "HOME=" + filepath.Dir(dir),
		fmt.Sprint("SLURM_JOB_ID=", id), fmt.Sprintf("SLURM_JOB_NODELIST=127.%d.%d.[1-%d]", id/256, id%256, nodes),
		"STEPS=" + stepsFile, "TIDEMARK_BASE_PORT=27600", "TIDEMARK_KEEPER_ARCHIVE_VISIBILITY_DELAY_SECS=0",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, _ := cmd.CombinedOutput() // the status says how it went
	if t.Logf("%s", out); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatal("the job did not run to its end")
	}
	return cmd.ProcessState.ExitCode(), string(out), strings.Split(strings.TrimSpace(read(t, stepsFile)), "\n")
}

func TestAJobGoesOnWhereTheLastEnded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a cluster")
	// The first job reaches its time limit.
	status, _, steps := job(t, dir, 3, `echo one | tidemark append c s && kill -USR1 $PPID && exec sleep 600`)
	const want = "keeper 0,keeper 0,keeper 0,player 0,player 0,grapher 0,grapher 0,visor 0"
	if got := strings.Join(steps, ","); status != 143 || got != want {
		t.Fatalf("the job's status is %d, and its daemons ended as %s; want 143 and %s", status, got, want)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "archive", "*", "*", "*.h5"))
	if len(files) == 0 {
		t.Error("the keepers stopped before their event was in the archive")
	}

	status, output, _ := job(t, dir, 1, `echo two | tidemark append c s && tidemark replay c s -o raw && exit 7`)
	if status != 7 || !strings.Contains(output, "\none\ntwo\n") || strings.Contains(output, "degraded") {
		t.Errorf("a job with fewer nodes ends with status %d, want its command's 7 after a complete replay", status)
	}
}

func TestAJobSaysWhyItsClusterDidNotStart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "tidemark.yaml"), []byte("keeper: {no_such_key: 1}\n"), 0o600))
	if status, output, _ := job(t, dir, 1, "exit 0"); status != 1 || !strings.Contains(output, "no_such_key") {
		t.Errorf("the status is %d", status)
	}
}

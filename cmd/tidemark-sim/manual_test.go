package main

import (
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/manualtest"
)

func TestManualParses(t *testing.T) {
	manualtest.CheckCalls(t, newRootCommand, "--seed N", "--seed 1", "$((SLURM_ARRAY_TASK_ID * 100000))", "0", "$((SLURM_ARRAY_TASK_ID * 100000 + 99999))", "99999")
}

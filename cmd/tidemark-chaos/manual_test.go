package main

import (
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/manualtest"
)

func TestManualParses(t *testing.T) {
	manualtest.CheckCalls(t, newRootCommand)
}

package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/tools/repairsim"
)

func TestRepairTimesEachPolicyAsATableOrAsJSON(t *testing.T) {
	output := func(more ...string) []byte {
		var out bytes.Buffer
		cmd := repairCommand()
		cmd.SetOut(&out)
		cmd.SetArgs(append([]string{"--stores", "12", "--objects", "200", "--class", "4+2"}, more...))
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	if table := string(output()); strings.Count(table, "repair_strict") != 2 || !strings.Contains(table, "class @4+2") {
		t.Errorf("the table is:\n%s", table)
	}
	var got struct {
		Bound   repairsim.Bound
		Results []repairsim.Result
	}
	if err := json.Unmarshal(output("--json"), &got); err != nil || len(got.Results) != 6 || got.Bound.Endangered == 0 {
		t.Errorf("got %+v and %v", got, err)
	}
}

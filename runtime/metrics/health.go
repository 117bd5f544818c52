package metrics

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/health"
)

var (
	clusterProblems = gauge("cluster_problems", "Problems for which tidemark status --check fails, by kind.", "kind")
	clusterProblem  = gauge("cluster_problem", "Always 1. The text names a problem's cause and the next step.", "kind", "text")
)

func (out samples) addProblems(problems []health.Problem) {
	counts := map[health.Kind]int{}
	for i, p := range problems {
		if !slices.Contains(problems[:i], p) { // Prometheus refuses two samples with the same labels
			counts[p.Kind]++
			out.add(clusterProblem, 1, string(p.Kind), p.Text)
		}
	}
	for _, kind := range health.Kinds {
		out.add(clusterProblems, float64(counts[kind]), string(kind))
	}
}

package metrics

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/health"
)

func (out samples) addProblems(problems []health.Problem) {
	counts := map[health.Kind]int{}
	for i, p := range problems {
		if !slices.Contains(problems[:i], p) { // Prometheus refuses two samples with the same labels
			counts[p.Kind]++
			out.with("kind", string(p.Kind)).with("text", p.Text).gauge("cluster_problem", 1, "Always 1. The text names a problem's cause and the next step.")
		}
	}
	for _, kind := range health.Kinds {
		out.with("kind", string(kind)).gauge("cluster_problems", float64(counts[kind]), "Problems for which tidemark status --check fails, by kind.")
	}
}

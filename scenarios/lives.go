package scenarios

import (
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
)

// watchLives notes each life of a story as the catalog takes it.
func (cl *cluster) watchLives(writes []env.Write) {
	if !slices.ContainsFunc(writes, func(w env.Write) bool { return w.Op == env.Put && strings.HasPrefix(w.Key, "story/") }) {
		return
	}
	for _, n := range Stories {
		life := lifeKey{n, cl.incarnation(n)}
		if life.incarnation != 0 && !slices.Contains(cl.lived, life) {
			cl.lived = append(cl.lived, life)
		}
	}
}

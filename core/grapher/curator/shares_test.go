package curator

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// inTurn returns files of the given sizes, of which each starts where the last has ended.
func inTurn(start uint64, sizes ...int64) (files []manifest.File) {
	for i, size := range sizes {
		files = append(files, file(start+uint64(i), start+uint64(i)+1, size))
	}
	return files
}

func TestTheLargestStoriesExpireFirst(t *testing.T) {
	for name, c := range map[string]struct {
		stories [][]manifest.File
		want    []uint64
	}{
		"a flood beside an older story":  {[][]manifest.File{inTurn(1, 1, 1), inTurn(10, 4, 4, 4, 4, 4)}, []uint64{0, 13}},
		"two floods end up alike":        {[][]manifest.File{inTurn(1, 2, 2, 2, 2), inTurn(10, 2, 2, 2, 2, 2, 2), inTurn(1, 2)}, []uint64{3, 14, 0}},
		"of equal stories, the oldest":   {[][]manifest.File{inTurn(7, 5), inTurn(3, 5), inTurn(9, 5)}, []uint64{0, 4, 0}},
		"a last file that ends too late": {[][]manifest.File{{file(1, 500, 50)}, inTurn(1, 5, 5)}, []uint64{0, 0}},
	} {
		if got := floorsBySize(c.stories, 10, 100); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestASharedSizeIsKeptToWithinAFileAndSparesSmallStories(t *testing.T) {
	const largestFile = 9
	rapid.Check(t, func(t *rapid.T) {
		var stories [][]manifest.File
		for range rapid.IntRange(1, 8).Draw(t, "stories") {
			sizes := rapid.SliceOf(rapid.Int64Range(1, largestFile)).Draw(t, "sizes")
			stories = append(stories, inTurn(rapid.Uint64Range(1, 50).Draw(t, "start"), sizes...))
		}
		limit := rapid.Uint64Range(1, 100).Draw(t, "limit")
		var before, after uint64
		for i, floor := range floorsBySize(stories, limit, 1000) {
			had := sizeOf(stories[i])
			before += had
			after += sizeOf(slices.DeleteFunc(stories[i], func(f manifest.File) bool { return f.Span.Start < floor }))
			if floor > 0 && had <= limit/uint64(len(stories)) {
				t.Fatalf("story %d has only %d bytes, and gets the floor %d", i, had, floor)
			}
		}
		if after < min(before, limit) || after >= limit+largestFile {
			t.Fatalf("%d of %d bytes are left", after, before)
		}
	})
}

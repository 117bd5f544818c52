package inplace

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/table"
)

// stem is the "chronicle.story" that a flat file's name begins with. Either name may
// have dots of its own, and then only the rows' storyId says where the stem splits.
type stem string

func stemOf(s Story) stem { return stem(s.Chronicle + "." + s.Name) }

func (s stem) ambiguous() bool { return strings.Count(string(s), ".") > 1 }

// splits returns each story that the stem could mean.
func (s stem) splits() (stories []Story) {
	for i, c := range s {
		if c == '.' {
			stories = append(stories, Story{string(s[:i]), string(s[i+1:])})
		}
	}
	return stories
}

// owner returns the story of a file that has rows.
func (s stem) owner(t *table.Table) (Story, error) {
	id, err := t.Story()
	if err != nil {
		return Story{}, err
	}
	for _, story := range s.splits() {
		if table.StoryID(story.Chronicle, story.Name) == id {
			return story, nil
		}
	}
	return Story{}, table.Damaged("its storyId fits no way of splitting its name; was it renamed?")
}

// belongsTo returns the test of whether a file is a story's, or nil if the stem leaves no doubt.
func (s stem) belongsTo(story Story) func(*table.Table) (bool, error) {
	if !s.ambiguous() {
		return nil
	}
	return func(t *table.Table) (bool, error) {
		owner, err := s.owner(t)
		return owner == story, err
	}
}

// slot is a flat file's place among those of its stem.
type slot struct {
	second uint64 // at which its window starts
	write  uint32 // counts the later writes of that window
}

func (s slot) start() uint64 { return s.second * uint64(time.Second) }

func (s slot) name(stem stem) string {
	if s.write == 0 {
		return fmt.Sprintf("%s.%d.vlen.h5", stem, s.second)
	}
	return fmt.Sprintf("%s.%d.vlen.%d.h5", stem, s.second, s.write)
}

// parseFlatName undoes slot.name.
func parseFlatName(base string) (stem, slot, bool) {
	rest, write := cutNumber(strings.TrimSuffix(base, ".h5"))
	rest, second := cutNumber(strings.TrimSuffix(rest, ".vlen"))
	at := slot{second, uint32(write)}
	return stem(rest), at, strings.Contains(rest, ".") && second < math.MaxInt64/uint64(time.Second) && at.name(stem(rest)) == base
}

// cutNumber takes a dot and a number off the end, if they are there.
func cutNumber(text string) (rest string, number uint64) {
	dot := strings.LastIndexByte(text, '.')
	if number, err := strconv.ParseUint(text[dot+1:], 10, 64); dot >= 0 && err == nil {
		return text[:dot], number
	}
	return text, 0
}

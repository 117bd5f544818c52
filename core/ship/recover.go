package ship

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-faster/city"

	"github.com/tidemark-log/tidemark/core/ordered"
)

const (
	// A lost log first reads so many of its story's newest events, and so many times more while those are too few.
	firstDepth, depthFactor = 256, 16
	// A history keeps this many samples from each end of a file, for this many files.
	maxSamples, maxGenerations = 256, 16
)

// A history is what the newest events of a story say about one log.
type history struct {
	id      uint64
	samples map[uint32][]sample // They are by generation.
	// latest is the greatest time of the log's events.
	latest int64
	// seen counts the story's events, of any log, and whole means that it has no others.
	seen  int
	whole bool
}

// A sample is the last line of a stored event.
type sample struct {
	end, time int64
	size      int
	hash      uint64
}

func readHistory(store Store, story string, id uint64, depth int) (*history, error) {
	h := &history{id: id, samples: map[uint32][]sample{}}
	err := store.Newest(story, depth, h.add)
	h.whole = h.seen < depth
	for generation := range h.samples { // The order does not matter.
		h.thin(generation)
	}
	return h, err
}

func (h *history) add(e Event) {
	h.seen++
	end, ours := spotOf(e.Key, h.id)
	if !ours {
		return
	}
	line := e.Data[bytes.LastIndexByte(e.Data, '\n')+1:]
	h.latest = max(h.latest, int64(e.Key.Time))
	h.samples[end.Generation] = append(h.samples[end.Generation], sample{end.Offset, int64(e.Key.Time), len(line), city.Hash64(line)})
	if len(h.samples[end.Generation]) > 4*maxSamples {
		h.thin(end.Generation)
	}
	if len(h.samples) > maxGenerations {
		delete(h.samples, ordered.Keys(h.samples)[0])
	}
}

// thin puts a file's samples in the file's order, and drops those in the middle.
func (h *history) thin(generation uint32) {
	samples := h.samples[generation]
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.end, b.end) })
	if len(samples) > 2*maxSamples {
		h.samples[generation] = slices.Delete(samples, maxSamples, len(samples)-maxSamples)
	}
}

// has reports whether the file has each sample's line where the sample says.
func (f *file) has(samples []sample) bool {
	return len(samples) > 0 && !slices.ContainsFunc(samples, func(s sample) bool {
		size := min(s.end, int64(s.size+len("\r\n")))
		text := f.read(s.end-size, int(size))
		if int64(len(text)) < size {
			return true
		}
		if line, ended := bytes.CutSuffix(text, []byte("\n")); ended {
			text = bytes.TrimSuffix(line, []byte("\r"))
		}
		return city.Hash64(text[max(len(text)-s.size, 0):]) != s.hash
	})
}

// blankFrom reports whether the file has no more lines with text, as far as a Window shows.
func (f *file) blankFrom(offset int64) bool {
	return len(bytes.Trim(f.read(offset, Window), "\r\n")) == 0
}

// recover makes a lost log's places from its history. A step is stored whole or not at all, and only after
// the step before. So everything up to the history's furthest event is stored, and nothing beyond it.
func (k *look) recover() {
	h := k.history
	if h == nil || len(h.samples) == 0 {
		k.needsHistory = h == nil || !h.whole
		k.Lost = k.needsHistory
		return
	}
	generation := slices.Max(ordered.Keys(h.samples))
	files := slices.DeleteFunc(slices.Clone(k.files), func(f *file) bool { return f.original != nil })
	at, candidates := h.locate(files, generation)
	if candidates != 1 && !h.whole {
		k.needsHistory = true
		return
	}
	furthest := h.samples[generation][len(h.samples[generation])-1]
	k.Lost, k.Next = false, generation+1
	if k.options.Format.Times == nil {
		k.Stamp = h.latest
	} else {
		k.Previous = furthest.time
	}
	if candidates == 0 {
		k.lose("the state was lost, and the file that the story ends in is gone, with any lines after byte %d", furthest.end)
		return
	}
	k.Places = make([]place, 0, len(files))
	for _, f := range files[:at] {
		if f.Size > 0 {
			k.addPlace(f, place{fingerprint: k.whole(f), Done: true, Spare: true})
		}
	}
	f := files[at]
	k.addPlace(f, place{Generation: generation, fingerprint: newFingerprint(furthest.end, f.head(furthest.end), f.tail(furthest.end))})
	k.disturbed = !f.has(h.samples[generation])
}

// locate returns which of the files a generation was read from, and how many could be it. Among
// files that are alike, it takes the one that follows the most files which fit the generations before.
func (h *history) locate(files []*file, generation uint32) (best, candidates int) {
	most := 0
	for i, f := range files {
		if !f.has(h.samples[generation]) {
			continue
		}
		candidates++
		run, earlier := 1, generation-1
		for _, before := range slices.Backward(files[:i]) {
			if before.blankFrom(0) {
				continue
			}
			samples := h.samples[earlier]
			if !before.has(samples) || !before.blankFrom(samples[len(samples)-1].end) {
				break
			}
			run, earlier = run+1, earlier-1
		}
		if run > most {
			best, most = i, run
		}
	}
	return best, candidates
}

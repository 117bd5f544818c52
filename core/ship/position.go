package ship

import (
	"slices"
	"strconv"
)

// A position is all that the state has of one log. Its times are Unix nanoseconds.
type position struct {
	Path pathText
	ID   uint64
	// Places has an entry for each file of which something has been read, oldest first.
	Places []place `json:",omitempty"`
	// Gone has a mark of each of the last files that were sent and then vanished, since they may only be out of sight.
	Gone []uint64 `json:",omitempty"`
	// Next is the generation of the next file.
	Next uint32 `json:",omitempty"`
	// Intent is the step that may not be stored yet.
	Intent *intent `json:",omitempty"`
	// Stamp is the time of the last step, which its lines get if they have none. It rises with each step.
	Stamp int64 `json:",omitempty"`
	// Previous is the last time that a line had of its own.
	Previous int64 `json:",omitempty"`
	// Lost means that an earlier state may have known the log, so the story must say where to go on.
	Lost bool `json:",omitempty"`
	// Behind means that the log had more to send at its last step.
	Behind bool `json:",omitempty"`
	// Missing is when the log was found to have no files, or 0 if it has some.
	Missing int64 `json:",omitempty"`
}

// A place is how far one file has been read, which includes the intent.
type place struct {
	Generation uint32
	fingerprint
	// Seen is the file as it was last found, and the three flags say how it was named then.
	Seen                    Stat
	Rotated, Packed, Moving bool `json:",omitempty"`
	// Done means that the file, as it was seen, has nothing beyond the offset.
	Done bool `json:",omitempty"`
	// Spare means that the file's lines are not sent from it: it is a copy, or an earlier state has sent it.
	Spare bool `json:",omitempty"`
}

func (p *place) see(f *file) {
	p.Seen, p.Rotated, p.Packed, p.Moving = f.Stat, !f.live, f.packed, f.kind == moving
}

// An intent is a step's range, which ends at the offset of its file's place. With the position's
// Stamp, it is all that decides the step's events and their keys.
type intent struct {
	From Spot
	// Previous is what the position's was before the step.
	Previous int64 `json:",omitempty"`
}

func (p position) clone() position {
	p.Places, p.Gone = slices.Clone(p.Places), slices.Clone(p.Gone)
	return p
}

func (p position) equal(o position) bool {
	return p.Next == o.Next && p.Intent == o.Intent && p.Stamp == o.Stamp && p.Lost == o.Lost && p.Behind == o.Behind &&
		p.Missing == o.Missing && slices.Equal(p.Places, o.Places) && slices.Equal(p.Gone, o.Gone)
}

// pathText is a path that survives JSON even if it is not UTF-8.
type pathText string

func (p pathText) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (p *pathText) UnmarshalText(text []byte) error {
	unquoted, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = pathText(unquoted)
	return err
}

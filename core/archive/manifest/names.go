package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
)

const logSuffix = ".log"

// LogName returns the name of a group's n-th log in an epoch, counting from 0.
// Those of the first epoch are named as ChronoLog's are.
func LogName(epoch uint64, group uint32, n uint64) string {
	log := strconv.FormatUint(uint64(group), 10)
	if n > 0 {
		log += "-" + strconv.FormatUint(n, 10)
	}
	if epoch > 0 {
		log = BaseLog(epoch) + "." + log
	}
	return log
}

// BaseLog returns the name of the log that lists the files which an epoch began with.
func BaseLog(epoch uint64) string { return "e" + strconv.FormatUint(epoch, 10) }

// EpochOf returns the epoch that a log belongs to.
func EpochOf(log string) uint64 {
	rest, later := strings.CutPrefix(log, "e")
	if !later {
		return 0
	}
	number, _, _ := strings.Cut(rest, ".")
	epoch, _ := strconv.ParseUint(number, 10, 63) // which is 0 for a name that is none of ours
	return epoch
}

// Path returns where a log lies in the archive.
func Path(log string) string { return Dir + "/" + log + logSuffix }

// Checkpoint is what a checkpoint's name says.
type Checkpoint struct {
	Epoch   uint64
	Records uint64 // how many it covers, in all logs together
	// These make the name unique, as they do a file's.
	Process, Sequence uint64
}

const checkpointFormat = "%d.%d.%d.%d.checkpoint"

// Path returns where the checkpoint lies in the archive.
func (c Checkpoint) Path() string {
	return Dir + "/" + fmt.Sprintf(checkpointFormat, c.Epoch, c.Records, c.Process, c.Sequence)
}

// Contents is what the manifest consists of.
type Contents struct {
	Logs        []string
	Checkpoints []Checkpoint // the furthest first
}

// List returns what the manifest's directory shows.
func List(disk env.FS) (Contents, error) {
	names, err := disk.List(Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return ContentsOf(names), err
}

// ContentsOf sorts out the names in the manifest's directory.
func ContentsOf(names []string) (contents Contents) {
	for _, name := range names {
		if log, ok := strings.CutSuffix(name, logSuffix); ok {
			contents.Logs = append(contents.Logs, log)
		} else if c, ok := parseCheckpoint(name); ok {
			contents.Checkpoints = append(contents.Checkpoints, c)
		}
	}
	slices.SortStableFunc(contents.Checkpoints, func(a, b Checkpoint) int {
		return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(b.Records, a.Records))
	})
	return contents
}

func parseCheckpoint(name string) (c Checkpoint, ok bool) {
	_, _ = fmt.Sscanf(name, checkpointFormat, &c.Epoch, &c.Records, &c.Process, &c.Sequence) // A bad name fails the comparison.
	return c, c.Path() == Dir+"/"+name
}

// Of leaves out what belongs to other epochs.
func (c Contents) Of(epoch uint64) Contents {
	return Contents{
		slices.DeleteFunc(slices.Clone(c.Logs), func(log string) bool { return EpochOf(log) != epoch }),
		slices.DeleteFunc(slices.Clone(c.Checkpoints), func(c Checkpoint) bool { return c.Epoch != epoch }),
	}
}

// Epoch returns the newest epoch that has a log.
func (c Contents) Epoch() (epoch uint64) {
	for _, log := range c.Logs {
		epoch = max(epoch, EpochOf(log))
	}
	return epoch
}

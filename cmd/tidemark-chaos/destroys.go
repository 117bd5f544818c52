package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
)

const doomedChronicle = "doomed"

// destroyer fills a story, destroys it, and makes it again. Nobody else uses its
// chronicle, so it judges its own replays. After any failure it turns to another name.
type destroyer struct {
	client *client.Client
	name   int
	lives  int      // that have ended well
	gone   []string // the names that were left destroyed
	wrong  error
}

// errWrong is wrapped by the error of an answer that no fault excuses.
var errWrong = errors.New("a destroy has gone wrong")

func (d *destroyer) step(ctx context.Context) {
	story := strconv.Itoa(d.name)
	err := d.live(ctx, story)
	if errors.Is(err, errWrong) {
		d.wrong = errors.Join(d.wrong, err)
	}
	if err == nil {
		d.lives++
	}
	const livesOfAName = 3
	if err == nil && d.lives%livesOfAName == 0 {
		d.gone = append(d.gone, story)
	}
	if err != nil || d.lives%livesOfAName == 0 {
		d.name++
	}
}

// live takes a story through one life. Every other life reaches the archive.
func (d *destroyer) live(ctx context.Context, name string) error {
	story, err := d.client.Acquire(ctx, doomedChronicle, name)
	if err != nil {
		return err
	}
	own := fmt.Sprint("life ", d.lives)
	err = errors.Join(story.Append(ctx, []byte(own)), story.Release(ctx))
	if err == nil && d.lives%2 == 0 {
		err = d.client.FlushStory(ctx, doomedChronicle, name)
	}
	if err != nil {
		return err
	}
	if events, err := d.read(ctx, name); errors.Is(err, client.ErrNotExist) || err == nil && !slices.Equal(events, []string{own}) {
		return fmt.Errorf("%w: story %s should have %q alone, and has %q: %v", errWrong, name, own, events, err)
	}
	if err := d.client.DestroyStory(ctx, doomedChronicle, name, client.DestroyOptions{Force: true}); err != nil {
		return err
	}
	if events, err := d.read(ctx, name); err == nil || len(events) > 0 {
		return fmt.Errorf("%w: story %s is destroyed, and a replay has %q", errWrong, name, events)
	}
	return nil
}

func (d *destroyer) read(ctx context.Context, story string) (events []string, _ error) {
	r := d.client.Replay(ctx, client.Query{Chronicle: doomedChronicle, Stories: []string{story}})
	for e := range r.All() {
		events = append(events, string(e.Data))
	}
	return events, r.Err()
}

// audit waits until nothing is left of the destroyed stories, in the catalog or in a directory. It does not look into stores.
func (d *destroyer) audit(ctx context.Context, c *rig.Cluster) error {
	if d.lives == 0 {
		return errors.New("the run shows too little: no story was destroyed")
	}
	return errors.Join(d.wrong, rig.Await(ctx, "the destroyed stories to be gone", func(ctx context.Context) error {
		living, err := d.client.Stories(ctx, doomedChronicle)
		for _, story := range d.gone {
			files, _ := os.ReadDir(filepath.Join(c.Archive(), doomedChronicle, story)) // The directory may have gone too.
			if len(files) > 0 || slices.Contains(living, story) {
				return fmt.Errorf("story %s has the files %v, and the chronicle has %q", story, files, living)
			}
		}
		return err
	}))
}

package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

func Example() {
	// With tidemark serve running on this machine, client.Options{} is enough.
	options, stop := exampleServer()
	defer stop()

	ctx := context.Background()
	c, err := client.Connect(ctx, options)
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	story, err := c.Acquire(ctx, "rack7", "fans")
	if err != nil {
		log.Panic(err)
	}
	noon := time.Date(2024, 3, 15, 12, 0, 0, 0, time.UTC)
	for _, minute := range []int{2, 0, 1} {
		at := noon.Add(time.Duration(minute) * time.Minute)
		if _, err := story.AppendAtAsync(ctx, at, fmt.Appendf(nil, "rpm=%d", 3000+minute)); err != nil {
			log.Panic(err)
		}
	}
	if err := story.Release(ctx); err != nil { // which waits until they are durable
		log.Panic(err)
	}

	replay := c.Replay(ctx, client.Query{Chronicle: "rack7", Since: noon})
	for e := range replay.All() {
		fmt.Println(e.Time.Format(time.TimeOnly), e.Story, string(e.Data))
	}
	if err := replay.Err(); err != nil {
		log.Panic(err)
	}
	fmt.Println(replay.State())
	// Output:
	// 12:00:00 fans rpm=3000
	// 12:01:00 fans rpm=3001
	// 12:02:00 fans rpm=3002
	// complete
}

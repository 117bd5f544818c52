package hdf5_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"slices"

	"github.com/tidemark-log/tidemark/hdf5"
)

func Example() {
	id := hdf5.StoryID("host01", "cpu_usage")
	var file bytes.Buffer
	size, err := hdf5.Write(&file, slices.Values([]hdf5.Row{
		{StoryID: id, Time: 100, Client: 7, Index: 1, Payload: []byte("cpu=12.5")},
		{StoryID: id, Time: 200, Client: 7, Index: 2, Payload: []byte("cpu=13.0")},
		{StoryID: id, Time: 300, Client: 7, Index: 3, Payload: []byte("cpu=97.1")},
	}))
	if err != nil {
		log.Fatal(err)
	}

	f, err := hdf5.Open(bytes.NewReader(file.Bytes()), size)
	if err != nil {
		log.Fatal(err)
	}
	from, err := f.Search(150)
	if err != nil {
		log.Fatal(err)
	}
	scanner := f.Scan(from, f.Len(), 64<<10)
	for {
		rows, err := scanner.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		for _, r := range rows {
			fmt.Printf("%d %d %s\n", r.StoryID, r.Time, r.Payload)
		}
	}
	// Output:
	// 4008130692113759643 200 cpu=13.0
	// 4008130692113759643 300 cpu=97.1
}

// This program is added to the released commit. It prints the case that goes on from the seed in its argument.
package main

import (
	"log"
	"os"
	"strconv"

	"github.com/tidemark-log/tidemark/scenarios"
)

func main() {
	seed, err := strconv.ParseUint(os.Args[1], 10, 64)
	if err == nil {
		err = scenarios.SaveHalfway(seed, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// Archive is where graphers and players have the archive.
type Archive string

// The values of the key archive.
const (
	InDirectory Archive = "directory"
	InStores    Archive = "stores"
)

const (
	plannerSection = "planner"
	keyLabels      = "store.labels"
	capsSuffix     = "_rep_limit"
)

func (a *Archive) parse(text string) error {
	*a = Archive(canonical(text))
	if *a != InDirectory && *a != InStores {
		return fmt.Errorf("give %s or %s; a directory's path goes in %s", InDirectory, InStores, keyWriteDir)
	}
	return nil
}

func (c *Config) checkArchive(given values) error {
	for _, key := range []string{keyWriteDir, keyReadDir} {
		if c.Archive == InStores && given[key].Text != "" {
			return fmt.Errorf("%s and %s name two archives; leave one of them out", given.cite(keyArchive), given.cite(key))
		}
	}
	return nil
}

func parseLabels(field *string, text string) error {
	labels, err := class.ParseLabels(text)
	*field = labels.String()
	return err
}

// parseOption takes any number for one of the planner's, which are brought into range later.
func parseOption(field any, text string) error {
	if on, ok := field.(*bool); ok {
		return parseSwitch(on, text)
	}
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return errors.New("give a number, without a unit")
	}
	x = min(max(x, -maxSeconds), maxSeconds) // The bound is beyond every range, and safe to convert.
	switch field := field.(type) {
	case *float64:
		*field = x
	case *time.Duration:
		*field = time.Duration(math.Round(x * float64(time.Second)))
	case *int:
		*field = int(x)
		if x != math.Trunc(x) {
			return errors.New("give a whole number")
		}
	default:
		panic(fmt.Sprintf("config: a setting has the type %T", field))
	}
	return nil
}

func parseSwitch(on *bool, text string) error {
	switch canonical(text) {
	case "true", "yes", "on", "1":
		*on = true
	case "false", "no", "off", "0":
		*on = false
	default:
		return errors.New("give true or false")
	}
	return nil
}

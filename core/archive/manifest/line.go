package manifest

import (
	"encoding/json"
	"fmt"
)

// CheckedLine returns a struct as one line of JSON, with a checksum like a record's.
func CheckedLine(value any) []byte { return appendChecksum(openObject(value)) }

// ParseCheckedLine undoes CheckedLine. Its errors wrap ErrDamaged.
func ParseCheckedLine(line []byte, value any) error {
	if err := json.Unmarshal(line, value); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if !checksumFits(line) {
		return fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return nil
}

package visor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-log/tidemark/core/env"
)

// A value ends with one more field, which has the CRC-32C of its key and of the bytes before it.
// Values of version 1 have none, until the next scrub adds it. From then on a value without
// one is damaged, since a wrong length can make the field before it swallow the checksum.
const (
	checksumField = 2047
	checksumBytes = 6
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksumOf(key string, value []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(key), castagnoli), castagnoli, value)
}

// AppendChecksum makes an encoded message the value of a key.
func AppendChecksum(key string, value []byte) []byte {
	return protowire.AppendFixed32(protowire.AppendTag(value, checksumField, protowire.Fixed32Type), checksumOf(key, value))
}

// errDamaged is wrapped by the error for an entry that is not as it was written.
var errDamaged = errors.New("is damaged; stop this visor and move its directory 'catalog' away; " +
	"if there are other visors, start it again with --join, and otherwise follow 'tidemark archive rebuild --help'")

func damaged(key string) error { return fmt.Errorf("the entry %q %w", key, errDamaged) }

// checkValue returns an item's value without its checksum.
func checkValue(item env.Item) ([]byte, error) {
	for rest := item.Value; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return nil, damaged(item.Key)
		}
		if number == checksumField {
			value := slices.Clip(item.Value[:len(item.Value)-len(rest)])
			if len(rest) != checksumBytes || binary.LittleEndian.Uint32(rest[2:]) != checksumOf(item.Key, value) {
				return nil, damaged(item.Key)
			}
			return value, nil
		}
		rest = rest[size:]
	}
	return item.Value, nil
}

// check is checkValue for a catalog that may have no values of version 1 left.
func (t *txn) check(item env.Item) ([]byte, error) {
	value, err := checkValue(item)
	if err == nil && len(value) == len(item.Value) && t.root.GetChecksummed() && !leased(item.Key) {
		return nil, damaged(item.Key)
	}
	return value, err
}

// The time between scrubs, and between those of a catalog that is damaged or away.
const scrubInterval, scrubRetry = time.Hour, 10 * time.Second

// runScrubs looks for damage that no request would meet. A story whose key has changed
// would otherwise seem never to have been made.
func (v *Visor) runScrubs() {
	for {
		err := v.scrub()
		if errors.Is(err, errDamaged) && v.damage == nil {
			v.env.Log().Error("the catalog is damaged", "cause", err)
		}
		if err == nil || errors.Is(err, errDamaged) {
			v.damage = err
		}
		v.scrubbed = true
		v.scrubEnded.Broadcast()
		if err == nil {
			v.env.Sleep(scrubInterval)
		} else {
			v.env.Sleep(scrubRetry)
		}
	}
}

// Damage returns what the last scrub has found damaged, or nil. It blocks until the first has ended.
func (v *Visor) Damage() error {
	for !v.scrubbed {
		v.scrubEnded.Wait()
	}
	return v.damage
}

func (v *Visor) scrub() error {
	for after := ""; ; {
		last, err := view(v, func(t *txn) (string, error) { return scrubPage(t, after), nil })
		if err != nil || last == "" {
			return err
		}
		after = last
	}
}

// scrubPage checks the next keys, and returns the last of them, or "" at the end.
func scrubPage(t *txn, after string) (last string) {
	for _, item := range t.page("", after, t.sizes().listPage) {
		if len(t.writes) == env.MaxWrites-1 {
			break
		}
		last = item.Key
		if strings.HasPrefix(item.Key, recordPrefix) { // a manifest's line has a checksum of its own
			continue
		}
		value, err := t.check(item)
		if err != nil {
			t.err = err
		} else if len(value) == len(item.Value) && item.Key != rootKey && !leased(item.Key) {
			t.writes = append(t.writes, env.Write{Op: env.Put, Key: item.Key, Value: AppendChecksum(item.Key, value)})
		}
	}
	if last == "" && !t.root.Checksummed {
		t.root.Checksummed, t.changed = true, true
	}
	return last
}

// leased reports whether a key goes with a lease, which writing it again would end.
func leased(key string) bool {
	return slices.ContainsFunc([]string{holdPrefix, oldLoadPrefix, answerPrefix, plannerKey}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

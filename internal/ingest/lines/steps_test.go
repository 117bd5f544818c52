package lines

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

type largestWrite struct {
	bytes.Buffer
	largest int
}

func (w *largestWrite) Write(p []byte) (int, error) {
	w.largest = max(w.largest, len(p))
	return w.Buffer.Write(p)
}

func TestALargeEventIsPrintedInStepsThatJoinUp(t *testing.T) {
	const unit, times = "€\x01\u202e😀\",", 30000 // its length puts the cuts at every place in it
	text, binary := strings.Repeat(unit, times), strings.Repeat("\x80", 300001)
	for _, c := range []struct{ format, data, want string }{
		{"raw", text, text + "\n"},
		{"text", text, " " + strings.Repeat(`€\x01\u202e😀",`, times) + "\n"},
		{"text", binary, " " + strings.Repeat(`\x80`, len(binary)) + "\n"},
		{"csv", text, `,"` + strings.Repeat(`€\x01\u202e😀"",`, times) + "\"\n"},
		{"json", text, `"data":"` + strings.Repeat(`€\u0001\u202e😀\",`, times) + "\"}\n"},
		{"json", binary, `"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(binary)) + "\"}\n"},
	} {
		var out largestWrite
		w, _ := NewWriter(&out, Output{Format: c.format, Escape: true})
		if w.Write(client.Event{Data: []byte(c.data)}) != nil || w.Flush() != nil || !strings.HasSuffix(out.String(), c.want) || out.largest > 2*bufferBytes {
			t.Errorf("%s of %.10q: %d bytes in writes of up to %d: %.80q", c.format, c.data, out.Len(), out.largest, out.String())
		}
	}
}

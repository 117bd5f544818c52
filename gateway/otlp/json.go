package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/buger/jsonparser"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const jsonType = "application/json"

// idBytes has the size of each field that OTLP writes in hex, where protobuf's JSON has base64.
var idBytes = map[string]int{`"traceId"`: 16, `"trace_id"`: 16, `"spanId"`: 8, `"span_id"`: 8}

type jsonEncoding struct{}

func (jsonEncoding) mediaType() string                       { return jsonType }
func (jsonEncoding) marshal(m proto.Message) ([]byte, error) { return protojson.Marshal(m) }

// open checks the syntax, on which the other methods rely.
func (jsonEncoding) open(body []byte) ([]byte, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))) // Some editors save this mark.
	if json.Valid(body) && body[0] == '{' {
		return body, nil
	}
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%.20q is no object", body)
}

func (jsonEncoding) split(message []byte, list protoreflect.FieldDescriptor, element func([]byte) error) ([]byte, error) {
	rest := object("{")
	notAList := func() error { return fmt.Errorf("%s is no list of objects", list.JSONName()) }
	err := jsonparser.ObjectEach(message, func(key, value []byte, kind jsonparser.ValueType, end int) error {
		switch {
		case kind == jsonparser.Null:
			return nil
		case string(key) != list.JSONName() && string(key) != list.TextName():
			if kind == jsonparser.String {
				value = message[end-len(value)-len(`""`) : end]
			}
			rest = append(rest.key(string(key)), value...)
			return nil
		case kind != jsonparser.Array:
			return notAList()
		}
		_, err := jsonparser.ArrayEachErr(value, func(value []byte, kind jsonparser.ValueType, _ int, _ error) error {
			if kind != jsonparser.Object {
				return notAList()
			}
			return element(value)
		})
		return err
	})
	return append(rest, '}'), err
}

// cutString divides valid JSON at its first string, which keeps its quotes.
func cutString(text []byte) (before, quoted, after []byte) {
	start := bytes.IndexByte(text, '"')
	if start < 0 {
		return text, nil, nil
	}
	end := start + 1
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return text[:start], text[start : end+1], text[end+1:]
}

func (jsonEncoding) count(message []byte, _ protoreflect.MessageDescriptor) (count int) {
	for len(message) > 0 {
		var before []byte
		before, _, message = cutString(message)
		count += bytes.Count(before, []byte("{"))
	}
	return count
}

func (jsonEncoding) unmarshal(message []byte, into proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxDepth}.Unmarshal(mend(message), into)
}

// mend rewrites the strings that protojson would misread or refuse: ids, and text that is not Unicode.
func mend(message []byte) []byte {
	mended := make([]byte, 0, len(message))
	for last := []byte(nil); len(message) > 0; {
		before, quoted, after := cutString(message)
		mended = append(mended, before...)
		switch size := idBytes[string(last)]; {
		case size > 0 && string(bytes.TrimSpace(before)) == ":":
			mended = lines.AppendJSONString(mended, base64.StdEncoding.EncodeToString(parseID(unquote(quoted), size)))
		case !utf8.Valid(quoted), bytes.Contains(quoted, []byte(`\ud`)), bytes.Contains(quoted, []byte(`\uD`)):
			mended = lines.AppendJSONString(mended, unquote(quoted))
		default:
			mended = append(mended, quoted...)
		}
		last, message = quoted, after
	}
	return mended
}

// unquote puts U+FFFD for each byte that is not UTF-8, and for half of a surrogate pair, which is what is
// left when Java or JavaScript shortens a text in the middle of a character.
func unquote(quoted []byte) (text string) {
	_ = json.Unmarshal(quoted, &text) // The syntax has been checked.
	return text
}

// parseID takes hex of any length, also with a UUID's dashes, and the base64 of senders that use protobuf's own JSON.
// It returns nil for any other text, since OTLP says that a record with an invalid id belongs to no trace.
func parseID(text string, size int) []byte {
	digits := strings.ReplaceAll(strings.TrimSpace(text), "-", "")
	if id, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits); err == nil {
		return id
	}
	if id, err := base64.StdEncoding.DecodeString(text); err == nil && len(id) == size {
		return id
	}
	return nil
}

package wire

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"pgregory.net/rapid"
)

// forEachType tests each message of the package, beginning with an empty one.
func forEachType(t *testing.T, test func(*rapid.T, proto.Message)) {
	protoregistry.GlobalTypes.RangeMessages(func(each protoreflect.MessageType) bool {
		if d := each.Descriptor(); d.ParentFile().Package() == "tidemark.v1" {
			t.Run(string(d.FullName()), rapid.MakeCheck(func(t *rapid.T) { test(t, each.New().Interface()) }))
		}
		return true
	})
}

func fill(t *rapid.T, m protoreflect.Message) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		for range rapid.IntRange(0, 2).Draw(t, "values") {
			switch {
			case field.IsMap():
				m.Mutable(field).Map().Set(drawn(t, field.MapKey().Default()).MapKey(), drawn(t, field.MapValue().Default()))
			case field.IsList():
				list := m.Mutable(field).List()
				list.Append(drawn(t, list.NewElement()))
			default:
				m.Set(field, drawn(t, m.NewField(field)))
			}
		}
	}
}

// drawn returns a random value of the same type as blank.
func drawn(t *rapid.T, blank protoreflect.Value) protoreflect.Value {
	n := rapid.Uint64().Draw(t, "number")
	switch v := blank.Interface().(type) {
	case protoreflect.Message:
		fill(t, v)
		return blank
	case protoreflect.EnumNumber:
		return protoreflect.ValueOf(protoreflect.EnumNumber(n))
	case string:
		return protoreflect.ValueOf(rapid.String().Draw(t, "text"))
	case []byte:
		return protoreflect.ValueOf(bytes.Repeat([]byte{byte(n)}, int(n%300)))
	case bool:
		return protoreflect.ValueOf(n%2 == 1)
	case int32:
		return protoreflect.ValueOf(int32(n))
	case uint32:
		return protoreflect.ValueOf(uint32(n))
	case int64:
		return protoreflect.ValueOf(int64(n))
	default:
		return protoreflect.ValueOf(n)
	}
}

func TestTheCodecWritesWhatTheLibraryDoesAndReadsItBack(t *testing.T) {
	forEachType(t, func(t *rapid.T, m proto.Message) {
		fill(t, m.ProtoReflect())
		want := must(proto.MarshalOptions{Deterministic: true}.Marshal(m))
		if got := Marshal(m); !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		back := m.ProtoReflect().New().Interface()
		decoded := back.(codec).decode(want)
		clear(want) // which the message must not share
		if !decoded || !proto.Equal(back, m) {
			t.Fatalf("got %v and %t, want %v", back, decoded, m)
		}
	})
}

func TestTheCodecReadsOddBytesAsTheLibraryDoesOrNotAtAll(t *testing.T) {
	forEachType(t, func(t *rapid.T, m proto.Message) {
		fill(t, m.ProtoReflect())
		data := append(Marshal(m), Marshal(m)...) // fields that come twice are merged
		for range min(len(data), rapid.IntRange(0, 2).Draw(t, "changes")) {
			data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "to")
		}
		data = data[:len(data)-rapid.IntRange(0, min(len(data), 2)).Draw(t, "cut")]
		got := m.ProtoReflect().New().Interface()
		if err := proto.Unmarshal(data, m); got.(codec).decode(data) && (err != nil || !proto.Equal(got, m)) {
			t.Fatalf("%q gives %v, want %v and the error %v", data, got, m, err)
		}
	})
}

func TestUnknownFieldsAreKeptExceptInRequests(t *testing.T) {
	known := Marshal(&Token{Token: 7})
	newer := append(bytes.Clone(known), "\x10\x01"...)
	if got := Marshal(must(Unmarshal[Token](newer))); !bytes.Equal(got, newer) {
		t.Errorf("got %q, want %q", got, newer)
	}
	if got := Marshal(must(decodeRequest[Token](newer))); !bytes.Equal(got, known) {
		t.Errorf("of a request, got %q, want %q", got, known)
	}
}

func TestTextThatIsNotUTF8IsNeitherReadNorWritten(t *testing.T) {
	if scope, err := Unmarshal[Scope]([]byte("\x0a\x01\xff")); err == nil {
		t.Errorf("got %v", scope)
	}
	defer func() {
		if recover() == nil {
			t.Error("it was encoded")
		}
	}()
	Marshal(&Scope{Chronicle: "\xff"})
}

func decodeRequest[T any](data []byte) (*T, error) {
	m := new(T)
	return m, protobuf{}.DecodeRequest(data, m)
}

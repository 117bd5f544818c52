package main

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// kind is how one value crosses the wire. Its parts are Go, with VALUE for the
// value and TYPE for the name of its enum or message.
type kind struct {
	wireType protowire.Type
	isSet    string
	append   string // to b, without a tag
	read     string // from f
}

func integer(goType string) kind {
	return kind{protowire.VarintType, "VALUE != 0", "appendVarint(b, uint64(VALUE))", goType + "(f.number)"}
}

var kinds = map[protoreflect.Kind]kind{
	protoreflect.Uint64Kind:  integer("uint64"),
	protoreflect.Uint32Kind:  integer("uint32"),
	protoreflect.Int64Kind:   integer("int64"),
	protoreflect.Int32Kind:   integer("int32"),
	protoreflect.EnumKind:    integer("TYPE"),
	protoreflect.BoolKind:    {protowire.VarintType, "VALUE", "appendBool(b, VALUE)", "f.number != 0"},
	protoreflect.Sint32Kind:  {protowire.VarintType, "VALUE != 0", "appendSigned(b, int64(VALUE))", "int32(signed(uint64(uint32(f.number))))"},
	protoreflect.Sint64Kind:  {protowire.VarintType, "VALUE != 0", "appendSigned(b, VALUE)", "signed(f.number)"},
	protoreflect.Fixed64Kind: {protowire.Fixed64Type, "VALUE != 0", "appendFixed64(b, VALUE)", "f.number"},
	protoreflect.StringKind:  {protowire.BytesType, `VALUE != ""`, "appendText(b, VALUE)", "f.text()"},
	protoreflect.BytesKind:   {protowire.BytesType, "len(VALUE) > 0", "appendBytes(b, VALUE)", "f.bytes()"},
	protoreflect.MessageKind: {protowire.BytesType, "VALUE != nil", "endNested(VALUE.appendTo(append(b, 0)), len(b))", "new(TYPE)"},
}

// code is a field's statements in appendTo, and its case in decode. In the
// shapes below, FIELD is the field, TAG appends its tag, and the rest is its kind.
type code struct{ encode, decode string }

var (
	plain = code{
		"if v := FIELD; IS_SET {\n TAG; b = APPEND \n}",
		"FIELD = READ",
	}
	optional = code{
		"if FIELD != nil {\n v := *FIELD; TAG; b = APPEND \n}",
		"FIELD = new(READ)",
	}
	repeated = code{
		"for _, v := range FIELD {\n TAG; b = APPEND \n}",
		"FIELD = append(FIELD, READ)",
	}
	packed = code{
		"if len(FIELD) > 0 {\n TAG; start := len(b); b = append(b, 0)\n for _, v := range FIELD {\n b = APPEND \n}\n b = endNested(b, start) \n}",
		"for FIELD = roomFor(FIELD, f.value); f.nextPacked(); {\n FIELD = append(FIELD, READ) \n}",
	}
	packedFixed = code{
		packed.encode,
		"for FIELD = roomForFixed(FIELD, f.value); f.nextFixed(); {\n FIELD = append(FIELD, READ) \n}",
	}
	message = code{
		plain.encode,
		"if FIELD == nil {\n FIELD = READ \n}\n f.expect(FIELD.decode(f.value))",
	}
	messages = code{
		repeated.encode,
		"v := READ; f.expect(v.decode(f.value)); FIELD = append(FIELD, v)",
	}
	counts = code{
		"b = appendCounts(b, NUMBER, FIELD)",
		"FIELD = f.count(FIELD)",
	}
)

// shapeOf returns false for what no message has needed so far.
func shapeOf(d protoreflect.FieldDescriptor) (shape code, ok bool) {
	k, known := kinds[d.Kind()]
	switch oneof := d.ContainingOneof(); {
	case !known || oneof != nil && !oneof.IsSynthetic():
		return code{}, false
	case d.IsMap():
		return counts, d.MapKey().Kind() == protoreflect.StringKind && d.MapValue().Kind() == protoreflect.Uint64Kind
	case d.IsPacked() && k.wireType == protowire.Fixed64Type:
		return packedFixed, true
	case d.IsPacked():
		return packed, k.wireType == protowire.VarintType
	case d.IsList() && d.Message() != nil:
		return messages, true
	case d.IsList():
		return repeated, true
	case d.Message() != nil:
		return message, true
	case d.HasPresence():
		return optional, d.Kind() != protoreflect.BytesKind
	default:
		return plain, true
	}
}

func codeFor(field *protogen.Field) (code, error) {
	d := field.Desc
	shape, ok := shapeOf(d)
	if !ok {
		return code{}, fmt.Errorf("%s is of a type that internal/tools/protoc-gen-codec has yet to be taught", d.FullName())
	}
	k, typeName := kinds[d.Kind()], ""
	if d.IsPacked() {
		k.wireType = protowire.BytesType
	}
	if field.Enum != nil {
		typeName = field.Enum.GoIdent.GoName
	} else if field.Message != nil {
		typeName = field.Message.GoIdent.GoName
	}
	tag := protowire.EncodeTag(d.Number(), k.wireType)
	ofValue := strings.NewReplacer("VALUE", "v", "TYPE", typeName).Replace
	fill := strings.NewReplacer(
		"FIELD", "m."+field.GoName, "NUMBER", fmt.Sprint(d.Number()), "TAG", fmt.Sprintf("b = append(b, %q...)", protowire.AppendVarint(nil, tag)),
		"IS_SET", ofValue(k.isSet), "APPEND", ofValue(k.append), "READ", ofValue(k.read),
	).Replace
	return code{fill(shape.encode), fmt.Sprintf("case %d<<3 | %d:\n%s", d.Number(), k.wireType, fill(shape.decode))}, nil
}

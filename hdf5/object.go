package hdf5

// Groups and datasets are objects. An object's header is a list of messages, in
// one chunk or in several that are chained by continuation messages.

const (
	headerSignature       = "OHDR"
	continuationSignature = "OCHK"
	headerVersion         = 2

	// Far beyond any archive file. They bound what a bad length or a cycle of
	// continuations can cost.
	headerBytesMax  = 1 << 20
	headerChunksMax = 256
)

// Header flags. The lowest two bits give the width of the first chunk's size.
const (
	headerHasCreationOrder  = 1 << 2
	headerHasAttributeLimit = 1 << 4
	headerHasTimes          = 1 << 5
)

type messageKind uint8

const (
	msgDataspace    messageKind = 1
	msgLinkInfo     messageKind = 2
	msgDatatype     messageKind = 3
	msgFillValue    messageKind = 5
	msgLink         messageKind = 6
	msgExternal     messageKind = 7
	msgLayout       messageKind = 8
	msgGroupInfo    messageKind = 10
	msgFilters      messageKind = 11
	msgContinuation messageKind = 16
	msgSymbolTable  messageKind = 17
)

type message struct {
	kind   messageKind
	shared bool // the body only says where the real one is
	body   []byte
}

// appendObject appends a header of one chunk. It has no time stamps, so that
// equal rows give equal files.
func appendObject(b []byte, messages ...message) []byte {
	start := len(b)
	b = append(b, headerSignature...)
	b = append(b, headerVersion, 1, 0, 0) // flags for a size of two bytes, and room for it
	body := len(b)
	for _, m := range messages {
		b = append(b, byte(m.kind))
		b = le.AppendUint16(b, uint16(len(m.body)))
		b = append(b, 0) // flags
		b = append(b, m.body...)
	}
	le.PutUint16(b[body-2:], uint16(len(b)-body))
	return seal(b, start)
}

// object is a header whose checksums were good.
type object struct {
	path     string // for error messages
	messages []message
}

// find returns the first message of a kind.
func (o object) find(kind messageKind) (message, bool) {
	for _, m := range o.messages {
		if m.kind == kind {
			return m, true
		}
	}
	return message{}, false
}

func (o object) has(kind messageKind) bool {
	_, found := o.find(kind)
	return found
}

// readObject returns an object that is valid until the next is read.
func readObject(src *source, addr uint64, path string) (object, error) {
	chunk, flags, err := readFirstChunk(src, addr, path)
	if err != nil {
		return object{}, err
	}
	o := object{path: path, messages: src.messages[:0]}
	if err := o.addMessages(chunk, flags); err != nil {
		return object{}, err
	}
	chunks, room := 1, uint64(headerBytesMax)
	for i := 0; i < len(o.messages); i++ { // the list grows on the way
		if o.messages[i].kind != msgContinuation {
			continue
		}
		f := fields{rest: o.messages[i].body}
		at, size := f.uint(8), f.uint(8)
		chunks++
		if chunks > headerChunksMax || size > room {
			return object{}, damaged("the header of %s continues beyond %d chunks or %d bytes", path, headerChunksMax, headerBytesMax)
		}
		room -= size
		chunk, err = readChunk(src, at, size, continuationSignature, path)
		if err != nil {
			return object{}, err
		}
		if err := o.addMessages(chunk[len(continuationSignature):], flags); err != nil {
			return object{}, err
		}
	}
	return o, nil
}

// readFirstChunk returns the messages of a header's first chunk, and its flags.
func readFirstChunk(src *source, addr uint64, path string) ([]byte, uint64, error) {
	const prefixBytesMax = 34
	if !src.contains(addr, 1) {
		return nil, 0, damaged("the header of %s at %d lies outside the file", path, addr)
	}
	prefix, err := src.bytes(int64(addr), min(prefixBytesMax, src.size-int64(addr)), new([]byte))
	if err != nil {
		return nil, 0, err
	}
	if prefix[0] == 1 { // the old format starts with its version, not a signature
		return nil, 0, unsupported("%s has a version 1 header; write it with libver 1.10 or later", path)
	}
	f := fields{rest: prefix}
	f.skip(uint64(len(headerSignature)))
	version, flags := f.uint(1), f.uint(1)
	if flags&headerHasTimes != 0 {
		f.skip(16)
	}
	if flags&headerHasAttributeLimit != 0 {
		f.skip(4)
	}
	size := f.uint(1 << (flags & 3))
	if f.short || size > headerBytesMax {
		return nil, 0, damaged("the header of %s at %d has an impossible size", path, addr)
	}
	prefixBytes := uint64(len(prefix) - len(f.rest))
	chunk, err := readChunk(src, addr, prefixBytes+size+sealBytes, headerSignature, path)
	if err != nil {
		return nil, 0, err
	}
	if version != headerVersion {
		return nil, 0, unsupported("%s has a version %d header", path, version)
	}
	return chunk[prefixBytes:], flags, nil
}

// readChunk checks a chunk and returns it without its checksum.
func readChunk(src *source, addr, size uint64, signature, path string) ([]byte, error) {
	if !src.contains(addr, size) || size < uint64(len(signature))+sealBytes {
		return nil, damaged("the header of %s claims %d bytes at %d", path, size, addr)
	}
	chunk, err := src.bytes(int64(addr), int64(size), new([]byte))
	if err != nil {
		return nil, err
	}
	if string(chunk[:len(signature)]) != signature || !sealed(chunk) {
		return nil, damaged("the header of %s at %d fails its checksum", path, addr)
	}
	return chunk[:size-sealBytes], nil
}

func (o *object) addMessages(chunk []byte, headerFlags uint64) error {
	const messageIsShared = 1 << 1
	var orderBytes uint64
	if headerFlags&headerHasCreationOrder != 0 {
		orderBytes = 2
	}
	// A chunk may end in a gap too small for a message.
	for f := (fields{rest: chunk}); uint64(len(f.rest)) >= 4+orderBytes; {
		kind, size, flags := messageKind(f.uint(1)), f.uint(2), f.uint(1)
		f.skip(orderBytes)
		body := f.bytes(size)
		if f.short {
			return damaged("a message of type %d overruns the header of %s", kind, o.path)
		}
		o.messages = append(o.messages, message{kind: kind, shared: flags&messageIsShared != 0, body: body})
	}
	return nil
}

package hdf5

import "bytes"

const linkVersion = 1

// Link flags. The lowest two bits give the width of the name's length.
const (
	linkHasCreationOrder = 1 << 2
	linkHasType          = 1 << 3
	linkHasCharset       = 1 << 4
)

// These two make an object a group whose links are messages in its header.
var (
	// Version 0, no flags, and neither a heap of links nor an index of it.
	linkInfo = message{kind: msgLinkInfo, body: append([]byte{0, 0}, bytes.Repeat([]byte{0xff}, 16)...)}
	// Version 0, no flags.
	groupInfo = message{kind: msgGroupInfo, body: []byte{0, 0}}
)

// linkMessage builds a hard link in the spare capacity of buf.
func linkMessage(buf []byte, name string, addr uint64) message {
	buf = append(buf, linkVersion, 0, byte(len(name)))
	buf = append(buf, name...)
	return message{kind: msgLink, body: le.AppendUint64(buf, addr)}
}

type link struct {
	name []byte
	addr uint64 // undefined for soft and external links
}

type group struct {
	path  string
	links []link
}

func readGroup(src *source, addr uint64, path string) (group, error) {
	o, err := readObject(src, addr, path)
	if err != nil {
		return group{}, err
	}
	if err := checkLinksAreCompact(o); err != nil {
		return group{}, err
	}
	g := group{path: path, links: make([]link, 0, 2)}
	for _, m := range o.messages {
		if m.kind != msgLink {
			continue
		}
		l, ok := parseLink(m.body)
		if !ok {
			return group{}, damaged("a link in %s is malformed", path)
		}
		g.links = append(g.links, l)
	}
	return g, nil
}

func checkLinksAreCompact(o object) error {
	const tracksCreationOrder = 1 << 0
	if o.has(msgSymbolTable) {
		return unsupported("%s is a symbol-table group; write it with libver 1.10 or later", o.path)
	}
	info, found := o.find(msgLinkInfo)
	if !found {
		return unsupported("%s is not a group", o.path)
	}
	f := fields{rest: info.body}
	if _, flags := f.uint(1), f.uint(1); flags&tracksCreationOrder != 0 {
		f.skip(8)
	}
	switch heap := f.uint(8); {
	case f.short:
		return damaged("the link information of %s is cut short", o.path)
	case heap != undefined:
		return unsupported("%s has so many members that its links are in dense storage", o.path)
	}
	return nil
}

func parseLink(body []byte) (link, bool) {
	f := fields{rest: body}
	version, flags := f.uint(1), f.uint(1)
	hard := flags&linkHasType == 0 || f.uint(1) == 0
	if flags&linkHasCreationOrder != 0 {
		f.skip(8)
	}
	if flags&linkHasCharset != 0 {
		f.skip(1)
	}
	l := link{name: f.bytes(f.uint(1 << (flags & 3))), addr: undefined}
	if hard {
		l.addr = f.uint(8)
	}
	return l, version == linkVersion && !f.short
}

// member returns the address of the object that the group holds under a name.
func (g group) member(name string) (uint64, error) {
	for _, l := range g.links {
		if string(l.name) != name {
			continue
		}
		if l.addr == undefined {
			return 0, unsupported("%s in %s is a soft or external link", name, g.path)
		}
		return l.addr, nil
	}
	return 0, unsupported("%s has no member %s", g.path, name)
}

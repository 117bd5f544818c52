package syslog

import (
	"bytes"
	"regexp"
)

// maxDeviceHeaderBytes bounds the search for a device's fields.
const maxDeviceHeaderBytes = 512

var (
	// mnemonic is how a switch begins the text of a message, as in %LINK-3-UPDOWN.
	mnemonic = regexp.MustCompile(`^%[A-Z][A-Z0-9_]*-`)
	// ciscoStamp ends its field. Before it may stand a host, a card as in RP/0/RSP0/CPU0, and a mark for a clock that is not synchronised.
	ciscoStamp = regexp.MustCompile(`^(?:(\S+) +)??(?:\S+/\S+:)?[*.]?((?:` + usualStamps + `|` + otherStamps + `).*)`)
	// ciscoNumber is a count of messages, or the time since the device started.
	ciscoNumber = regexp.MustCompile(`^(?:\d*|\d+:\d\d:\d\d|\d+[ywd]\d+[wdh])$`)

	// fortinetPair may end in a comma, in the format that Fortinet calls CSV.
	fortinetPair = regexp.MustCompile(`^ ?(\w+)=(?:"([^"]*)"|([^ ,"]*)),?`)
)

// readCisco reads fields that end in a colon, such as "41: sw1: *Mar 15 14:20:30.125 UTC: %LINK-3-UPDOWN: down".
// Each is optional, so it wants two of the count, the time and the mnemonic before it takes a word for the host.
func readCisco(text []byte) (h headerText, ok bool) {
	text, counted := text[:min(len(text), maxDeviceHeaderBytes)], false
	for h.stamp == nil && !mnemonic.Match(text) {
		field, rest, found := bytes.Cut(text, []byte(": "))
		if !found {
			return headerText{}, false
		}
		field, text = bytes.TrimSpace(field), bytes.TrimLeft(rest, " ")
		switch stamp := ciscoStamp.FindSubmatch(field); {
		case stamp != nil:
			h.stamp = stamp[2]
			if h.host == nil {
				h.host = stamp[1]
			}
		case ciscoNumber.Match(field):
			counted = counted || h.host == nil
		case h.host == nil:
			h.host = field
		case !bytes.HasPrefix(field, []byte("*")): // A wireless controller names a task in this way.
			return headerText{}, false
		}
	}
	if tag, rest := cutWord(text); isTag(tag) && mnemonic.Match(rest) { // IOS XR names the process.
		h.app, text = programOf(tag), rest
	}
	h.hasTag = mnemonic.Match(text)
	return h, counted && (h.stamp != nil || h.hasTag) || h.stamp != nil && h.hasTag
}

// readFortinet reads a message that is all pairs, such as `date=2024-03-15 time=14:20:32 devname="fg1" tz="+0100"`.
func readFortinet(text []byte) headerText {
	text = text[:min(len(text), maxDeviceHeaderBytes)]
	if !bytes.Contains(text, []byte("devname=")) && !bytes.Contains(text, []byte("logid=")) {
		return headerText{} // Another program's date and time may be those of anything.
	}
	values := map[string][]byte{}
	for pair := fortinetPair.FindSubmatch(text); pair != nil; pair = fortinetPair.FindSubmatch(text) {
		if _, known := values[string(pair[1])]; !known {
			values[string(pair[1])] = bytes.Join(pair[2:], nil)
		}
		text = text[len(pair[0]):]
	}
	h := headerText{host: values["devname"]}
	if len(values["date"]) > 0 && len(values["time"]) > 0 {
		h.stamp, h.hasTag = bytes.Join([][]byte{values["date"], values["time"], values["tz"]}, []byte(" ")), true
	}
	return h
}

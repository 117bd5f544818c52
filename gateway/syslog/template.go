package syslog

import (
	"fmt"
	"strings"
)

var (
	facilities = [...]string{"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp",
		"ntp", "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"}
	severities = [...]string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
)

// A part appends its share of a story's name. peer is the sender's address.
type part func(name []byte, h header, peer string) []byte

var fields = map[string]part{
	"host": func(name []byte, h header, peer string) []byte { return appendOr(name, h.host, peer) },
	"app":  func(name []byte, h header, _ string) []byte { return appendOr(name, h.app, "unknown") },
	"facility": func(name []byte, h header, _ string) []byte {
		return append(name, facilities[h.priority/len(severities)]...)
	},
	"severity": func(name []byte, h header, _ string) []byte {
		return append(name, severities[h.priority%len(severities)]...)
	},
	"peer": func(name []byte, _ header, peer string) []byte { return append(name, peer...) },
}

func appendOr(name, value []byte, fallback string) []byte {
	if value == nil {
		return append(name, fallback...)
	}
	return append(name, value...)
}

// A Template names the story of a message.
type Template []part

// ParseTemplate reads text in which {host}, {app}, {facility}, {severity} and
// {peer} stand for the fields of a message.
func ParseTemplate(text string) (t Template, _ error) {
	for text != "" {
		literal, rest, opened := strings.Cut(text, "{")
		t = append(t, func(name []byte, _ header, _ string) []byte { return append(name, literal...) })
		if !opened {
			break
		}
		field, rest, closed := strings.Cut(rest, "}")
		if !closed || fields[field] == nil {
			return nil, fmt.Errorf("%q is no field; use {host}, {app}, {facility}, {severity} or {peer}", text[len(literal):len(text)-len(rest)])
		}
		t, text = append(t, fields[field]), rest
	}
	return t, nil
}

func (t Template) expand(h header, peer string) string {
	const usualNameBytes = 64
	name := make([]byte, 0, usualNameBytes)
	for _, part := range t {
		name = part(name, h, peer)
	}
	return string(name)
}

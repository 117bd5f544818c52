package ship

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// A Template names the story of a log.
type Template string

var templateField = regexp.MustCompile(`\{[^}]*\}?`)

// ParseTemplate reads text in which {host}, {file}, {dir} and {path} stand for
// the host's name, a log's name, the name of its directory, and its whole path.
func ParseTemplate(text string) (Template, error) {
	if field := templateField.FindString(Template(text).expand("", "")); field != "" {
		return "", fmt.Errorf("%q is no field; use {host}, {file}, {dir} or {path}", field)
	}
	return Template(text), nil
}

func (t Template) expand(host, path string) string {
	fields := strings.NewReplacer(
		"{host}", host, "{file}", filepath.Base(path), "{dir}", filepath.Base(filepath.Dir(path)), "{path}", strings.TrimPrefix(path, "/"))
	return strings.ToValidUTF8(fields.Replace(string(t)), "\uFFFD")
}

package wire

import (
	"strings"

	"github.com/tidemark-log/tidemark/core/errs"
)

// Name returns what operators call a layout.
func (l Layout) Name() string { return strings.ReplaceAll(strings.ToLower(l.String()), "_", "-") }

// ParseLayout undoes Name, in any letter case.
func ParseLayout(name string) (Layout, error) {
	number, known := Layout_value[strings.ReplaceAll(strings.ToUpper(strings.TrimSpace(name)), "-", "_")]
	if !known {
		return 0, errs.New(errs.InvalidArgument, "there is no layout %q; choose columns, columns-zstd or chronolog", name)
	}
	return Layout(number), nil
}

// Check returns an error if the layout is one of a later release.
func (l Layout) Check() error {
	_, err := ParseLayout(l.Name())
	return err
}

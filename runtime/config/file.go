package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readFile reads YAML, and so JSON. It works on the syntax tree, which has the
// line of each value and its text as written.
func (l layer) readFile(file string) (warnings []string, err error) {
	if file == "" {
		return nil, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	decoder, chrono := yaml.NewDecoder(strings.NewReader(asYAML(data))), &chronoLog{layer: l, file: file}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return chrono.warnings(), nil
		} else if err != nil {
			return nil, cmp.Or(likelyCause(file, data), syntaxError(file, err))
		}
		if err := l.readDocument(file, document.Content[0], chrono); err != nil {
			return nil, err
		}
	}
}

// asYAML undoes JSON's escaped slash, which json-c writes in every path and the
// YAML parser refuses.
func asYAML(data []byte) string {
	if !json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		return string(data)
	}
	return strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(data))
}

func (l layer) readDocument(file string, root *yaml.Node, chrono *chronoLog) (err error) {
	if isNull(root) {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf(`%s: expected sections; write "keeper:" with "key: value" lines indented below it`, origin(file, root))
	}
	for pair := range slices.Chunk(root.Content, 2) {
		name := canonical(pair[0].Value)
		switch _, theirs := chronoLogBlocks[name]; {
		case theirs:
			err = chrono.readSection(name, pair[1])
		case strings.Contains(name, ".") || slices.Contains(topKeys, name):
			err = l.readValue(file, name, pair[1])
		case slices.Contains(sections, name):
			err = l.readSection(file, name, pair[1])
		default:
			err = fmt.Errorf("%s: %w", origin(file, pair[0]), unknownSection(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unknownSection also considers ChronoLog's sections, which only a file can have.
func unknownSection(name string) error {
	if meant, distance := closest(name, slices.Sorted(maps.Keys(chronoLogBlocks))); distance <= slipDistance {
		return fmt.Errorf("unknown section %q; did you mean %s?", name, meant)
	}
	return checkSection(name)
}

func (l layer) readSection(file, section string, node *yaml.Node) error {
	node = resolve(node)
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return fmt.Errorf(`%s: %s is a section; write "key: value" lines below it, with a space after the colon`,
			origin(file, node), section)
	}
	members, err := membersOf(file, node)
	if err != nil {
		return err
	}
	for _, m := range members {
		if err := l.readValue(file, section+"."+canonical(m.name), m.node); err != nil {
			return err
		}
	}
	return nil
}

type member struct {
	name string
	node *yaml.Node
}

// membersOf returns a mapping's members, merged ones too, in the file's order.
func membersOf(file string, mapping *yaml.Node) (members []member, err error) {
	var nodes map[string]yaml.Node
	if err := mapping.Decode(&nodes); err != nil {
		return nil, syntaxError(file, err)
	}
	for name, node := range nodes {
		members = append(members, member{name, &node})
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.node.Line, b.node.Line), cmp.Compare(a.node.Column, b.node.Column))
	})
	return members, nil
}

func (l layer) readValue(file, key string, node *yaml.Node) error {
	at := origin(file, node)
	if earlier, twice := l[key].(value); twice {
		return fmt.Errorf("%s: %s is also set at %s; remove one", at, key, earlier.Origin)
	}
	node = resolve(node)
	if strings.HasSuffix(key, capsSuffix) || key == keySyslogAllow {
		node = joinList(node)
	}
	if err := l.set(key, value{node.Value, at}); err != nil {
		return err
	}
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return fmt.Errorf("%s: %s needs a single value; give one, or remove the key", at, key)
	}
	return nil
}

// joinList reads [2, 1] as "2,1".
func joinList(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return node
	}
	var items []string
	for _, item := range node.Content {
		items = append(items, resolve(item).Value)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.Join(items, ",")}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func origin(file string, node *yaml.Node) string { return fmt.Sprintf("%s:%d", file, node.Line) }

// causes are what commonly keeps JSON from parsing. The parser reports a later
// line for them, or none.
var causes = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^[^#\n]*":[ \t]*(@\w+@|\$\{\w+\})`), "is a template's placeholder; put the real value there"},
	{regexp.MustCompile(`(?m)(?:^|[,{])[ \t]*(//|/\*)`), "begins a comment, and JSON has no comments; remove it"},
}

// likelyCause explains a file that does not parse, or returns nil.
func likelyCause(file string, data []byte) error {
	for _, cause := range causes {
		if match := cause.pattern.FindSubmatchIndex(data); match != nil {
			line := 1 + bytes.Count(data[:match[2]], []byte("\n"))
			return fmt.Errorf("%s:%d: %s %s", file, line, data[match[2]:match[3]], cause.message)
		}
	}
	return nil
}

func syntaxError(file string, err error) error {
	cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	return fmt.Errorf("%s: not valid YAML or JSON: %s; correct it, save it as UTF-8 and indent with spaces", file, cause)
}

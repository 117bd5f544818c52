package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readFile reads YAML, and so JSON. It works on the syntax tree, which has the
// line of each value and its text as written.
func (l layer) readFile(file string) error {
	if file == "" {
		return nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("cannot read the configuration: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(file, err)
		}
		if err := l.readDocument(file, document.Content[0]); err != nil {
			return err
		}
	}
}

func (l layer) readDocument(file string, root *yaml.Node) error {
	if isNull(root) {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf(`%s: expected sections; write "keeper:" with "key: value" lines indented below it`, origin(file, root))
	}
	for pair := range slices.Chunk(root.Content, 2) {
		name, read := canonical(pair[0].Value), l.readSection
		if strings.Contains(name, ".") {
			read = l.readValue
		} else if err := checkSection(name); err != nil {
			return fmt.Errorf("%s: %w", origin(file, pair[0]), err)
		}
		if err := read(file, name, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func (l layer) readSection(file, section string, node *yaml.Node) error {
	if node = resolve(node); isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf(`%s: %s is a section; write "key: value" lines below it, with a space after the colon`,
			origin(file, node), section)
	}
	var members map[string]yaml.Node
	if err := node.Decode(&members); err != nil {
		return syntaxError(file, err)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := l.readValue(file, section+"."+canonical(name), new(members[name])); err != nil {
			return err
		}
	}
	return nil
}

func (l layer) readValue(file, key string, node *yaml.Node) error {
	at := origin(file, node)
	if earlier, twice := l[key].(value); twice {
		return fmt.Errorf("%s: %s is also set at %s; remove one", at, key, earlier.Origin)
	}
	node = resolve(node)
	if err := l.set(key, value{node.Value, at}); err != nil {
		return err
	}
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return fmt.Errorf("%s: %s needs a single value; give one, or remove the key", at, key)
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func origin(file string, node *yaml.Node) string { return fmt.Sprintf("%s:%d", file, node.Line) }

func syntaxError(file string, err error) error {
	cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	return fmt.Errorf("%s: not valid YAML or JSON: %s; correct it, save it as UTF-8 and indent with spaces", file, cause)
}

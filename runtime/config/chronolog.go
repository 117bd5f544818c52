package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// chronoLogBlocks has the sections of ChronoLog's file, each with the
// members that can have a setting.
var chronoLogBlocks = map[string][]string{
	"chrono_keeper":  {"RecordingGroup", "DataStoreInternals", "Extractors", "ExtractionModule"},
	"chrono_grapher": {"RecordingGroup", "DataStoreInternals", "Extractors", "ExtractionModule"},
	"chrono_player":  {"RecordingGroup", "DataStoreInternals", "ArchiveReaders"},
	"chrono_visor":   nil,
	"chrono_client":  nil,
	"clock":          nil,
	"authentication": nil,
}

const (
	singleExtractor = "single_endpoint_rdma_extractor"
	dualExtractor   = "dual_endpoint_rdma_extractor"
	hdf5Extractor   = "hdf5_extractor"
)

var extractorTypes = []string{singleExtractor, dualExtractor, hdf5Extractor, "csv_extractor", "logging_extractor"}

// placeholder matches what a build or a person was meant to replace.
var placeholder = regexp.MustCompile(`@[A-Z][A-Z0-9_]*@|\$\{\w+\}|^/path/to/.*|^<.+>$`)

// templateArchive is the archive directory in ChronoLog's template.
const templateArchive = "/tmp"

// chronoLog translates the sections of ChronoLog's file into our keys.
type chronoLog struct {
	layer layer
	file  string
	// unused has, for each section, the text that names what does not apply.
	unused []string
	notes  []string
}

// chronoSection is one section while it is read.
type chronoSection struct {
	*chronoLog
	name, role string
	ignored    []string
}

func (c *chronoLog) warnings() []string {
	if len(c.unused) == 0 {
		return c.notes
	}
	return append(c.notes, fmt.Sprintf("%s: these ChronoLog settings do not apply and are ignored: %s",
		c.file, strings.Join(c.unused, "; ")))
}

func (c *chronoLog) readSection(name string, node *yaml.Node) error {
	if chronoLogBlocks[name] == nil {
		c.unused = append(c.unused, name)
		return nil
	}
	s := &chronoSection{chronoLog: c, name: name, role: strings.TrimPrefix(name, "chrono_")}
	err := s.each(member{node: node}, chronoLogBlocks[name], func(block string, m member) error {
		switch block {
		case "RecordingGroup":
			return s.set(s.role+".recording_group", m)
		case "Extractors":
			return s.readOldExtractors(m)
		case "ExtractionModule":
			return s.each(m, []string{"extractors"}, s.readExtractors)
		default:
			return s.each(m, s.settingNames(), s.readSetting)
		}
	})
	if len(s.ignored) > 0 {
		c.unused = append(c.unused, fmt.Sprintf("in %s: %s", name, strings.Join(s.ignored, ", ")))
	}
	return err
}

// each reads the members of a block that have one of the names, and ignores the
// rest, as ChronoLog's keys vary with its release. A near miss is a slip, though.
func (s *chronoSection) each(block member, names []string, read func(name string, m member) error) error {
	members, err := s.members(block)
	if err != nil {
		return err
	}
	for _, m := range members {
		name, distance := closest(strings.TrimPrefix(m.name, block.name+"."), names)
		switch {
		case distance == 0:
			err = read(name, m)
		case distance <= slipDistance:
			err = fmt.Errorf("%s: unknown key %q; did you mean %s?", origin(s.file, m.node), s.path(m), name)
		default:
			s.ignored = append(s.ignored, m.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func closest(written string, names []string) (name string, distance int) {
	distance = slipDistance + 1
	for _, candidate := range names {
		if d := levenshtein.ComputeDistance(canonical(written), canonical(candidate)); d < distance {
			name, distance = candidate, d
		}
	}
	return name, distance
}

// members names each member by its path in the section.
func (s *chronoSection) members(block member) ([]member, error) {
	node := resolve(block.node)
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, fmt.Errorf(`%s: %s is a block; write { "key": value } after it`, origin(s.file, node), s.path(block))
	}
	members, err := membersOf(s.file, node)
	for i, m := range members {
		// YAML takes a comment in C's style for a part of the next key, which would then be ignored.
		if strings.HasPrefix(m.name, "/*") || strings.HasPrefix(m.name, "//") && strings.Contains(m.name, `"`) {
			return nil, fmt.Errorf("%s: JSON has no comments; remove this one", origin(s.file, m.node))
		}
		members[i].name = strings.TrimPrefix(block.name+"."+m.name, ".")
	}
	return members, err
}

func (s *chronoSection) path(m member) string { return strings.TrimSuffix(s.name+"."+m.name, ".") }

// settingNames lists what the role takes from DataStoreInternals or ArchiveReaders.
func (s *chronoSection) settingNames() []string {
	names := []string{strings.TrimPrefix(keyTailRetention, "keeper.")}
	for _, key := range keys {
		if name, ours := strings.CutPrefix(key, s.role+"."); ours {
			names = append(names, name)
		}
	}
	return names
}

func (s *chronoSection) readSetting(name string, m member) error {
	if "keeper."+name == keyTailRetention { // ChronoLog lets every role have it
		return s.layer.set(keyTailRetention, value{m.node.Value, origin(s.file, m.node)})
	}
	return s.set(s.role+"."+name, m)
}

// readOldExtractors reads the block that ChronoLog had before ExtractionModule.
// A keeper's names a directory for CSV files, and not the archive.
func (s *chronoSection) readOldExtractors(block member) error {
	if s.role != "grapher" {
		s.ignored = append(s.ignored, block.name)
		return nil
	}
	return s.each(block, []string{"story_files_dir"}, func(_ string, m member) error { return s.set(keyWriteDir, m) })
}

func (s *chronoSection) readExtractors(_ string, block member) error {
	extractors, err := s.members(block)
	if err != nil {
		return err
	}
	for _, extractor := range extractors {
		if err := s.readExtractor(extractor); err != nil {
			return err
		}
	}
	return nil
}

func (s *chronoSection) readExtractor(extractor member) error {
	kind, err := s.required(extractor, "type")
	if err != nil {
		return err
	}
	at, names := origin(s.file, kind.node), []string{"type"}
	switch kind := canonical(resolve(kind.node).Value); {
	case !slices.Contains(extractorTypes, kind):
		return fmt.Errorf("%s: unknown extractor type %q; did you mean %s?", at, kind, nearest(kind, extractorTypes))
	case s.role == "keeper" && kind == singleExtractor:
	case s.role == "keeper" && kind == dualExtractor:
		s.notes = append(s.notes, fmt.Sprintf("%s: %s acts as %s, since replay has no use for a second copy at the player",
			at, dualExtractor, singleExtractor))
	case s.role == "grapher" && kind == hdf5Extractor:
		dir, err := s.required(extractor, "hdf5_archive_dir")
		if err != nil {
			return err
		}
		if err := s.set(keyWriteDir, dir); err != nil {
			return err
		}
		names = append(names, "hdf5_archive_dir")
	default:
		s.ignored = append(s.ignored, fmt.Sprintf("%s (%s)", extractor.name, kind))
		return nil
	}
	return s.each(extractor, names, func(string, member) error { return nil }) // This only names the other members.
}

func (s *chronoSection) required(block member, name string) (member, error) {
	members, err := s.members(block)
	if err != nil {
		return member{}, err
	}
	for _, m := range members {
		if canonical(strings.TrimPrefix(m.name, block.name+".")) == name {
			return m, nil
		}
	}
	return member{}, fmt.Errorf("%s: %s has no %q; add it", origin(s.file, block.node), s.path(block), name)
}

func (s *chronoSection) set(key string, m member) error {
	at, text := origin(s.file, m.node), resolve(m.node).Value
	if placeholder.MatchString(text) {
		return fmt.Errorf("%s: %s is %q, which is a template's placeholder; put the real value there", at, s.path(m), text)
	}
	if earlier, twice := s.layer[key].(value); twice && key == keyWriteDir {
		if filepath.Clean(earlier.Text) == filepath.Clean(text) {
			return nil
		}
		return fmt.Errorf("%s: %s is %q, but %s puts the archive in %q; there is one archive, so name one directory",
			at, s.path(m), text, earlier.Origin, earlier.Text)
	}
	return s.layer.readValue(s.file, key, m.node)
}

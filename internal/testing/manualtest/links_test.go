package manualtest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// repository is Root as this package's own tests see it.
const repository = "../../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```.*?^```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	// relativeLink leaves out URLs, which have a colon.
	relativeLink = regexp.MustCompile(`\]\(([^):]+)\)`)
)

// prose returns a page without its fenced blocks, in which a comment would look like a heading.
func prose(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return fencedBlock.ReplaceAllString(string(text), "")
}

// hasAnchor tells whether one of a page's headings has the anchor, by GitHub's rule.
func hasAnchor(page, anchor string) bool {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkResolves(t *testing.T) {
	links := 0
	for _, page := range pages(repository) {
		for _, link := range relativeLink.FindAllStringSubmatch(prose(t, page), -1) {
			links++
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !hasAnchor(prose(t, target), anchor) {
				t.Errorf("%s links to %s, and no heading has that anchor", page, link[1])
			}
		}
	}
	if links == 0 {
		t.Error("the manual has no links")
	}
}

// The tests that run the manual's commands know a page by its base name.
func TestPagesHaveDistinctNames(t *testing.T) {
	paths := map[string]string{}
	for _, page := range pages(repository) {
		name := filepath.Base(page)
		if other, taken := paths[name]; taken {
			t.Errorf("%s and %s have the same name", other, page)
		}
		paths[name] = page
	}
}

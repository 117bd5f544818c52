// Package manualtest finds the commands that the manual shows, for tests to run or check.
//
// This package is implementation and may change.
package manualtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// Root is the repository, from the folder of a program's tests.
const Root = "../.."

// Command is a line for a shell, without a prompt or a comment.
type Command struct {
	Page string // the file's base name
	Text string
}

func (c Command) String() string { return c.Page + ": " + c.Text }

var (
	// notCommand begins the indented lines that show output, or a file. Any other counts, so none is overlooked.
	notCommand = regexp.MustCompile(`^(\{|tidemark:|tidemark\.yaml:|app\.log:|fan 3 |level=|WAL of |/srv/archive |nas:)`)
	comment    = regexp.MustCompile(`(^|\s+)# .*`)
	continued  = regexp.MustCompile(`\s*\\\n\s*`)
)

// pages returns the path of every page in the repository at root.
func pages(root string) (paths []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		matches, _ := filepath.Glob(filepath.Join(root, pattern)) // The patterns are well formed.
		paths = append(paths, matches...)
	}
	return paths
}

// Commands returns the commands of every page, in their order.
func Commands(t testing.TB) (all []Command) {
	t.Helper()
	for _, path := range pages(Root) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, commandsIn(filepath.Base(path), continued.ReplaceAllString(string(text), " "))...)
	}
	return all
}

// commandsIn takes the blocks that are fenced as sh, and indented ones. Where one has a prompt, its other lines are output.
func commandsIn(page, text string) (found []Command) {
	fence, prompted := "", false
	for line := range strings.SplitSeq(text, "\n") {
		indented, isIndented := strings.CutPrefix(line, "    ")
		typed, hasPrompt := strings.CutPrefix(indented, "$ ")
		prompted = isIndented && (prompted || hasPrompt)
		switch {
		case strings.HasPrefix(line, "```") && fence == "":
			fence = line
		case strings.HasPrefix(line, "```"):
			fence = ""
		case fence == "```sh", fence == "" && isIndented && hasPrompt == prompted && !notCommand.MatchString(typed):
			typed = strings.TrimSpace(comment.ReplaceAllString(typed, ""))
			if typed != "" {
				found = append(found, Command{page, typed})
			}
		}
	}
	return found
}

// Calls returns the arguments of each call of a program in a shell's text. Variables are left as they are.
func Calls(text, program string) (calls [][]string) {
	const word = `(?:'[^']*'|\$\(\(.*?\)\)|[^\s'|&;<>()#])+`
	// It may follow variables or xargs, have a path, or be run by go.
	const start = `(?m)(?:^|[|&;(]) *(?:\w+=(?:\$\(.*?\)|\S*) +|xargs -d '\\n' |go run )*(?:\S*/)?`
	for _, call := range regexp.MustCompile(start+regexp.QuoteMeta(program)+`((?: +`+word+`)+)`).FindAllStringSubmatch(text, -1) {
		args := regexp.MustCompile(word).FindAllString(call[1], -1)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "'", "")
		}
		if strings.Contains(call[0], "xargs") {
			args = append(args, "INPUT")
		}
		calls = append(calls, args)
	}
	return calls
}

// Parse returns the command that would run, unless it would refuse the flags or the number of arguments. It needs a new tree.
func Parse(root *cobra.Command, args []string) (*cobra.Command, error) {
	cmd, rest, err := root.Find(args)
	if err != nil {
		return nil, err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return nil, err
	}
	if !cmd.Runnable() {
		return nil, fmt.Errorf("%q needs one of its commands", cmd.CommandPath())
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

// CheckCalls parses each of the manual's calls of a program, after the replacements. There must be some.
func CheckCalls(t *testing.T, newRoot func() *cobra.Command, replacements ...string) {
	t.Helper()
	program, count := newRoot().Name(), 0
	for _, c := range Commands(t) {
		for _, args := range Calls(strings.NewReplacer(replacements...).Replace(c.Text), program) {
			count++
			if _, err := Parse(newRoot(), args); err != nil {
				t.Errorf("%v: %v", c, err)
			}
		}
	}
	t.Logf("the manual has %d calls of %s", count, program)
	if count == 0 {
		t.Fail()
	}
}

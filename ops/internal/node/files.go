package node

import (
	"context"
	_ "embed"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
)

//go:embed files.sh
var filesScript string

// Header is the first line of each file that k3deck owns on a node. The
// number is the version of these files' layout.
const Header = "# Written by k3deck (format 1). Change the inventory, not this file.\n"

// Owned reports whether a file's text is k3deck's, of any format.
func Owned(text string) bool { return strings.HasPrefix(text, "# Written by k3deck (format ") }

// File is a change to one text file on a node. Empty text means no file.
type File struct {
	Path, Mode string
	// Old is the text that the change was planned against.
	Old, New string
}

// FileArgs lays files out as the scripts take them.
func FileArgs(files []File) []string {
	var args []string
	for _, file := range files {
		args = append(args, file.Path, file.Mode, file.Old, file.New)
	}
	return args
}

// WriteCall replaces files, each whole or not at all, unless one of them has
// changed since it was observed. The old ones are kept under the run's name,
// if it has one.
func WriteCall(runID string, files ...File) remote.Call {
	return remote.Call{Script: remote.Script{Name: "write-files", Body: filesScript}, Args: append([]string{runID}, FileArgs(files)...)}
}

// Exec runs calls for a step, with their log in the node's pane.
func Exec(ctx context.Context, task *run.Task, host remote.Host, calls ...remote.Call) error {
	if len(calls) == 0 {
		return nil
	}
	for i := range calls {
		calls[i].Log = task.Log
	}
	_, err := host.Run(ctx, calls...)
	return err
}

// Diff shows the lines that change, under the file's path.
func (f File) Diff() string {
	before, after := withoutComments(f.Old), withoutComments(f.New)
	var diff strings.Builder
	diff.WriteString("  " + f.Path + ":\n")
	unified, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), 0)
	for _, hunk := range unified.Hunks {
		for _, line := range hunk.Lines {
			switch line.Kind {
			case udiff.Delete:
				diff.WriteString("- " + line.Content)
			case udiff.Insert:
				diff.WriteString("+ " + line.Content)
			}
		}
	}
	return diff.String()
}

// withoutComments drops the heading of a file that k3deck owns.
func withoutComments(text string) string {
	if !Owned(text) {
		return text
	}
	for strings.HasPrefix(text, "#") {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

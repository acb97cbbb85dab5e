// Package localfile writes the operator's own files: whole or not at all, and private.
package localfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// Write replaces the file atomically, with mode 0600. A symbolic link is
// followed, so a kubeconfig kept in a dotfiles folder stays linked.
func Write(path string, data []byte) error {
	return write(path, data, 0o600)
}

// Stream is Write for what is too large to hold in memory.
func Stream(path string, fill func(io.Writer) error) error { return stream(path, 0o600, fill) }

func write(path string, data []byte, mode fs.FileMode) error {
	return stream(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Edit replaces one of the user's own files atomically, and keeps its mode.
func Edit(path string, data []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return write(path, data, mode)
}

// Change is a new content for one of the user's files.
type Change struct {
	Path string
	// Before is nil for a file that does not exist.
	Before, After []byte
}

// EditAll makes every change or none. It refuses if a file is no longer as it was
// read, and takes all back if one cannot be written, or if check then fails.
func EditAll(changes []Change, check func() error) (err error) {
	for _, change := range changes {
		if now, _ := os.ReadFile(change.Path); !bytes.Equal(now, change.Before) {
			return fmt.Errorf("%s has changed since it was read, so nothing was written; try again", change.Path)
		}
	}
	var newDirs []string
	for _, change := range changes {
		for dir := filepath.Dir(change.Path); !exists(dir); dir = filepath.Dir(dir) {
			newDirs = append(newDirs, dir)
		}
	}
	written := 0
	for ; written < len(changes); written++ {
		if err = Edit(changes[written].Path, changes[written].After); err != nil {
			break
		}
	}
	if err == nil && check != nil {
		err = check()
	}
	if err == nil {
		return nil
	}
	for _, change := range changes[:written] {
		if change.Before == nil {
			err = errors.Join(err, os.Remove(change.Path))
		} else {
			err = errors.Join(err, Edit(change.Path, change.Before))
		}
	}
	slices.Sort(newDirs)
	for _, dir := range slices.Backward(newDirs) {
		_ = os.Remove(dir) // one that is not empty stays
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func stream(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is not an ordinary file; name a file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	// Staged beside its destination: the default would put secrets in the temp folder.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }()
	if err = fill(file); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// IgnoreFolder makes git ignore all of a folder, by a .gitignore inside it.
// That needs no change to a file of the user's, and holds if git comes later.
func IgnoreFolder(dir string) error {
	return addIgnoreRule(dir, "*")
}

// IgnoreFile makes git ignore a file that lies inside a repository, and does
// nothing elsewhere. The rule goes into the repository's private exclude file.
func IgnoreFile(path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			if !info.IsDir() { // a linked work tree or a submodule keeps its git files elsewhere
				return addIgnoreRule(filepath.Dir(path), "/"+escapePattern(filepath.Base(path)))
			}
			relative, _ := filepath.Rel(dir, path)
			return addLine(filepath.Join(dir, ".git", "info", "exclude"), "/"+escapePattern(filepath.ToSlash(relative)))
		}
		if dir == filepath.Dir(dir) {
			return nil
		}
	}
}

var escapePattern = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?").Replace

func addIgnoreRule(dir, rule string) error {
	return addLine(filepath.Join(dir, ".gitignore"), rule)
}

func addLine(path, line string) error {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := string(data)
	if slices.Contains(strings.Split(strings.ReplaceAll(text, "\r", ""), "\n"), line) {
		return nil
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return write(path, []byte(text+line+"\n"), 0o644)
}

// Resolve expands a leading ~ and makes a relative path start at dir.
func Resolve(path, dir string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

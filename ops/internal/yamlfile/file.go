// Package yamlfile reads users' YAML and JSON files, and changes values in
// them by splicing bytes, so that everything else stays as it was typed.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory"
)

// MaxSize is the size in bytes of the largest file that is read.
const MaxSize = 16 << 20

// File is a parsed file. It never changes, so it is safe for concurrent use.
type File struct {
	Name string
	Raw  []byte

	encoding encoding
	text     string // UTF-8 with LF and no BOM; all offsets count its bytes
	isJSON   bool
	roots    []*yaml.Node // one for each document, empty ones included
}

// Read returns the bytes of a file of at most MaxSize.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	return read(path, file)
}

// ReadFrom is Read for a stream. Its errors name no file.
func ReadFrom(r io.Reader) ([]byte, error) { return read("", r) }

func read(name string, r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(raw) > MaxSize {
		return nil, tooLarge(name)
	}
	return raw, nil
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault{"cannot be read: " + err.Error(), "check the path and its permissions"}.at(name, 0)
}

func tooLarge(name string) error {
	return fault{fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20), "split it into several files"}.at(name, 0)
}

// Parse reads all documents of a file. Its errors are *inventory.Error, and quote no value.
func Parse(name string, raw []byte) (*File, error) {
	if len(raw) > MaxSize {
		return nil, tooLarge(name)
	}
	f := &File{Name: name, Raw: raw, encoding: encodingOf(raw)}
	var lossy bool
	f.text, lossy = f.encoding.decode(raw)
	if strings.HasPrefix(strings.TrimSpace(f.text), "$ANSIBLE_VAULT;") {
		return nil, wholeVault.at(name, 1)
	}
	var text string
	text, f.isJSON = adaptJSON(f.text)
	var err error
	if f.roots, err = parseDocuments(text); err != nil {
		return nil, explain(name, text, err)
	}
	check := checker{name: name, lossy: lossy, lines: parserLines(text)}
	for _, root := range f.roots {
		if err := check.document(root); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func parseDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// Documents returns the documents that are not empty.
func (f *File) Documents() []Node {
	var documents []Node
	for i := range f.roots {
		if document := f.document(i); document.Exists() {
			documents = append(documents, document)
		}
	}
	return documents
}

func (f *File) document(i int) Node { return Node{file: f, step: i, written: f.roots[i]} }

// Text returns the file as UTF-8 with LF and no BOM. Its lines have the same numbers.
func (f *File) Text() []byte { return []byte(f.text) }

// Find returns the value of that key which starts on that line, or whose key
// does, at any depth. Without one it returns the zero Node.
func (f *File) Find(key string, line int) Node {
	return find(f.Documents(), func(n Node) bool {
		return n.step == key && (n.key.Line == line || n.written.Line == line || n.value().Line == line)
	})
}

// find returns the first match in or below nodes. It does not look into aliases.
func find(nodes []Node, matches func(Node) bool) Node {
	for _, n := range nodes {
		if matches(n) {
			return n
		}
		if n.written.Kind == yaml.AliasNode {
			continue
		}
		if found := find(append(n.members(), n.Items()...), matches); found.file != nil {
			return found
		}
	}
	return Node{}
}

// fault is a cause and its next step, yet without a place.
type fault struct{ cause, fix string }

func (f fault) at(name string, line int) error {
	return &inventory.Error{Position: inventory.Position{File: name, Line: line}, Message: f.cause, Fix: f.fix}
}

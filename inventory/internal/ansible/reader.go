package ansible

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/k3deck/k3deck/inventory/internal/vault"
)

// Reader is the way to the disk for one load. It parses and decrypts each
// file once, and remembers what it looked at. Set its fields before use.
type Reader struct {
	WorkDir      string // positions are relative to it
	Config       Config
	PasswordFile string                 // absolute
	AskPassword  func() (string, error) // may be nil
	OnSecret     func(string)           // may be nil
	// KeepEncrypted refuses to find a password, or to run sops.
	KeepEncrypted bool

	// These are written only while loading.
	documents   map[string]parsed
	varsDirs    []varsListing
	bystanders  []string
	inventories []*Inventory

	password  memo[struct{}, string]
	decrypted memo[string, []byte]
	stamps    sync.Map // path → stamp
}

type parsed struct {
	data Data
	err  error
}

// memo computes each key's result once, whichever goroutines ask for it.
type memo[K comparable, V any] struct{ results sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	result, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}

func (r *Reader) display(path string) string { return DisplayPath(r.WorkDir, path) }

func (r *Reader) read(path string) ([]byte, error) {
	r.Watch(path)
	return readBytes(path, r.display(path))
}

// readPlain returns a file's content, decrypted if it is a vault.
func (r *Reader) readPlain(path string) (raw []byte, wasEncrypted bool, err error) {
	if raw, err = r.read(path); err != nil {
		return nil, false, err
	}
	text, _ := decodeText(raw)
	if !vault.IsEncrypted(text) {
		return raw, false, nil
	}
	raw, err = r.decrypt(string(text), Position{r.display(path), 1}, "the file ")
	return raw, true, err
}

// load reads a file with parse, unless it has been read before.
func (r *Reader) load(path string, parse func(raw []byte, name string) (Data, error)) (Data, error) {
	if known, ok := r.documents[path]; ok {
		return known.data, known.err
	}
	var data Data
	raw, wasEncrypted, err := r.readPlain(path)
	if err == nil {
		data, err = parse(raw, r.display(path))
	}
	if err == nil {
		data = r.withSOPS(path, data)
	}
	if wasEncrypted {
		data.secret = true
		r.tellSecrets(data, false)
	}
	if r.documents == nil {
		r.documents = map[string]parsed{}
	}
	r.documents[path] = parsed{data, err}
	return data, err
}

// stamp is enough of a path's state to notice a change.
type stamp struct {
	mode     fs.FileMode
	exists   bool
	size     int64
	modified int64
	names    string
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	if !info.IsDir() {
		return stamp{mode: info.Mode(), exists: true, size: info.Size(), modified: info.ModTime().UnixNano()}
	}
	// A folder's time also changes with an editor's swap files, so its names are compared.
	entries, _ := os.ReadDir(path)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return stamp{mode: info.Mode(), exists: true, names: strings.Join(slices.DeleteFunc(names, isHidden), "/")}
}

// Watch makes Changed notice a change to path, which need not exist.
func (r *Reader) Watch(path string) {
	if _, known := r.stamps.Load(path); !known {
		r.stamps.LoadOrStore(path, stampOf(path))
	}
}

// Changed reports whether loading again could give another result. It never
// does once a pipe was read, as that cannot be read twice.
func (r *Reader) Changed() bool {
	changed := false
	for path, before := range r.stamps.Range {
		if before.(stamp).isStream() {
			return false
		}
		changed = changed || stampOf(path.(string)) != before
	}
	return changed
}

func (s stamp) isStream() bool {
	return s.mode&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeCharDevice) != 0
}

// IsStream reports whether path is standard input or a pipe, which has no folder of its own.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

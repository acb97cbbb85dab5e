package sim

import (
	"io"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// Repository is one on a simulated Git host.
type Repository struct {
	fleet    *Fleet
	host     string
	objects  *memory.Storage
	branches map[string]plumbing.Hash
	gitAccess
	// protected is a hook's message by the branch.
	protected  map[string]string
	beforePush func()
	requests   []string
}

func repositoryKey(host, path string) string {
	return strings.ToLower(host) + "/" + strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}

// Repository takes an address such as git.example.com/fleet.git, and makes it, empty,
// on first use. It is the same one over SSH and HTTPS, and on every port.
func (f *Fleet) Repository(address string) *Repository {
	f.mu.Lock()
	defer f.mu.Unlock()
	host, path, _ := strings.Cut(address, "/")
	key := repositoryKey(host, path)
	if f.git == nil {
		f.git = map[string]*Repository{}
	}
	if f.git[key] == nil {
		f.git[key] = &Repository{fleet: f, host: strings.ToLower(host), objects: memory.NewStorage(), branches: map[string]plumbing.Hash{}, protected: map[string]string{},
			gitAccess: gitAccess{deployKeys: map[string]bool{}, users: map[string]gitUser{}}}
	}
	return f.git[key]
}

func (r *Repository) locked(do func()) {
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	do()
}

// Commit is somebody else's push of some files, by their paths. It returns the hash.
func (r *Repository) Commit(branch string, files map[string]string) (hash string) {
	r.locked(func() {
		all := r.filesOn(branch)
		maps.Copy(all, files)
		hash = r.commit(branch, "Change "+strings.Join(slices.Sorted(maps.Keys(files)), ", "), all)
	})
	return hash
}

// Remove is somebody else's push that deletes files. It returns the hash.
func (r *Repository) Remove(branch string, paths ...string) (hash string) {
	r.locked(func() {
		all := r.filesOn(branch)
		maps.DeleteFunc(all, func(path, _ string) bool { return slices.Contains(paths, path) })
		hash = r.commit(branch, "Remove "+strings.Join(paths, ", "), all)
	})
	return hash
}

// Files returns those at the tip of a branch, by their paths.
func (r *Repository) Files(branch string) (files map[string]string) {
	r.locked(func() { files = r.filesOn(branch) })
	return files
}

// Log lists the subjects of a branch's commits, newest first.
func (r *Repository) Log(branch string) (subjects []string) {
	r.locked(func() {
		for _, commit := range r.history(r.branches[branch]) {
			subject, _, _ := strings.Cut(commit.Message, "\n")
			subjects = append(subjects, subject)
		}
	})
	return subjects
}

// Protect has a pre-receive hook refuse every push to a branch with a message. An empty one lifts that.
func (r *Repository) Protect(branch, message string) {
	r.locked(func() { r.protected[branch] = message })
}

// BeforePush has hook called, unlocked, between the advertisement and the update of each push.
func (r *Repository) BeforePush(hook func()) { r.locked(func() { r.beforePush = hook }) }

// Requests lists what the operator's machine was let in for, in order: list, fetch (with a depth), clone, check-push and push.
func (r *Repository) Requests() (requests []string) {
	r.locked(func() { requests = slices.Clone(r.requests) })
	return requests
}

// history follows first parents, newest first.
func (r *Repository) history(tip plumbing.Hash) (commits []*gitobject.Commit) {
	for commit, err := gitobject.GetCommit(r.objects, tip); err == nil; commit, err = commit.Parent(0) {
		commits = append(commits, commit)
	}
	return commits
}

func (r *Repository) filesOn(branch string) map[string]string {
	files := map[string]string{}
	if commit, err := gitobject.GetCommit(r.objects, r.branches[branch]); err == nil {
		_ = must(commit.Files()).ForEach(func(file *gitobject.File) error {
			files[file.Name] = must(file.Contents())
			return nil
		})
	}
	return files
}

// commit makes files the whole of a branch. Its date is fixed, so that the same past has the same hashes.
func (r *Repository) commit(branch, subject string, files map[string]string) string {
	author := gitobject.Signature{Name: "Somebody", Email: "somebody@example.com", When: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)}
	commit := &gitobject.Commit{Author: author, Committer: author, Message: subject + "\n", TreeHash: r.writeTree(files)}
	if parent, exists := r.branches[branch]; exists {
		commit.ParentHashes = []plumbing.Hash{parent}
	}
	r.branches[branch] = r.writeObject(commit.Encode)
	return r.branches[branch].String()
}

func (r *Repository) writeTree(files map[string]string) plumbing.Hash {
	tree, folders := &gitobject.Tree{}, map[string]map[string]string{}
	for path, text := range files {
		switch name, rest, isBelow := strings.Cut(path, "/"); {
		case !isBelow:
			tree.Entries = append(tree.Entries, gitobject.TreeEntry{Name: name, Mode: filemode.Regular, Hash: r.writeObject(func(blob plumbing.EncodedObject) error {
				blob.SetType(plumbing.BlobObject)
				_, err := io.WriteString(must(blob.Writer()), text)
				return err
			})})
		case folders[name] == nil:
			folders[name] = map[string]string{rest: text}
		default:
			folders[name][rest] = text
		}
	}
	for name, below := range folders {
		tree.Entries = append(tree.Entries, gitobject.TreeEntry{Name: name, Mode: filemode.Dir, Hash: r.writeTree(below)})
	}
	sort.Sort(gitobject.TreeEntrySorter(tree.Entries))
	return r.writeObject(tree.Encode)
}

func (r *Repository) writeObject(encode func(plumbing.EncodedObject) error) plumbing.Hash {
	encoded := &plumbing.MemoryObject{}
	must(encoded, encode(encoded))
	return must(r.objects.SetEncodedObject(encoded))
}

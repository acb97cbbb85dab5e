package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// Change is what a commit does.
type Change struct {
	Author, Email, Message string
	// Files are written whole, by their paths.
	Files map[string]string
}

// Commit is a change on top of a snapshot, ready to be pushed.
type Commit struct {
	parent *Snapshot
	hash   plumbing.Hash
	// added lists the objects that the remote may lack.
	added []plumbing.Hash
}

// ID is the commit's hash.
func (c *Commit) ID() string { return c.hash.String() }

// With makes the commit in memory. It refuses to replace a folder, link or submodule, or to write through one of the last two.
func (s *Snapshot) With(change Change) (*Commit, error) {
	c := &Commit{parent: s}
	tree, err := c.writeTree(s.tree, "", change.Files)
	if err != nil {
		return nil, err
	}
	author := object.Signature{Name: change.Author, Email: change.Email, When: time.Now()}
	commit := &object.Commit{Author: author, Committer: author, Message: change.Message + "\n", TreeHash: tree}
	if s.Commit != "" {
		commit.ParentHashes = []plumbing.Hash{plumbing.NewHash(s.Commit)}
	}
	c.hash, err = c.add(commit.Encode)
	return c, err
}

func (c *Commit) add(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	if !slices.Contains(c.added, encoded.Hash()) {
		c.added = append(c.added, encoded.Hash())
	}
	return c.parent.store.SetEncodedObject(encoded)
}

// writeTree takes the files by their paths from dir. A zero base is a new folder.
func (c *Commit) writeTree(base plumbing.Hash, dir string, files map[string]string) (plumbing.Hash, error) {
	entries := map[string]object.TreeEntry{}
	if !base.IsZero() {
		tree, err := object.GetTree(c.parent.store, base)
		if err != nil {
			return base, err
		}
		for _, entry := range tree.Entries {
			entries[entry.Name] = entry
		}
	}
	folders := map[string]map[string]string{}
	for name, text := range files {
		first, rest, isBelow := strings.Cut(name, "/")
		entry, exists := entries[first]
		var err error
		switch {
		case exists && isBelow && entry.Mode != filemode.Dir:
			err = fmt.Errorf("%s is a file, a link or a submodule, not a folder", path.Join(dir, first))
		case exists && !isBelow && !isOrdinary(entry.Mode):
			err = fmt.Errorf("%s is a folder, a link or a submodule, not a file", path.Join(dir, first))
		case isBelow && folders[first] == nil:
			folders[first] = map[string]string{rest: text}
		case isBelow:
			folders[first][rest] = text
		default:
			entry.Hash, err = c.add(blob(text))
			entries[first] = object.TreeEntry{Name: first, Mode: cmp.Or(entry.Mode, filemode.Regular), Hash: entry.Hash}
		}
		if err != nil {
			return base, err
		}
	}
	for name, below := range folders {
		hash, err := c.writeTree(entries[name].Hash, path.Join(dir, name), below)
		if err != nil {
			return base, err
		}
		entries[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash}
	}
	sorted := slices.SortedFunc(maps.Values(entries), func(a, b object.TreeEntry) int { return strings.Compare(sortName(a), sortName(b)) })
	return c.add((&object.Tree{Entries: sorted}).Encode)
}

// sortName is what git orders a tree by.
func sortName(entry object.TreeEntry) string {
	if entry.Mode == filemode.Dir {
		return entry.Name + "/"
	}
	return entry.Name
}

func blob(text string) func(plumbing.EncodedObject) error {
	return func(encoded plumbing.EncodedObject) error {
		encoded.SetType(plumbing.BlobObject)
		content, err := encoded.Writer()
		if err == nil {
			_, err = io.WriteString(content, text)
		}
		return err
	}
}

// CheckPush finds a user who may only read. A protected branch shows only in Push.
func (r Remote) CheckPush(ctx context.Context) error {
	talk, _, err := r.open(ctx, receivePack, listTimeout)
	if err == nil {
		talk.end()
	}
	return err
}

// Push moves the branch from the commit's parent to the commit. If it is no longer there, the error is ErrMoved.
func (r Remote) Push(ctx context.Context, c *Commit) error {
	talk, refs, err := r.open(ctx, receivePack, transferTimeout)
	if err != nil {
		return err
	}
	defer talk.end()
	if c.isOvertaken(refs) {
		return ErrMoved
	}
	request := packp.NewReferenceUpdateRequest()
	request.Capabilities = refs.agree(capability.ReportStatus, capability.Sideband64k)
	request.Commands = []*packp.Command{{Name: branchRef(c.parent.branch), Old: plumbing.NewHash(c.parent.Commit), New: c.hash}}
	var encoded bytes.Buffer
	if err := request.Encode(&encoded); err != nil {
		return err
	}
	if _, err := packfile.NewEncoder(&encoded, c.parent.store, false).Encode(c.added, 0); err != nil {
		return err
	}
	answer, err := talk.send(encoded.Bytes())
	if err != nil {
		return err
	}
	var hooks strings.Builder
	status := packp.NewReportStatus()
	if err := status.Decode(demux(io.LimitReader(answer, maxAdvertisement), request.Capabilities, &hooks)); err != nil {
		return talk.explain(err)
	}
	if status.Error() == nil {
		return nil
	}
	// Servers have no common word for a lost race.
	if refs, err := r.List(ctx); err == nil && c.isOvertaken(refs) {
		return ErrMoved
	}
	reason := status.UnpackStatus
	if reason == "ok" {
		reason = status.CommandStatuses[0].Status
	}
	return fmt.Errorf("%w (it says: %s)", ErrPushRefused, strings.TrimSuffix(fmt.Sprintf("%s: %.*s", reason, maxComplaint, oneLine(hooks.String())), ": "))
}

func (c *Commit) isOvertaken(refs Refs) bool {
	tip, err := refs.Tip(c.parent.branch)
	return err != nil || tip != c.parent.Commit
}

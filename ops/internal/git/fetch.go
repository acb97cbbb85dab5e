package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/storage/memory"
)

const maxPack = 128 << 20

// Snapshot is the tip of a branch, with no history.
type Snapshot struct {
	// Commit is empty in a repository with no branch.
	Commit string
	// Files has the ordinary files by their paths. Links and submodules are left out.
	Files  map[string]string
	branch string
	store  *memory.Storage
	tree   plumbing.Hash
}

// Fetch downloads the one commit at the tip.
func (r Remote) Fetch(ctx context.Context, branch string) (*Snapshot, error) {
	talk, refs, err := r.open(ctx, uploadPack, transferTimeout)
	if err != nil {
		return nil, err
	}
	defer talk.end()
	s := &Snapshot{Files: map[string]string{}, branch: branch, store: memory.NewStorage()}
	if s.Commit, err = refs.Tip(branch); err != nil || s.Commit == "" {
		return s, err
	}
	request := packp.NewUploadRequest()
	request.Wants = []plumbing.Hash{plumbing.NewHash(s.Commit)}
	// Azure DevOps refuses a client without multi_ack, which changes nothing for one that has no commits.
	request.Capabilities = refs.agree(capability.MultiACK, capability.Sideband64k, capability.OFSDelta, capability.Shallow, capability.NoProgress)
	if request.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
	}
	var encoded bytes.Buffer
	if err := cmp.Or(request.Encode(&encoded), pktline.NewEncoder(&encoded).EncodeString("done\n")); err != nil {
		return nil, err
	}
	answer, err := talk.send(encoded.Bytes())
	if err != nil {
		return nil, err
	}
	if err := s.readPack(answer, request.Capabilities); errors.Is(err, ErrTooLarge) {
		return nil, err
	} else if err != nil {
		return nil, talk.explain(err)
	}
	commit, err := object.GetCommit(s.store, request.Wants[0])
	if err != nil {
		return nil, err
	}
	s.tree = commit.TreeHash
	return s, s.readTree(s.tree, "")
}

func (s *Snapshot) readPack(answer io.Reader, agreed *capability.List) error {
	// The list of shallow commits comes first, and NAK ends it.
	for lines := pktline.NewScanner(answer); !bytes.HasPrefix(lines.Bytes(), []byte("NAK")); {
		if !lines.Scan() {
			return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
		}
	}
	limited := &io.LimitedReader{R: demux(answer, agreed, io.Discard), N: maxPack}
	err := packfile.UpdateObjectStorage(s.store, limited)
	if limited.N == 0 {
		return ErrTooLarge
	}
	return err
}

// demux parts the data from the server's messages.
func demux(answer io.Reader, agreed *capability.List, messages io.Writer) io.Reader {
	if !agreed.Supports(capability.Sideband64k) {
		return answer
	}
	data := sideband.NewDemuxer(sideband.Sideband64k, answer)
	data.Progress = messages
	return data
}

func (s *Snapshot) readTree(hash plumbing.Hash, dir string) error {
	tree, err := object.GetTree(s.store, hash)
	if err != nil {
		return err
	}
	for _, entry := range tree.Entries {
		switch name := path.Join(dir, entry.Name); {
		case entry.Mode == filemode.Dir:
			err = s.readTree(entry.Hash, name)
		case isOrdinary(entry.Mode):
			var file *object.File
			if file, err = tree.TreeEntryFile(&entry); err == nil {
				s.Files[name], err = file.Contents()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isOrdinary(mode filemode.FileMode) bool { return mode.IsFile() && mode != filemode.Symlink }

// Below returns the files in and below a folder, by their whole paths. "." is the top.
func (s *Snapshot) Below(dir string) map[string]string {
	files := map[string]string{}
	for name, text := range s.Files {
		if dir == "." || strings.HasPrefix(name, dir+"/") {
			files[name] = text
		}
	}
	return files
}

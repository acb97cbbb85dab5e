// Package git reads the tip of a branch and adds a commit to it, in memory and
// with no git program. It cannot force a push: each names the commit that it follows.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const (
	uploadPack, receivePack = "git-upload-pack", "git-receive-pack"

	listTimeout     = 30 * time.Second
	transferTimeout = 5 * time.Minute
	// maxAdvertisement holds some 400,000 refs.
	maxAdvertisement = 32 << 20
)

// What went wrong, for errors.Is. Any other error is one of the network or of the protocol.
var (
	ErrLoginRefused = remote.ErrLoginRefused
	ErrNoRepository = errors.New("there is no such repository, or this user may not see it")
	ErrNoBranch     = errors.New("it has no branch")
	ErrPushRefused  = errors.New("the push was refused")
	ErrMoved        = errors.New("somebody else has pushed meanwhile")
	ErrTooLarge     = fmt.Errorf("the files of the branch have more than %d MiB, packed", maxPack>>20)
)

// Login is who asks. The first three fields are for SSH, and the others for HTTPS.
type Login struct {
	KeyFile, KeySetting string
	OnlyKey             ssh.Signer

	Username, Password, BearerToken string
	// CA is trusted besides this machine's authorities.
	CA string
}

// Remote is a repository, with the ways to reach it.
type Remote struct {
	URL URL
	Login
	Start     remote.Starter
	Transport http.RoundTripper
	// Relay, if set, connects where this machine cannot.
	Relay remote.Dial
}

// conversation is one use of a service: the server lists its refs, and then answers at most one request.
type conversation interface {
	advertisement() io.Reader
	send(request []byte) (io.Reader, error)
	hostKeys() []ssh.PublicKey
	// explain turns a failure to read into what the server had to say.
	explain(err error) error
	end()
}

// Refs is a listing of the remote.
type Refs struct {
	advertised *packp.AdvRefs
	// HostKeys are those of an SSH server that can be trusted. Some may repeat.
	HostKeys []ssh.PublicKey
}

// Tip is the commit at the head of a branch. It is empty in a repository with no branch at all.
func (r Refs) Tip(branch string) (string, error) {
	if hash, found := r.advertised.References[branchRef(branch).String()]; found {
		return hash.String(), nil
	}
	var branches []string
	for _, name := range slices.Sorted(maps.Keys(r.advertised.References)) {
		if short, isBranch := strings.CutPrefix(name, "refs/heads/"); isBranch {
			branches = append(branches, short)
		}
	}
	if len(branches) > 5 {
		branches = append(branches[:4], fmt.Sprintf("and %d more", len(branches)-4))
	}
	if len(branches) > 0 {
		return "", fmt.Errorf("%w %s, only %s", ErrNoBranch, branch, strings.Join(branches, ", "))
	}
	return "", nil
}

func branchRef(branch string) plumbing.ReferenceName { return plumbing.NewBranchReferenceName(branch) }

// ValidBranch reports whether git would take the name.
func ValidBranch(branch string) bool { return branch != "HEAD" && branchRef(branch).Validate() == nil }

// agree picks those of the capabilities that the server has.
func (r Refs) agree(wanted ...capability.Capability) *capability.List {
	agreed := capability.NewList()
	for _, name := range wanted {
		if r.advertised.Capabilities.Supports(name) {
			_ = agreed.Set(name) // none takes an argument
		}
	}
	return agreed
}

// open starts a service and reads its refs. The caller ends the conversation.
func (r Remote) open(ctx context.Context, service string, limit time.Duration) (conversation, Refs, error) {
	start := r.openHTTPS
	if r.URL.IsSSH() {
		start = r.openSSH
	}
	talk, err := start(ctx, service, limit)
	if err != nil {
		return nil, Refs{}, err
	}
	advertised := packp.NewAdvRefs()
	if err := advertised.Decode(io.LimitReader(talk.advertisement(), maxAdvertisement)); err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs) {
		defer talk.end()
		return nil, Refs{}, talk.explain(err)
	}
	if format := advertised.Capabilities.Get(capability.ObjectFormat); len(format) > 0 && format[0] != "sha1" {
		talk.end()
		return nil, Refs{}, fmt.Errorf("its objects are named by %s, and Flux reads only sha1", format[0])
	}
	return talk, Refs{advertised, talk.hostKeys()}, nil
}

// List asks for the refs, and for no object.
func (r Remote) List(ctx context.Context) (Refs, error) {
	talk, refs, err := r.open(ctx, uploadPack, listTimeout)
	if err == nil {
		talk.end()
	}
	return refs, err
}

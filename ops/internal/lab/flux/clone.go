//go:build lab

package main

import (
	"context"
	"os"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/go-git/go-git/v5/storage/memory"
	"golang.org/x/crypto/ssh/knownhosts"
)

const (
	cloneTimeout = 8 * time.Second
	// knownHostsFile is in the one folder that every container may write to.
	knownHostsFile = "/dev/shm/known_hosts"
)

// clone is a fluxstandin.Fetch with go-git's own client, as Flux uses it. It knows nothing but the Secret.
func clone(url, branch string, secret map[string][]byte) (string, map[string]string, error) {
	auth, err := login(url, secret)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), cloneTimeout)
	defer cancel()
	repository, err := git.CloneContext(ctx, memory.NewStorage(), nil, &git.CloneOptions{URL: url, Auth: auth, CABundle: secret["ca.crt"],
		ReferenceName: plumbing.NewBranchReferenceName(branch), SingleBranch: true, Depth: 1, Tags: git.NoTags})
	if err != nil {
		return "", nil, err
	}
	head, err := repository.Head()
	if err != nil {
		return "", nil, err
	}
	commit, err := repository.CommitObject(head.Hash())
	if err != nil {
		return "", nil, err
	}
	entries, err := commit.Files()
	if err != nil {
		return "", nil, err
	}
	files := map[string]string{}
	err = entries.ForEach(func(file *object.File) (err error) {
		files[file.Name], err = file.Contents()
		return err
	})
	return commit.Hash.String(), files, err
}

func login(url string, secret map[string][]byte) (transport.AuthMethod, error) {
	endpoint, err := transport.NewEndpoint(url)
	switch {
	case err != nil:
		return nil, err
	case endpoint.Protocol == "ssh":
		return sshLogin(endpoint.User, secret)
	case len(secret["bearerToken"]) > 0:
		return &githttp.TokenAuth{Token: string(secret["bearerToken"])}, nil
	}
	return &githttp.BasicAuth{Username: string(secret["username"]), Password: string(secret["password"])}, nil
}

// sshLogin leaves the order of host keys to Go, so the server may show a type that known_hosts lacks.
func sshLogin(user string, secret map[string][]byte) (transport.AuthMethod, error) {
	keys, err := gitssh.NewPublicKeys(user, secret["identity"], string(secret["password"]))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(knownHostsFile, secret["known_hosts"], 0o600); err != nil {
		return nil, err
	}
	keys.HostKeyCallback, err = knownhosts.New(knownHostsFile)
	return keys, err
}

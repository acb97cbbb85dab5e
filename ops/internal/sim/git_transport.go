package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

const (
	// gitAccount is a Git host's only user.
	gitAccount = "git"
	gitLatency = 100 * time.Millisecond
)

var (
	gitCommand = regexp.MustCompile(`^(git-upload-pack|git-receive-pack) '((?:[^'!]|'\\['!]')+)'$`)
	gitPath    = regexp.MustCompile(`^(/.+)/(info/refs|git-upload-pack|git-receive-pack)$`)
)

// StartSSH is a remote.Starter for the Git hosts. An account with no OnlyKey is the operator's.
func (f *Fleet) StartSSH(ctx context.Context, account remote.Account, command string) (*remote.Program, error) {
	if err := f.pause(ctx, gitLatency); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var service, path string
	if words := gitCommand.FindStringSubmatch(command); words != nil {
		service, path = words[1], strings.NewReplacer(`'\''`, "'", `'\!'`, "!").Replace(words[2])
	}
	r, err := f.findRepository(account.Host, path)
	isOperator, complaint := account.OnlyKey == nil, ""
	switch {
	case err != nil:
		return nil, err
	case r != nil && r.downFromOperator:
		return nil, errGitHostDown
	case account.User != gitAccount, isOperator && r != nil && r.operatorMayNotRead, !isOperator && (r == nil || !r.acceptsKey(account.OnlyKey.PublicKey())):
		return nil, fmt.Errorf("%w for %s@%s", remote.ErrLoginRefused, account.User, account.Host)
	case service == "":
		complaint = "fatal: unrecognized command"
	case r == nil:
		complaint = "ERROR: Repository not found."
	case service == receivePack && !isOperator:
		complaint = "ERROR: The key you are authenticating with has been marked as read only."
	case service == receivePack && r.operatorMayNotPush:
		complaint = "ERROR: Permission to " + strings.Trim(path, "/") + " denied."
	}
	if complaint != "" {
		return startProgram(nil, func(io.Reader, io.Writer) error { return errors.New(complaint) }), nil
	}
	refs := r.advertise(service)
	return startProgram([]ssh.PublicKey{r.hostKey()}, func(stdin io.Reader, stdout io.Writer) error {
		if _, err := stdout.Write(refs); err != nil {
			return err
		}
		return r.answer(service, stdin, stdout)
	}), nil
}

// startProgram has an error of run's go to standard error.
func startProgram(hostKeys []ssh.PublicKey, run func(stdin io.Reader, stdout io.Writer) error) *remote.Program {
	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	fromStderr, stderr := io.Pipe()
	go func() {
		err := run(stdin, stdout)
		if _, _ = stdin.Close(), stdout.Close(); err != nil {
			fmt.Fprintln(stderr, err)
		}
		_ = stderr.Close()
	}()
	return &remote.Program{Stdin: toStdin, Stdout: fromStdout, Stderr: fromStderr, HostKeys: func() []ssh.PublicKey { return hostKeys },
		End: func() { _, _, _ = toStdin.Close(), fromStdout.Close(), fromStderr.Close() }}
}

// serveGit is Git's smart HTTP. parts are those of gitPath.
func (f *Fleet) serveGit(request *http.Request, parts []string) (*http.Response, error) {
	if request.Body != nil {
		defer func() { _ = request.Body.Close() }()
	}
	if err := f.pause(request.Context(), gitLatency); err != nil {
		return nil, err
	}
	service, lists := parts[2], parts[2] == "info/refs"
	if lists {
		service = request.URL.Query().Get("service")
	}
	f.mu.Lock()
	r, err := f.findRepository(request.URL.Hostname(), parts[1])
	if r != nil && r.downFromOperator || err == nil && request.URL.Scheme != "https" {
		err = errGitHostDown
	}
	status, media := r.admitHTTP(request, service, lists), "application/x-"+service
	f.mu.Unlock()
	var body bytes.Buffer
	switch {
	case err != nil:
		return nil, err
	case status != http.StatusOK:
		return reply(request, status, "", "Content-Type", "text/plain"), nil
	case lists:
		writePackets(&body, "# service="+service+"\n", "")
		r.locked(func() { body.Write(r.advertise(service)) })
		return reply(request, status, body.String(), "Content-Type", media+"-advertisement"), nil
	}
	if err := r.answer(service, request.Body, &body); err != nil {
		return reply(request, http.StatusBadRequest, err.Error(), "Content-Type", "text/plain"), nil
	}
	return reply(request, status, body.String(), "Content-Type", media+"-result"), nil
}

// admitHTTP takes a nil repository for one that does not exist.
func (r *Repository) admitHTTP(request *http.Request, service string, lists bool) (status int) {
	name, password, _ := request.BasicAuth()
	token, isBearer := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if isBearer {
		password = token
	}
	switch {
	case r == nil, service != uploadPack && service != receivePack:
		return http.StatusNotFound
	case !r.acceptsUser(name, password), name == "" && !isBearer:
		return http.StatusUnauthorized
	case service == receivePack && !r.users[name].mayPush:
		return http.StatusForbidden
	case lists && request.Method != http.MethodGet, !lists && (request.Method != http.MethodPost || request.Body == nil):
		return http.StatusMethodNotAllowed
	case !lists && request.Header.Get("Content-Type") != "application/x-"+service+"-request":
		return http.StatusUnsupportedMediaType
	}
	return http.StatusOK
}

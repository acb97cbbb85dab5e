package git

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/remote/sshhost"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

// server is a bare repository that the real git serves, with a clone for somebody else.
type server struct {
	t          *testing.T
	root, bare string
	remote     Remote
	ssh        *sshtest.Server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newServer(t *testing.T) *server {
	s := &server{t: t, root: t.TempDir()}
	for name, value := range map[string]string{"HOME": s.root, "SSH_AUTH_SOCK": "", "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": s.root} {
		t.Setenv(name, value)
	}
	s.bare = filepath.Join(s.root, "it's fleet!.git")
	s.git("init", "-q", "--bare", "-b", "main", s.bare)
	s.git("init", "-q", "-b", "main", "work")
	return s
}

func (s *server) git(args ...string) string {
	s.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir = s.root
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s *server) write(name, text string, mode os.FileMode) string {
	path := filepath.Join(s.root, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(s.t, os.WriteFile(path, []byte(text), mode))
	return path
}

// push is somebody else's, of the files written below work.
func (s *server) push(message string) {
	s.git("-C", "work", "add", "-A")
	s.git("-C", "work", "commit", "-q", "-m", message)
	s.git("-C", "work", "push", "-q", s.bare, "main")
}

func (s *server) at(address string) Remote {
	r := s.remote
	var err error
	r.URL, err = ParseURL(strings.ReplaceAll(address, " ", "%20"))
	check(s.t, err)
	return r
}

func (s *server) overSSH(hostKeys ...ssh.Signer) *server {
	private, key := sshtest.NewKey()
	block, err := ssh.MarshalPrivateKey(private, "")
	check(s.t, err)
	s.ssh, err = sshtest.Start(sshtest.Config{HostKeys: hostKeys, AuthorizedKeys: []ssh.PublicKey{key.PublicKey()},
		Exec: func(_, line string, stdin io.Reader, stdout, stderr io.Writer) int {
			words, _ := shellquote.Split(line)
			command := exec.Command("git", strings.TrimPrefix(words[0], "git-"), filepath.Join(s.root, words[1]))
			command.Stdout, command.Stderr = stdout, stderr
			input, _ := command.StdinPipe()
			go func() { _, _ = io.Copy(input, stdin); _ = input.Close() }()
			_ = command.Run()
			return command.ProcessState.ExitCode()
		}})
	check(s.t, err)
	s.t.Cleanup(s.ssh.Close)
	address := fmt.Sprint("127.0.0.1:", s.ssh.Port)
	s.write(".ssh/known_hosts", knownhosts.Line([]string{address}, s.ssh.HostKey)+"\n", 0o600)
	pool := sshhost.NewPool(sshhost.Options{ConfigFile: s.write("config", "GlobalKnownHostsFile none\n", 0o600)})
	s.t.Cleanup(pool.Close)
	s.remote = Remote{Start: pool.Start, Login: Login{KeyFile: s.write("key", string(pem.EncodeToMemory(block)), 0o600), KeySetting: "the setting"}}
	s.remote = s.at("ssh://" + address + "/" + filepath.Base(s.bare))
	return s
}

func (s *server) overHTTPS() *server {
	program, err := exec.LookPath("git")
	check(s.t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=git", "HOME=" + s.root}}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case strings.HasPrefix(r.URL.Path, "/old/"):
			http.Redirect(w, r, strings.TrimPrefix(r.URL.RequestURI(), "/old"), http.StatusMovedPermanently)
		case strings.HasPrefix(r.URL.Path, "/plain/"):
			http.Redirect(w, r, "http://"+r.Host+"/x", http.StatusFound)
		case strings.HasPrefix(r.URL.Path, "/page/"):
			_, _ = io.WriteString(w, "<html>Sign in</html>")
		case password == "reader" && strings.Contains(r.URL.String(), receivePack):
			http.Error(w, "You may only read.", http.StatusForbidden)
		case password == "reader", password == "writer", r.Header.Get("Authorization") == "Bearer token":
			backend.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	s.t.Cleanup(web.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	s.remote = Remote{Transport: fetch.NewTransport(), Login: Login{Username: "git", Password: "writer", CA: string(ca)}}
	s.remote = s.at(web.URL + "/" + filepath.Base(s.bare))
	return s
}

func eachWay(t *testing.T, test func(*testing.T, *server)) {
	t.Run("ssh", func(t *testing.T) { test(t, newServer(t).overSSH()) })
	t.Run("https", func(t *testing.T) { test(t, newServer(t).overHTTPS()) })
}

func (s *server) commit(files map[string]string) *Commit {
	s.t.Helper()
	snapshot, err := s.remote.Fetch(s.t.Context(), "main")
	check(s.t, err)
	commit, err := snapshot.With(Change{Author: "Flux", Message: "Ours", Files: files})
	check(s.t, err)
	return commit
}

func expectError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Errorf("the error is %v, want %v with %q", err, kind, texts)
	}
}

func TestAnEmptyRepositoryGetsItsBranch(t *testing.T) {
	eachWay(t, func(t *testing.T, s *server) {
		check(t, s.remote.CheckPush(t.Context()))
		commit := s.commit(map[string]string{"a/b/one": "same\n", "a/b/two": "same\n"})
		check(t, s.remote.Push(t.Context(), commit))
		s.git("-C", s.bare, "fsck", "--strict")
		if got := s.git("-C", s.bare, "log", "--format=%H %an %s", "--name-only", "main"); got != commit.ID()+" Flux Ours\n\na/b/one\na/b/two" {
			t.Errorf("the log is %q", got)
		}
	})
}

func TestACommitKeepsAllElseAndNoHistoryIsFetched(t *testing.T) {
	eachWay(t, func(t *testing.T, s *server) {
		s.write("work/a.b", "old", 0o600)
		s.push("First")
		s.write("work/a.b", "sorts before the folder a", 0o600)
		s.write("work/a/run", "#!/bin/sh", 0o700)
		s.write("work/a0", "sorts after it", 0o600)
		check(t, os.Symlink("a", filepath.Join(s.root, "work/link")))
		s.push("Second")

		commit := s.commit(map[string]string{"a/run": "new", "a/deep/file": "text"})
		if got := slices.Sorted(maps.Keys(commit.parent.Files)); !slices.Equal(got, []string{"a.b", "a/run", "a0"}) || len(commit.parent.store.Commits) != 2 {
			t.Errorf("it has %q, and %d commits with its own", got, len(commit.parent.store.Commits))
		}
		check(t, s.remote.Push(t.Context(), commit))
		s.git("-C", s.bare, "fsck", "--strict")
		if got := s.git("-C", s.bare, "ls-tree", "-r", "--format=%(objectmode) %(path)", "main"); got != "100644 a.b\n100644 a/deep/file\n100755 a/run\n100644 a0\n120000 link" {
			t.Errorf("the tree is:\n%s", got)
		}
		for name, want := range map[string]string{"link/file": "link is a file, a link or a submodule", "a0/file": "a0 is a file", "a": "a is a folder"} {
			_, err := commit.parent.With(Change{Files: map[string]string{name: "x"}})
			expectError(t, err, nil, want)
		}
		_, err := s.remote.Fetch(t.Context(), "master")
		expectError(t, err, ErrNoBranch, "master, only main")
	})
}

func TestAPushNeverReplacesAnothers(t *testing.T) {
	eachWay(t, func(t *testing.T, s *server) {
		onNothing := s.commit(map[string]string{"ours": "1"})
		s.write("work/theirs", "1", 0o600)
		s.push("First")
		expectError(t, s.remote.Push(t.Context(), onNothing), ErrMoved)

		// The branch moves after the server has listed its refs.
		s.write("work/theirs", "2", 0o600)
		s.push("Second")
		second := s.git("-C", s.bare, "rev-parse", "main")
		s.git("-C", s.bare, "update-ref", "refs/heads/main", "main~")
		hook := s.write(filepath.Base(s.bare)+"/hooks/pre-receive", "#!/bin/sh\nenv -u GIT_QUARANTINE_PATH git update-ref refs/heads/main "+second+"\n", 0o700)
		expectError(t, s.remote.Push(t.Context(), s.commit(map[string]string{"ours": "1"})), ErrMoved)

		check(t, os.WriteFile(hook, []byte("#!/bin/sh\necho main is protected >&2; exit 1\n"), 0o700))
		expectError(t, s.remote.Push(t.Context(), s.commit(map[string]string{"ours": "1"})), ErrPushRefused, "pre-receive hook declined: main is protected")
		if got := s.git("-C", s.bare, "rev-parse", "main"); got != second {
			t.Errorf("main is at %s, want %s", got, second)
		}
	})
}

func TestWhatAnSSHServerRefuses(t *testing.T) {
	s := newServer(t).overSSH()
	_, err := s.at("ssh://" + s.remote.URL.Host() + "/missing.git").List(t.Context())
	expectError(t, err, ErrNoRepository, "does not appear to be a git repository")

	// The operator's connection is open, and must not answer for another key.
	stranger := s.remote
	_, stranger.OnlyKey = sshtest.NewKey()
	offered := len(s.ssh.Seen().KeysOffered)
	_, err = stranger.List(t.Context())
	if expectError(t, err, ErrLoginRefused); len(s.ssh.Seen().KeysOffered) != offered+1 {
		t.Errorf("it offered %d keys", len(s.ssh.Seen().KeysOffered)-offered)
	}
	stranger.OnlyKey, stranger.KeyFile = nil, filepath.Join(s.root, "absent")
	_, err = stranger.List(t.Context())
	expectError(t, err, ErrLoginRefused, "absent does not exist", "name the right one in the setting")
}

func TestOnlyHostKeysThatCanBeTrustedAreHandedOn(t *testing.T) {
	newKey := func() ssh.Signer {
		private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check(t, err)
		key, err := ssh.NewSignerFromKey(private)
		check(t, err)
		return key
	}
	_, shown := sshtest.NewKey()
	recorded, revoked := newKey(), newKey()
	s := newServer(t).overSSH(shown, recorded)
	line := func(key ssh.Signer) string {
		return knownhosts.Line([]string{s.remote.URL.Host()}, key.PublicKey()) + "\n"
	}

	s.write(".ssh/known_hosts", "", 0o600)
	_, err := s.remote.List(t.Context())
	expectError(t, err, nil, "is not known", "--accept-new-host-keys")

	s.write(".ssh/known_hosts", line(shown)+line(recorded)+line(revoked)+"@revoked "+line(revoked), 0o600)
	refs, err := s.remote.List(t.Context())
	check(t, err)
	got := map[string]bool{}
	for _, key := range refs.HostKeys {
		got[ssh.FingerprintSHA256(key)] = true
	}
	if !maps.Equal(got, map[string]bool{ssh.FingerprintSHA256(shown.PublicKey()): true, ssh.FingerprintSHA256(recorded.PublicKey()): true}) {
		t.Errorf("the keys are %v", got)
	}
}

func TestWhatAnHTTPSServerRefuses(t *testing.T) {
	s := newServer(t).overHTTPS()
	base := "https://" + s.remote.URL.Host()
	with := func(change func(*Remote)) Remote {
		r := s.remote
		change(&r)
		return r
	}
	for _, c := range []struct {
		remote Remote
		kind   error
		text   string
	}{
		{with(func(r *Remote) { r.Password = "wrong" }), ErrLoginRefused, "401"},
		{with(func(r *Remote) { r.Password = "reader" }), ErrPushRefused, "403 Forbidden: You may only read."},
		{with(func(r *Remote) { r.CA = "" }), nil, "unknown authority"},
		{s.at(base + "/missing.git"), ErrNoRepository, "404"},
		{s.at(base + "/page/x.git"), ErrNoRepository, "answers with a page"},
		{s.at(base + "/plain/x.git"), nil, "it redirects to http://"},
	} {
		expectError(t, c.remote.CheckPush(t.Context()), c.kind, c.text)
	}
	s.remote.Login = Login{BearerToken: "token", CA: s.remote.CA}
	s.remote = s.at(base + "/old/" + filepath.Base(s.bare))
	check(t, s.remote.Push(t.Context(), s.commit(map[string]string{"moved": "1"})))
}

func TestASilentServerDoesNotOutlastTheCaller(t *testing.T) {
	s := newServer(t).overSSH()
	ctx, cancel := context.WithCancelCause(t.Context())
	talk, _, err := s.remote.open(ctx, uploadPack, listTimeout)
	check(t, err)
	defer talk.end()
	s.ssh.Freeze()
	answer, err := talk.send([]byte("0000"))
	check(t, err)
	cancel(net.ErrClosed)
	_, err = io.ReadAll(answer)
	expectError(t, talk.explain(err), net.ErrClosed)
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"git@example.com:team/fleet.git":        "ssh://git@example.com/team/fleet.git",
		"https://me:hunter22@example.com/a.git": "credentials", "https://hunter22@example.com/a.git": "credentials", "me:hunter22@example.com/a.git": "neither",
		"http://example.com/a.git": "neither", "example.com/a.git": "neither", "ssh://example.com/": "path", "ssh://example.com:0/a": "port",
		"ssh://git@example.com:team/a.git": "not a repository's address", "ssh://example.com/a%0Ab": "not a repository's address",
	} {
		_, err := ParseURL(text)
		if expectError(t, err, nil, want); err != nil && strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%v quotes the password", err)
		}
	}
	ours, err := ParseURL("ssh://Example.com/team/fleet")
	check(t, err)
	for text, want := range map[string][2]bool{
		"ssh://git@example.com:22/team/fleet.git/": {true, true}, "https://example.com/team/fleet.git": {false, true}, "ssh://me@example.com/team/fleet": {false, true},
		"ssh://git@example.com:2222/team/fleet": {false, false}, "ssh://git@example.com/team/other": {false, false},
	} {
		other, err := ParseURL(text)
		if check(t, err); [2]bool{ours.Is(text), ours.SameRepository(other)} != want {
			t.Errorf("%s: is it the address, and the repository? want %v", text, want)
		}
	}
}

//go:build lab

package lab

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	// gitHost is reached by nodes and pods, and not by the operator.
	gitHost = "198.51.100.2"
	gitHome = "/srv/git"
	// The secrets of the HTTPS users operator and reader.
	writingToken, readingToken = "lab-git-writes", "lab-git-reads"
)

var (
	gitKeyFile = filepath.Join(runDir, "git_key") // the operator's, which may push
	gitCAFile  = filepath.Join(runDir, "git_ca.crt")
)

// repository is a bare one on the bastion, by its name.
type repository string

// newRepository makes an empty one. It goes when the test ends, and so do all deploy keys.
func newRepository(t testing.TB, name string) repository {
	t.Helper()
	r := repository(name)
	t.Cleanup(func() { asGit(t, "", "rm -rf "+r.dir()); removeDeployKeys(t) })
	asGit(t, "", "git init -q --bare "+r.dir())
	return r
}

func (r repository) dir() string      { return gitHome + "/" + string(r) + ".git" }
func (r repository) sshURL() string   { return "ssh://git@" + gitHost + ":2222" + r.dir() }
func (r repository) httpsURL() string { return "https://" + gitHost + ":8443/" + path.Base(r.dir()) }

// asGit runs a script on the bastion as the Git server's user.
func asGit(t testing.TB, stdin, script string, args ...string) string {
	t.Helper()
	return mustLab(t, stdin, append([]string{"on", "bastion", "setpriv", "--reuid=git", "--regid=git", "--clear-groups", "--reset-env", "env", "-C", gitHome,
		"GIT_AUTHOR_NAME=Other", "GIT_COMMITTER_NAME=Other", "EMAIL=other@example.com", "sh", "-ec", script, "sh"}, args...)...)
}

// git runs the real program in the repository.
func (r repository) git(t testing.TB, args ...string) string {
	t.Helper()
	return asGit(t, "", "exec git -C "+r.dir()+` "$@" 2>&1`, args...)
}

func (r repository) tip(t testing.TB) string { return r.git(t, "rev-parse", "main") }

// pushScript adds a commit to main from a clone. It takes pairs of a path and a content.
func (r repository) pushScript() string {
	return `work=$(mktemp -d); cd "$work"; git clone -q ` + r.dir() + ` . 2>/dev/null
		while [ $# -gt 0 ]; do mkdir -p "$(dirname "$1")"; printf %s "$2" >"$1"; shift 2; done
		git add -A; git commit -qm "Somebody else's change"; git push -q origin HEAD:main; rm -rf "$work"`
}

// push is somebody else's commit of these files.
func (r repository) push(t testing.TB, files map[string]string) {
	t.Helper()
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		pairs = append(pairs, name, files[name])
	}
	asGit(t, "", r.pushScript(), pairs...)
}

// setHook installs a shell script as one of git's hooks, until the test ends.
func (r repository) setHook(t testing.TB, name, script string) {
	t.Helper()
	file := r.dir() + "/hooks/" + name
	t.Cleanup(func() { asGit(t, "", "rm -f "+file) })
	asGit(t, "#!/bin/sh\n"+script+"\n", "cat >"+file+"; chmod +x "+file)
}

// expectLog checks the subjects on main, oldest first, and that git finds no fault in any object.
func (r repository) expectLog(t testing.TB, subjects ...string) {
	t.Helper()
	if got, want := r.git(t, "log", "--all", "--reverse", "--format=%s"), strings.Join(subjects, "\n"); got != want {
		t.Fatalf("the commits are:\n%s\nwant:\n%s", got, want)
	}
	if faults := r.git(t, "fsck", "--strict", "--no-dangling"); faults != "" && len(subjects) > 0 {
		t.Fatalf("git fsck says: %s", faults)
	}
}

// addDeployKey lets a key read every repository.
func addDeployKey(t testing.TB, line string) {
	t.Helper()
	asGit(t, `restrict,command="gate deploy" `+line+"\n", "cat >>.ssh/authorized_keys")
}

func removeDeployKeys(t testing.TB) {
	t.Helper()
	asGit(t, "", "sed -i '/gate deploy/d' .ssh/authorized_keys")
}

// gitRequests returns what a user asked of the Git server while do ran. Each
// conversation is its service, and "pack" follows if objects were sent.
func gitRequests(t testing.TB, user string, do func()) []string {
	t.Helper()
	asGit(t, "", ": >requests")
	do()
	return strings.Fields(asGit(t, "", `sed -n "s/^$1 //p" requests`, user))
}

// expectOneListing checks that do asks for the refs once, as the operator, and for nothing else.
func expectOneListing(t testing.TB, do func()) {
	t.Helper()
	if got := gitRequests(t, "operator", do); !slices.Equal(got, []string{"git-upload-pack"}) {
		t.Fatalf("the Git server saw %q, want one listing", got)
	}
}

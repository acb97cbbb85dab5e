package sim

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// gitAccess is who may reach and use a repository.
type gitAccess struct {
	// deployKeys and refusals are by fingerprint. refusals is nil unless somebody is adding keys.
	deployKeys  map[string]bool
	refusals    map[string]int
	acceptAfter int
	users       map[string]gitUser

	operatorMayNotRead, operatorMayNotPush bool
	downFromOperator, downFromCluster      bool
	hostKeyChanges                         int
}

type gitUser struct {
	password string
	mayPush  bool
}

// AddDeployKey takes a line as in authorized_keys. A deploy key may only read.
func (r *Repository) AddDeployKey(line string) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	r.locked(func() { r.deployKeys[ssh.FingerprintSHA256(must(key, err))] = true })
}

// RemoveDeployKeys also ends AcceptKeysAfter.
func (r *Repository) RemoveDeployKeys() {
	r.locked(func() { r.deployKeys, r.refusals = map[string]bool{}, nil })
}

// AcceptKeysAfter plays a user who adds each deploy key once it has been refused that often.
func (r *Repository) AcceptKeysAfter(refusals int) {
	r.locked(func() { r.acceptAfter, r.refusals = refusals, map[string]int{} })
}

// AddUser adds or replaces a log-in for HTTPS. With no name, the password is a bearer token.
func (r *Repository) AddUser(name, password string, mayPush bool) {
	r.locked(func() { r.users[name] = gitUser{password, mayPush} })
}

// DenyOperator has SSH refuse the operator's own keys, or only the operator's pushes.
func (r *Repository) DenyOperator(read, push bool) {
	r.locked(func() { r.operatorMayNotRead, r.operatorMayNotPush = read, push })
}

// SetDown cuts off the operator's machine, the clusters' pods, both or neither.
func (r *Repository) SetDown(fromOperator, fromCluster bool) {
	r.locked(func() { r.downFromOperator, r.downFromCluster = fromOperator, fromCluster })
}

// ChangeHostKey gives the host a new key, which the operator has accepted and no cluster knows.
func (r *Repository) ChangeHostKey() { r.locked(func() { r.hostKeyChanges++ }) }

func keyFrom(seed string) ed25519.PrivateKey {
	sum := sha256.Sum256([]byte(seed))
	return ed25519.NewKeyFromSeed(sum[:])
}

func (r *Repository) hostKey() ssh.PublicKey {
	return must(ssh.NewPublicKey(keyFrom(fmt.Sprint(r.host, r.hostKeyChanges)).Public()))
}

func (r *Repository) acceptsKey(key ssh.PublicKey) bool {
	name := ssh.FingerprintSHA256(key)
	if r.refusals != nil && !r.deployKeys[name] {
		r.refusals[name]++
		r.deployKeys[name] = r.refusals[name] > r.acceptAfter
	}
	return r.deployKeys[name]
}

func (r *Repository) acceptsUser(name, password string) bool {
	return password != "" && r.users[name].password == password
}

// findRepository gives nil for one that does not exist, and an error if no other is on that host.
func (f *Fleet) findRepository(host, path string) (*Repository, error) {
	for _, other := range f.git {
		if strings.EqualFold(other.host, host) {
			return f.git[repositoryKey(host, path)], nil
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}}
}

var errGitHostDown = &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connect: connection refused")}

// cloneForFlux is a fluxstandin.Fetch. The caller holds the lock.
func (f *Fleet) cloneForFlux(address, branch string, secret map[string][]byte) (commit string, files map[string]string, err error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", nil, err
	}
	r, err := f.findRepository(parsed.Hostname(), parsed.Path)
	switch token := string(secret["bearerToken"]); {
	case err != nil:
	case r == nil:
		err = errors.New("repository not found")
	case r.downFromCluster:
		err = errGitHostDown
	case parsed.Scheme == "ssh":
		err = r.checkSSHSecret(parsed, secret)
	case parsed.Scheme != "https":
		err = fmt.Errorf("unsupported scheme %q", parsed.Scheme)
	case !r.acceptsUser("", token) && (len(secret["username"]) == 0 || !r.acceptsUser(string(secret["username"]), string(secret["password"]))):
		err = errors.New("authentication required")
	}
	if err != nil {
		return "", nil, err
	} else if r.branches[branch].IsZero() {
		return "", nil, fmt.Errorf("couldn't find remote ref %q", "refs/heads/"+branch)
	}
	return r.branches[branch].String(), r.filesOn(branch), nil
}

func (r *Repository) checkSSHSecret(address *url.URL, secret map[string][]byte) error {
	identity, err := ssh.ParsePrivateKey(secret["identity"])
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		identity, err = ssh.ParsePrivateKeyWithPassphrase(secret["identity"], secret["password"])
	}
	if err != nil {
		return err
	}
	fault, name := "knownhosts: key is unknown", knownhosts.Normalize(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "22")))
	for line := range bytes.Lines(secret["known_hosts"]) {
		if _, hosts, key, _, _, err := ssh.ParseKnownHosts(line); err != nil || !slices.Contains(hosts, name) {
			continue
		} else if !bytes.Equal(key.Marshal(), r.hostKey().Marshal()) {
			fault = "knownhosts: key mismatch"
			continue
		}
		if address.User.Username() == gitAccount && r.acceptsKey(identity.PublicKey()) {
			return nil
		}
		fault = "ssh: unable to authenticate, attempted methods [none publickey], no supported methods remain"
		break
	}
	return errors.New("ssh: handshake failed: " + fault)
}

// Package hostkeys checks and records host keys in OpenSSH's known_hosts files.
package hostkeys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

// Host says under which name, and in which files, a host's key is kept.
type Host struct {
	Name string
	// Port is 22 when Name is a HostKeyAlias, which stands for the port too.
	Port int
	// Files are all searched. A new key goes into the first.
	Files []string
	// Hash hides the name in a new entry.
	Hash bool
}

func (h Host) entryName() string {
	if h.Port == 22 {
		return strings.ToLower(h.Name)
	}
	return fmt.Sprintf("[%s]:%d", strings.ToLower(h.Name), h.Port)
}

// UnknownError is a key of a host for which none is recorded.
type UnknownError struct {
	Key ssh.PublicKey
	// BadCertificate says why the host's certificate, if it had one from a
	// recorded authority, did not vouch for it.
	BadCertificate error
}

func (e *UnknownError) Error() string {
	text := "host key " + Describe(e.Key) + " is not known"
	if e.BadCertificate != nil {
		text += fmt.Sprintf(", and its certificate is not valid (%s)", strings.TrimPrefix(e.BadCertificate.Error(), "ssh: "))
	}
	return text
}

// Describe gives a key's type and fingerprint.
func Describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

// Store reads known_hosts files. The zero value is ready, and safe for concurrent use.
type Store struct {
	mu    sync.Mutex
	files map[string]*file
}

func (s *Store) lookup(host Host) ([]entry, error) {
	if s.files == nil {
		s.files = map[string]*file{}
	}
	name := host.entryName()
	var found []entry
	for _, path := range host.Files {
		if s.files[path] == nil {
			s.files[path] = &file{path: path}
		}
		f := s.files[path]
		if err := f.refresh(); err != nil {
			return nil, err
		}
		for i := range f.entries {
			if f.entries[i].covers(name) {
				found = append(found, f.entries[i])
			}
		}
	}
	return found, nil
}

// Prefer orders host key algorithms so that the server shows a key that can be
// checked: a certificate if an authority is recorded, then a recorded type.
func (s *Store) Prefer(host Host, algorithms []string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := s.lookup(host)
	rank := func(algorithm string) int {
		if strings.Contains(algorithm, "-cert-") {
			if slices.ContainsFunc(entries, func(e entry) bool { return e.marker == authorityMarker }) {
				return 0
			}
			return 3
		}
		if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
			algorithm = ssh.KeyAlgoRSA
		}
		if slices.ContainsFunc(entries, func(e entry) bool { return e.marker == "" && e.key.Type() == algorithm }) {
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return cmp.Compare(rank(a), rank(b)) }), err
}

// Recorded lists the host's own keys that are trusted. A file that cannot be read has none.
func (s *Store) Recorded(host Host) (keys []ssh.PublicKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, _ := s.lookup(host)
	for _, e := range entries {
		if e.marker == "" && revocation(entries, e.key) == nil {
			keys = append(keys, e.key)
		}
	}
	return keys
}

// Check returns nil for a trusted key, and *UnknownError for one that may be
// recorded. Any other error is a refusal.
func (s *Store) Check(host Host, key ssh.PublicKey) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.check(host, key)
}

func (s *Store) check(host Host, key ssh.PublicKey) error {
	entries, err := s.lookup(host)
	if err != nil {
		return err
	}
	err = judge(host, entries, key)
	if _, unknown := errors.AsType[*UnknownError](err); unknown && host.Port != 22 {
		// Like ssh, take an entry without a port as proof, but never as a conflict.
		host.Port = 22
		entries, lookupErr := s.lookup(host)
		if refusal := cmp.Or(lookupErr, revocation(entries, key)); refusal != nil {
			return refusal
		}
		if judge(host, entries, key) == nil {
			return nil
		}
	}
	return err
}

func revocation(entries []entry, key ssh.PublicKey) error {
	keys := []ssh.PublicKey{key}
	if certificate, ok := key.(*ssh.Certificate); ok {
		keys = append(keys, certificate.Key, certificate.SignatureKey)
	}
	for _, key := range keys {
		if e := find(entries, revokedMarker, key); e != nil {
			return fmt.Errorf("host key %s is revoked at %s:%d; give the host a new key", Describe(key), e.path, e.line)
		}
	}
	return nil
}

func judge(host Host, entries []entry, key ssh.PublicKey) error {
	if err := revocation(entries, key); err != nil {
		return err
	}
	var badCertificate error
	if certificate, ok := key.(*ssh.Certificate); ok {
		if certificate.CertType == ssh.HostCert && find(entries, authorityMarker, certificate.SignatureKey) != nil {
			if badCertificate = new(ssh.CertChecker).CheckCert(host.Name, certificate); badCertificate == nil {
				return nil
			}
		}
		key = certificate.Key
	}
	if find(entries, "", key) != nil {
		return nil
	}
	var recorded *entry
	for i, e := range entries {
		if e.marker == "" && (recorded == nil || e.key.Type() == key.Type()) {
			recorded = &entries[i]
		}
	}
	if recorded == nil {
		return &UnknownError{Key: key, BadCertificate: badCertificate}
	}
	return fmt.Errorf("the host key has changed: it is now %s, not the one at %s:%d; someone may be in between, so only if the host was reinstalled run: ssh-keygen -f %s -R %s",
		Describe(key), recorded.path, recorded.line, quote(recorded.path), quote(host.entryName()))
}

// quote uses single quotes, which read better than backslashes round [host]:port.
func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func find(entries []entry, marker string, key ssh.PublicKey) *entry {
	wanted := key.Marshal()
	for i, e := range entries {
		if e.marker == marker && bytes.Equal(e.key.Marshal(), wanted) {
			return &entries[i]
		}
	}
	return nil
}

// Record trusts a key from now on. It adds nothing if the key is already
// trusted, and refuses if another has been recorded meanwhile.
func (s *Store) Record(host Host, key ssh.PublicKey) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.check(host, key)
	unknown, ok := errors.AsType[*UnknownError](err)
	if !ok {
		return err
	}
	if !sshconfig.IsPlainName(host.Name) { // a * or a comma would vouch for other hosts too
		return fmt.Errorf("cannot record the host key under the name %q; use letters, digits, dots and dashes in HostName and HostKeyAlias", host.Name)
	}
	name := host.entryName()
	if host.Hash {
		name = knownhosts.HashHostname(name)
	}
	if err := s.files[host.Files[0]].add(name + " " + string(ssh.MarshalAuthorizedKey(unknown.Key))); err != nil {
		return fmt.Errorf("cannot record the host key: %w; make the file writable, or set UserKnownHostsFile", err)
	}
	if s.check(host, key) != nil { // a link to /dev/null, say
		return fmt.Errorf("cannot record the host key: %s does not keep what is written to it; set UserKnownHostsFile to an ordinary file", host.Files[0])
	}
	return nil
}

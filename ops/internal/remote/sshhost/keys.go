package sshhost

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/report"
)

const passphraseTries = 3

// offer is a key or certificate. Its private half is fetched only once the
// server has said that it would accept it.
type offer struct {
	login  *login
	name   string
	public ssh.PublicKey
	signer func() (ssh.Signer, error)
	locked bool
}

func (o offer) PublicKey() ssh.PublicKey { return o.public }

func (o offer) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return o.SignWithAlgorithm(random, data, "")
}

func (o offer) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	signer, err := o.signer()
	if err == nil {
		defer o.login.clock.suspend()() // an agent may wait for a touch or a click
		if chooser, ok := signer.(ssh.AlgorithmSigner); ok {
			signature, err = chooser.SignWithAlgorithm(random, data, algorithm)
		} else {
			signature, err = signer.Sign(random, data)
		}
	}
	if err != nil {
		o.login.offered = o.login.offered[:len(o.login.offered)-1] // it was not the server that refused
		o.login.note("%s would be accepted but %s", o.name, oneLine(err.Error()))
	}
	return signature, err
}

func (l *login) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(l.notes, note) {
		l.notes = append(l.notes, note)
	}
}

// offers yields the keys that were named, then the agent's, and then the rest:
// sshd hangs up after a few. The agent is not consulted until it is needed.
func (l *login) offers(yield func(offer) bool) {
	if account := l.target.account; account != nil && account.OnlyKey != nil {
		key := account.OnlyKey
		yield(offer{login: l, name: ssh.FingerprintSHA256(key.PublicKey()), public: key.PublicKey(), signer: func() (ssh.Signer, error) { return key, nil }})
		return
	}
	seen := map[string]bool{}
	emit := func(offers ...offer) bool {
		for _, o := range offers {
			if blob := string(o.public.Marshal()); !seen[blob] {
				if seen[blob] = true; !yield(o) {
					return false
				}
			}
		}
		return true
	}
	var later []identity
	for _, id := range l.target.identities {
		if id.origin == byDefault {
			later = append(later, id)
		} else if o, ok := l.fileOffer(id, id.origin == fromInventory); !ok || o.locked && id.origin == fromConfig {
			later = append(later, id) // like ssh, try the agent before asking for a passphrase
		} else if !emit(l.withCertificates(o, id.path+"-cert.pub")...) {
			return
		}
	}
	if !l.target.onlyNamed {
		for _, o := range l.agentOffers() {
			if !emit(l.withCertificates(o)...) {
				return
			}
		}
	}
	for _, id := range later {
		if o, ok := l.fileOffer(id, true); ok && !emit(l.withCertificates(o, id.path+"-cert.pub")...) {
			return
		}
	}
}

// withCertificates returns the certificates that belong to a key, and then the key.
func (l *login) withCertificates(key offer, paths ...string) []offer {
	var offers []offer
	for _, path := range slices.Concat(l.target.certificates, paths) {
		if certificate, ok := readPublicKey(path).(*ssh.Certificate); ok && sameKey(certificate.Key, key.public) {
			certified := key
			certified.name, certified.public = path, certificate
			offers = append(offers, certified)
		}
	}
	return append(offers, key)
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func readPublicKey(path string) ssh.PublicKey {
	data, _ := os.ReadFile(path) // a file that is missing holds no key
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

// fileOffer reads an identity file. An old encrypted key hides its public half,
// so with no .pub beside it, it can be offered only if mayUnlock.
func (l *login) fileOffer(id identity, mayUnlock bool) (offer, bool) {
	o := offer{login: l, name: id.path}
	data, err := os.ReadFile(id.path)
	var file *keyFile
	if err == nil {
		file = l.pool.keyFiles.get(identify(string(data)), func() *keyFile { return &keyFile{data: data} })
		var signer ssh.Signer
		if signer, err = file.signer(); err == nil {
			o.public, o.signer = signer.PublicKey(), func() (ssh.Signer, error) { return signer, nil }
			return o, true
		}
	}
	encrypted, isEncrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if isEncrypted {
		o.public = encrypted.PublicKey
	}
	for _, path := range []string{id.path + ".pub", id.path} {
		if o.public == nil {
			o.public = readPublicKey(path)
		}
	}
	if o.public != nil {
		for _, held := range l.agentOffers() {
			if sameKey(held.public, o.public) {
				o.signer = held.signer
				return o, true
			}
		}
	}
	o.locked, o.signer = true, func() (ssh.Signer, error) { return l.unlock(id.path, file) }
	switch {
	case isEncrypted && o.public != nil:
		return o, true
	case isEncrypted && mayUnlock:
		signer, err := o.signer()
		if err == nil {
			o.public = signer.PublicKey()
			return o, true
		}
		l.note("%s cannot be offered as %s", id.path, err)
	case isEncrypted:
	case errors.Is(err, fs.ErrNotExist):
		if id.origin != byDefault {
			l.note("%s does not exist", id.path)
		}
	case o.public != nil:
		l.note("%s can be used only through ssh-agent, which does not hold it", id.path)
	default:
		l.note("%s cannot be read as a private key (%s)", id.path, oneLine(err.Error()))
	}
	return o, false
}

func (l *login) unlock(path string, file *keyFile) (ssh.Signer, error) {
	key, text := "passphrase "+path, "Passphrase for the key "+path
	for range passphraseTries {
		passphrase, err := l.ask(func() (string, error) {
			return l.pool.prompter.askOnce(l.ctx, key, report.Question{ID: "passphrase", Text: text})
		})
		if err != nil {
			l.keyLocked = true
			return nil, errors.New("it needs its passphrase")
		}
		resume := l.clock.suspend() // deriving the key is slow by design
		signer, err := file.unlock(passphrase)
		resume()
		if l.pool.prompter.judge(key, passphrase, err == nil); err == nil {
			return signer, nil
		}
		text = "That was not it. Passphrase for the key " + path
	}
	return nil, errors.New("its passphrase was wrong")
}

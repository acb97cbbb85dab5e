package sshhost

import (
	"bytes"
	"sync"

	"golang.org/x/crypto/ssh"
)

// keyFile is the text of a private key, parsed and decrypted once for all nodes.
type keyFile struct {
	data []byte

	mu              sync.Mutex
	parsed          ssh.Signer
	wrongPassphrase string
	unlockErr       error
}

func (f *keyFile) signer() (ssh.Signer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if f.parsed == nil {
		f.parsed, err = ssh.ParsePrivateKey(f.text())
	}
	return f.parsed, err
}

func (f *keyFile) unlock(passphrase string) (ssh.Signer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.parsed == nil && passphrase != f.wrongPassphrase {
		if f.parsed, f.unlockErr = ssh.ParsePrivateKeyWithPassphrase(f.text(), []byte(passphrase)); f.unlockErr != nil {
			f.wrongPassphrase = passphrase
		}
	}
	return f.parsed, f.unlockErr
}

func (f *keyFile) text() []byte { return bytes.TrimPrefix(f.data, []byte("\uFEFF")) }

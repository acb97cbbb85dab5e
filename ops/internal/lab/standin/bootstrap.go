//go:build lab

package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Every server of a cluster has the same authorities. "service" only lends its
// key, which signs service account tokens.
const (
	serverCA        = "server-ca"
	clientCA        = "client-ca"
	requestHeaderCA = "request-header-ca"
	serviceKey      = "service"
)

// authorities maps a name from the list above to its key pair.
type authorities map[string]keyPair

// newAuthorities keeps those that are already in server/tls, as k3s keeps a custom CA.
func (s *service) newAuthorities() (authorities, error) {
	cas := authorities{}
	for _, name := range []string{serverCA, clientCA, requestHeaderCA, serviceKey} {
		pair, err := readKeyPair(s.path("server/tls", name))
		if errors.Is(err, fs.ErrNotExist) {
			pair, err = newCA(name)
		}
		if err != nil {
			return nil, err
		}
		cas[name] = pair
	}
	return cas, nil
}

// bootstrapRecord lies beside the datastore in server/db. k3s keeps the same
// facts inside the datastore, so either way they share the fate of a backup.
type bootstrapRecord struct {
	Version string // of the last k3s that opened the datastore
	Sealed  []byte // the authorities, encrypted with the token
}

func writeBootstrap(path, password string, cas authorities) error {
	plain, err := json.Marshal(cas)
	if err != nil {
		return err
	}
	aead, err := cipherFor(password)
	if err != nil {
		return err
	}
	return writeJSON(path, bootstrapRecord{Version: version, Sealed: aead.Seal(nil, nil, plain, nil)})
}

// readBootstrap refuses a different token, and data from a newer minor version.
func readBootstrap(path, password string) (authorities, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var record bootstrapRecord
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if minorOf(record.Version) > minorOf(version) {
		return nil, fmt.Errorf("the datastore was written by %s, a newer minor version than %s; restore a backup to go back", record.Version, version)
	}
	aead, err := cipherFor(password)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, record.Sealed, nil)
	if err != nil {
		return nil, errors.New("bootstrap data already found and encrypted with different token")
	}
	var cas authorities
	return cas, json.Unmarshal(plain, &cas)
}

func cipherFor(password string) (cipher.AEAD, error) {
	key := sha256.Sum256([]byte(password))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

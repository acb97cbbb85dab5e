// Package vault decrypts Ansible Vault, formats 1.1 and 1.2.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
)

// The ways in which a vault cannot be opened.
var (
	ErrFormat   = errors.New("not format 1.1 or 1.2 with AES256")
	ErrDamaged  = errors.New("damaged")
	ErrPassword = errors.New("wrong password")
)

const (
	marker     = "$ANSIBLE_VAULT;"
	iterations = 10_000
	keyBytes   = 32
)

// header also ends at a space, which is what folding a YAML value makes of the line break.
var header = regexp.MustCompile(`^\$ANSIBLE_VAULT;1\.[12];AES256(;\S*)?(\s|$)`)

// IsEncrypted reports whether text starts as a vault does.
func IsEncrypted(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte(marker)) }

// Envelope is a well-formed vault that has not been opened.
type Envelope struct{ salt, signature, ciphertext []byte }

// Parse needs no password, so nobody is asked for one that could not help.
func Parse(text []byte) (Envelope, error) {
	text = bytes.TrimSpace(text)
	first := header.Find(text)
	if first == nil {
		return Envelope{}, ErrFormat
	}
	body, err := hex.AppendDecode(nil, bytes.Join(bytes.Fields(text[len(first):]), nil))
	parts := bytes.SplitN(body, []byte("\n"), 3)
	if err != nil || len(parts) != 3 {
		return Envelope{}, ErrDamaged
	}
	for i, part := range parts {
		if parts[i], err = hex.AppendDecode(nil, part); err != nil || len(part) == 0 {
			return Envelope{}, ErrDamaged
		}
	}
	if len(parts[1]) != sha256.Size || len(parts[2])%aes.BlockSize != 0 {
		return Envelope{}, ErrDamaged
	}
	return Envelope{salt: parts[0], signature: parts[1], ciphertext: parts[2]}, nil
}

// Open returns the text that was encrypted.
func (e Envelope) Open(password string) ([]byte, error) {
	keys, err := pbkdf2.Key(sha256.New, password, e.salt, iterations, 2*keyBytes+aes.BlockSize)
	if err != nil {
		return nil, ErrDamaged
	}
	signer := hmac.New(sha256.New, keys[keyBytes:2*keyBytes])
	signer.Write(e.ciphertext)
	if !hmac.Equal(signer.Sum(nil), e.signature) {
		return nil, ErrPassword
	}
	block, err := aes.NewCipher(keys[:keyBytes])
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(e.ciphertext))
	cipher.NewCTR(block, keys[2*keyBytes:]).XORKeyStream(plain, e.ciphertext)
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, ErrDamaged
	}
	return plain[:len(plain)-padding], nil
}

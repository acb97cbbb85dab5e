// Package vault decrypts Ansible Vault, formats 1.1 and 1.2, and encrypts the first.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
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

// keysFor derives the cipher's stream, and the signature of a ciphertext.
func keysFor(password string, salt []byte) (stream cipher.Stream, sign func([]byte) []byte, err error) {
	keys, err := pbkdf2.Key(sha256.New, password, salt, iterations, 2*keyBytes+aes.BlockSize)
	if err != nil {
		return nil, nil, err
	}
	block, err := aes.NewCipher(keys[:keyBytes])
	if err != nil {
		return nil, nil, err
	}
	return cipher.NewCTR(block, keys[2*keyBytes:]), func(ciphertext []byte) []byte {
		signer := hmac.New(sha256.New, keys[keyBytes:2*keyBytes])
		signer.Write(ciphertext)
		return signer.Sum(nil)
	}, nil
}

// Open returns the text that was encrypted.
func (e Envelope) Open(password string) ([]byte, error) {
	stream, sign, err := keysFor(password, e.salt)
	if err != nil {
		return nil, ErrDamaged
	}
	if !hmac.Equal(sign(e.ciphertext), e.signature) {
		return nil, ErrPassword
	}
	plain := make([]byte, len(e.ciphertext))
	stream.XORKeyStream(plain, e.ciphertext)
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, ErrDamaged
	}
	return plain[:len(plain)-padding], nil
}

// Seal encrypts as ansible-vault does, with a new salt.
func Seal(plain []byte, password string) (string, error) {
	salt := make([]byte, keyBytes)
	_, _ = rand.Read(salt) // it never fails
	stream, sign, err := keysFor(password, salt)
	if err != nil {
		return "", err
	}
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	ciphertext := slices.Concat(plain, bytes.Repeat([]byte{byte(padding)}, padding))
	stream.XORKeyStream(ciphertext, ciphertext)
	text := marker + "1.1;AES256\n"
	for line := range slices.Chunk(hex.AppendEncode(nil, fmt.Appendf(nil, "%x\n%x\n%x", salt, sign(ciphertext), ciphertext)), 80) {
		text += string(line) + "\n"
	}
	return text, nil
}

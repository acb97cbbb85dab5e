//go:build lab

package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// token is either PASSWORD or K10<hash of the CA>::USER:PASSWORD.
type token struct {
	caHash   string // empty in the short form, which trusts whatever answers
	password string
}

func parseToken(text string) (token, error) {
	rest, secure := strings.CutPrefix(text, "K10")
	if !secure {
		return token{password: text}, nil
	}
	hash, credentials, _ := strings.Cut(rest, "::")
	_, password, _ := strings.Cut(credentials, ":")
	if password == "" {
		return token{}, errors.New("failed to normalize token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>")
	}
	if hash != "" && len(hash) != 2*sha256.Size {
		return token{}, errors.New("invalid token CA hash length")
	}
	return token{caHash: hash, password: password}, nil
}

// token reads "token" or "agent-token"; its password is empty if none is set.
func (c *config) token(name string) (token, error) {
	text, err := c.secret(name)
	if err != nil {
		return token{}, err
	}
	return parseToken(text)
}

func (t token) checkCA(caPEM []byte) error {
	if t.caHash != "" && t.caHash != hashOf(caPEM) {
		return fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", t.caHash, hashOf(caPEM))
	}
	return nil
}

func secureToken(caPEM []byte, user, password string) string {
	return "K10" + hashOf(caPEM) + "::" + user + ":" + password
}

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

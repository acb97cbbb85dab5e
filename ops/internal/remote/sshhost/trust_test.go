package sshhost

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
	"github.com/k3deck/k3deck/ops/report"
)

const knownHosts = ".ssh/known_hosts"

func newWaryFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.pool.options.AcceptNewHostKeys = false
	return f
}

func entry(server *sshtest.Server, key ssh.PublicKey) string {
	return fmt.Sprintf("[127.0.0.1]:%d %s", server.Port, ssh.MarshalAuthorizedKey(key))
}

func TestAnUnknownKeyIsShownAndRecordedOnce(t *testing.T) {
	f := newWaryFixture(t)
	server := f.server(sshtest.Config{})
	fingerprint := ssh.FingerprintSHA256(server.HostKey)
	hosts := f.fleet(5, server.Port, nil)
	f.wantError(f.ping(hosts[0]), fingerprint, "--accept-new-host-keys")

	f.answer("no", "yes")
	f.wantError(ping(remote.WithoutQuestions(t.Context()), hosts[0]), fingerprint, "nobody to ask")
	f.wantError(f.ping(hosts[0]), fingerprint, "was not accepted")
	f.want("file after a refusal", f.read(knownHosts), "")
	f.want("keys offered to a stranger", len(server.Seen().KeysOffered), 0)

	f.check(errors.Join(f.pingAll(hosts)...))
	f.want("file", f.read(knownHosts), entry(server, server.HostKey))
	f.want("questions", len(f.questions), 2)
	question := f.questions[0]
	f.wantError(errors.New(question.Text), fmt.Sprint("127.0.0.1:", server.Port), "ssh-ed25519 "+fingerprint)
	ids := func(choices []report.Choice) []string { return []string{choices[0].ID, choices[1].ID, choices[2].ID} }
	f.want("choices and default", append(ids(question.Choices), question.Default), []string{"no", "yes", "all", "no"})
}

func TestAllAcceptsNewKeysButNoChangedOne(t *testing.T) {
	f := newWaryFixture(t)
	changed := f.server(sshtest.Config{})
	f.write(knownHosts, "# a comment\n"+entry(changed, f.key.PublicKey()))
	f.answer("all")
	var hosts []remote.Host
	for range 4 {
		hosts = append(hosts, f.host(f.server(sshtest.Config{}).Port, nil))
	}
	f.check(errors.Join(f.pingAll(hosts)...))
	f.wantError(f.ping(f.host(changed.Port, nil)), "host key has changed", "known_hosts:2", "ssh-keygen -f ", "-R ")
	f.want("questions", len(f.questions), 1)
	f.want("entries", strings.Count(f.read(knownHosts), "ssh-ed25519"), 5)
}

func TestARecordedTypeIsNegotiated(t *testing.T) {
	f := newWaryFixture(t)
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.check(err)
	second, err := ssh.NewSignerFromKey(private)
	f.check(err)
	_, first := sshtest.NewKey()
	for _, recorded := range []ssh.Signer{first, second} {
		server := f.server(sshtest.Config{HostKeys: []ssh.Signer{first, second}})
		f.write(knownHosts, entry(server, recorded.PublicKey()))
		f.check(f.ping(f.host(server.Port, nil)))
		f.want("file", f.read(knownHosts), entry(server, recorded.PublicKey()))
	}
}

func TestAHostCertificateNeedsNoEntryOfItsOwn(t *testing.T) {
	f := newWaryFixture(t)
	_, authority := sshtest.NewKey()
	_, key := sshtest.NewKey()
	certified, err := ssh.NewCertSigner(f.certify(key.PublicKey(), authority, ssh.HostCert, "node.example.com"), key)
	f.check(err)
	server := f.server(sshtest.Config{HostKeys: []ssh.Signer{key, certified}})
	f.write(knownHosts, "@cert-authority *.example.com "+string(ssh.MarshalAuthorizedKey(authority.PublicKey())))
	f.check(f.ping(f.host(server.Port, sshArgs("-o HostKeyAlias=node.example.com"))))
	f.wantError(f.ping(f.host(server.Port, sshArgs("-o HostKeyAlias=other.example.com"))), "certificate is not valid")
}

func TestCheckingCannotBeTurnedOff(t *testing.T) {
	f := newWaryFixture(t)
	server := f.server(sshtest.Config{})
	off := sshArgs("-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null")
	off["ansible_host_key_checking"] = false
	f.wantError(f.ping(f.host(server.Port, off)), "is not known")
	f.write(knownHosts, entry(server, f.key.PublicKey()))
	f.wantError(f.ping(f.host(server.Port, off)), "host key has changed")
}

func TestStrictHostKeyChecking(t *testing.T) {
	f := newWaryFixture(t)
	f.answer("yes")
	server := f.server(sshtest.Config{})
	f.wantError(f.ping(f.host(server.Port, sshArgs("-o StrictHostKeyChecking=yes"))), "StrictHostKeyChecking is yes")
	f.check(f.ping(f.host(server.Port, sshArgs("-o StrictHostKeyChecking=accept-new -o HashKnownHosts=yes"))))
	f.check(f.ping(f.host(server.Port, sshArgs("-o StrictHostKeyChecking=yes"))))
	f.want("questions", len(f.questions), 0)
	f.want("start of the entry", f.read(knownHosts)[:3], "|1|")
}

func TestAJumpHostUsesTheInventorysKnownHosts(t *testing.T) {
	f := newFixture(t)
	bastion, node := f.server(sshtest.Config{}), f.server(sshtest.Config{})
	f.check(f.ping(f.host(node.Port, sshArgs("-o ProxyJump=hop@127.0.0.1:%d -o UserKnownHostsFile=own_hosts", bastion.Port))))
	f.want("the inventory's file", f.read("own_hosts"), entry(bastion, bastion.HostKey)+entry(node, node.HostKey))
	f.want("the user's file", f.read(knownHosts), "")
}

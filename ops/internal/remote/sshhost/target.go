package sshhost

import (
	"crypto/sha256"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/hostkeys"
)

// target is one sshd with all that it takes to log in there. It does not
// change once it is resolved.
type target struct {
	endpoint
	jump *target
	// link is shared by the targets whose own settings are the same. What a jump
	// host borrows from a node does not count, so all its nodes use one connection.
	link *link
	// id tells targets apart by everything, borrowed or not.
	id string
	// account is set for a server that is no node.
	account *remote.Account
}

// endpoint holds plain values only, so that it can be compared as text.
type endpoint struct {
	user, address string
	port          int
	network       string
	timeout       time.Duration
	isJump        bool
	proxy         proxyCommand

	methods      []string
	password     string
	batchMode    bool
	identities   []identity
	certificates []string
	onlyNamed    bool // IdentitiesOnly
	agentSocket  string

	hostKeys   hostkeys.Host
	newKeys    newKeyPolicy
	algorithms algorithms
}

type identity struct {
	path   string
	origin identityOrigin
}

type identityOrigin int

const (
	fromInventory identityOrigin = iota
	fromConfig
	byDefault
)

type newKeyPolicy int

const (
	askAboutNewKeys newKeyPolicy = iota
	acceptNewKeys
	refuseNewKeys
)

// identify returns a short text that is the same for equal values.
func identify(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return string(sum[:])
}

func (t *target) hostPort() string { return net.JoinHostPort(t.address, strconv.Itoa(t.port)) }

func (t *target) login() string { return t.user + "@" + t.hostPort() }

// via names the jump hosts in the order in which they are passed.
func (t *target) via() string {
	switch {
	case t.proxy.command != "":
		return "ProxyCommand " + t.proxy.program()
	case t.jump == nil:
		return ""
	case t.jump.via() == "":
		return t.jump.login()
	}
	return t.jump.via() + ", " + t.jump.login()
}

// place names the target in a message.
func (t *target) place() string {
	place := t.login()
	if t.isJump {
		place = "jump host " + place
	}
	if via := t.via(); via != "" {
		place += " via " + via
	}
	return place
}

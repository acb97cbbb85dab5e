package sshhost

import (
	"os"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote/sshtest"
)

func TestAnAgentThatHasGoneIsNoticedAndReplaced(t *testing.T) {
	f := newFixture(t)
	private, held := sshtest.NewKey()
	forwarded := f.agent(0, private)
	t.Setenv("SSH_AUTH_SOCK", forwarded)
	f.check(f.ping(f.host(f.server(only(held)).Port, noKeyFile)))
	if f.pool.AgentGone() {
		t.Error("the agent counts as gone while it answers")
	}
	if f.check(os.Remove(forwarded)); !f.pool.AgentGone() {
		t.Error("the loss of the agent went unnoticed")
	}
	if f.pool.UseAgent(f.agent(0, private)); f.pool.AgentGone() {
		t.Error("the new agent does not count")
	}
	f.check(f.ping(f.host(f.server(only(held)).Port, noKeyFile)))
}

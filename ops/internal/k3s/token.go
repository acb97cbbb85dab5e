package k3s

import (
	"cmp"
	"slices"

	"github.com/k3deck/k3deck/ops/report"
)

// accepts reports whether the server would let a node of m's role in with token.
func (l Live) accepts(m *Member, token string) bool {
	is := func(name string) bool { return l.token(name) != "" && password(l.token(name)) == password(token) }
	return is("token") || !m.isServer() && is("agent-token")
}

// tokenFor returns the server's token in the form that pins the CA. An agent
// gets the agents' own, which gives no control of the cluster, if there is one.
func (l Live) tokenFor(m *Member) string {
	if m.isServer() {
		return l.token("token")
	}
	return cmp.Or(l.token("agent-token"), l.token("token"))
}

func (p *planner) serversWithToken() []*Member {
	return slices.DeleteFunc(p.liveServers(), func(server *Member) bool { return server.Live.token("token") == "" })
}

// checkToken refuses a token that is not the cluster's: k3s would not start with it.
func (p *planner) checkToken(m *Member) {
	wanted, servers := m.Wanted.join.find("token"), p.serversWithToken()
	if wanted.Value != "" && len(servers) > 0 && !slices.ContainsFunc(servers, func(s *Member) bool { return s.Live.accepts(m, wanted.Value) }) {
		p.findings.Add(report.Error, "token", m.Name, "the inventory's token is not the live cluster's").At(wanted.At).
			Fix("remove it, and the live one is used; a token is changed only by `k3s token rotate`")
	}
}

// rotatedToken returns the cluster's token if `k3s token rotate` has outdated
// the one that k3deck wrote for m, with which its next start would fail. Only
// the server that rotated knows the new one, so with several the inventory must
// say which that is.
func (p *planner) rotatedToken(m *Member) string {
	written, servers := m.Live.settings.find("token"), p.serversWithToken()
	if written.From != m.Live.dropIn(ownDropIn) {
		return ""
	}
	if wanted := m.Wanted.join.value("token"); wanted != "" {
		servers = slices.DeleteFunc(servers, func(s *Member) bool { return !s.Live.accepts(m, wanted) })
	}
	if len(servers) == 0 || slices.ContainsFunc(servers, func(s *Member) bool { return s.Live.accepts(m, written.Value) }) {
		return ""
	}
	return servers[0].Live.tokenFor(m)
}

// checkServersShareToken finds a rotation that has reached only some servers.
func (p *planner) checkServersShareToken() {
	servers := p.serversWithToken()
	for _, m := range servers {
		if !servers[0].Live.accepts(m, m.Live.token("token")) {
			p.findings.Add(report.Warning, "token", m.Name, "its token differs from that of %s, as after `k3s token rotate`; a server cannot restart with the old one", servers[0].Name).
				Fix("set k3s_token to the new token, and apply")
		}
	}
}

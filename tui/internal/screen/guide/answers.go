package guide

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const cilium = "cilium"

// typed is all that the user has entered, also in fields that another answer now hides.
type typed struct {
	given report.InitAnswers
	// addTo is the cluster that gets the hosts, or empty for a new one.
	addTo    string
	newHosts string
	// releases ends with an empty one, to type the next into.
	releases []string
}

func (m *Model) exists(name string) bool {
	return slices.ContainsFunc(m.clusters, func(c report.Cluster) bool { return c.Name == name })
}

// freeName is for a new cluster beside others. For the first, the session suggests one.
func (m *Model) freeName() string {
	if len(m.clusters) == 0 {
		return ""
	}
	name := "dev"
	for n := 2; m.exists(name); n++ {
		name = fmt.Sprint("cluster-", n)
	}
	return name
}

// adopts reports whether a host runs k3s, so that roles, version and network are settled.
func (m *Model) adopts() bool { return m.addTo == "" && m.probes.count(m.given.Hosts, runsK3s) > 0 }

// answers leaves out what is hidden.
func (m *Model) answers() report.InitAnswers {
	a := m.given
	a.Hosts, a.Releases = slices.Clone(a.Hosts), nil
	for _, text := range []*string{&a.Cluster, &a.User, &a.Key, &a.Jump, &a.Version, &a.CiliumVersion, &a.LoadBalancer, &a.FluxURL, &a.FluxVersion, &a.FluxUsername, &a.AWXHostname} {
		*text = strings.TrimSpace(*text)
	}
	if m.addTo != "" {
		return report.InitAnswers{Cluster: m.addTo, Hosts: a.Hosts, User: a.User, Key: a.Key, Jump: a.Jump, SudoPassword: a.SudoPassword, Servers: a.Servers, Overwrite: a.Overwrite}
	}
	if a.Cluster == "" || m.exists(a.Cluster) { // the second is a problem, and must never mean "add to it"
		a.Cluster = m.freeName()
	}
	if m.adopts() {
		a.Servers, a.Version, a.Network = 0, "", ""
	}
	if a.Network != cilium {
		a.CiliumVersion, a.LoadBalancer = "", ""
	}
	if a.FluxURL == "" {
		a.FluxVersion = ""
	}
	if !overHTTP(a.FluxURL) {
		a.FluxUsername, a.FluxPassword = "", ""
	}
	if a.AWX == "" {
		a.AWXHostname = ""
	}
	for _, text := range m.releases {
		if text = strings.TrimSpace(text); text != "" {
			a.Releases = append(a.Releases, ops.ParseRelease(text))
		}
	}
	return a
}

func overHTTP(url string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(url)), "http")
}

func releaseID(row int) string { return fmt.Sprint("release ", row) }

// check finds the problem of each field.
func (m *Model) check() {
	if last := len(m.releases) - 1; last < 0 || m.releases[last] != "" {
		m.releases = append(m.releases, "")
	}
	for n := len(m.releases); n > 1 && m.releases[n-1]+m.releases[n-2] == ""; n-- {
		m.releases = m.releases[:n-1]
	}
	m.problems = m.env.Session.CheckAnswers(m.answers())
	if _, err := m.withHosts(m.newHosts); err != nil {
		m.problems[newHostsID] = widget.Printable(err.Error())
	}
	if name := strings.TrimSpace(m.given.Cluster); m.exists(name) {
		m.problems["cluster"] = "the inventory has " + name + "; choose another name, or go back to Start to add nodes to it"
	}
	release := 0
	for row, text := range m.releases {
		if strings.TrimSpace(text) == "" {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(m.problems)) {
			if part, found := strings.CutPrefix(id, fmt.Sprintf("releases.%d.", release)); found {
				m.problems[releaseID(row)] = part + ": " + m.problems[id]
			}
		}
		release++
	}
}

func (m *Model) toSave() report.InitAnswers {
	a := m.answers()
	a.SudoPassword, a.FluxPassword, a.Overwrite = "", "", false
	// An address with a problem may hold a token.
	if m.problems["flux_url"] != "" && overHTTP(a.FluxURL) {
		a.FluxURL = ""
	}
	a.Releases = slices.DeleteFunc(a.Releases, func(r report.InitRelease) bool {
		return strings.Contains(r.Repository+r.Chart, "@") || !strings.HasPrefix(r.Chart, "oci://") && strings.Contains(r.Chart, ":")
	})
	if a.Page = string(m.step); m.place(m.goal) > m.place(m.step) {
		a.Page = string(m.goal)
	}
	return a
}

// save writes at once, since a quit waits for no command.
func (m *Model) save() {
	if m.writing || m.request.Cluster != "" {
		return
	}
	if now := m.toSave(); !reflect.DeepEqual(now, m.saved) {
		m.saved = now
		if err := m.env.Session.SaveAnswers(now); err != nil {
			m.notice = "Your answers will not outlast a quit: " + err.Error()
		}
	}
}

func (m *Model) restore(saved report.InitAnswers) {
	m.typed = typed{given: saved}
	for _, text := range []*string{&m.given.Cluster, &m.given.User, &m.given.Key, &m.given.Jump, &m.given.Version, &m.given.CiliumVersion,
		&m.given.LoadBalancer, &m.given.FluxURL, &m.given.FluxVersion, &m.given.FluxUsername, &m.given.AWXHostname} {
		*text = widget.Printable(*text)
	}
	m.given.Hosts, _ = ops.ExpandHosts(strings.Join(saved.Hosts, " ")) // only an edited file has a bad one
	m.given.Servers = min(max(saved.Servers, 0), len(m.given.Hosts))
	if m.exists(saved.Cluster) {
		m.addTo = saved.Cluster
	}
	if saved.Cluster == cmp.Or(m.addTo, m.freeName()) {
		m.given.Cluster = ""
	}
	for _, r := range saved.Releases {
		m.releases = append(m.releases, widget.Printable(spellRelease(r)))
	}
}

// spellRelease is the reverse of ops.ParseRelease.
func spellRelease(r report.InitRelease) string {
	var text string
	for _, part := range [][2]string{{r.Namespace, "/"}, {r.Name, "="}, {r.Repository, "/"}} {
		if part[0] != "" {
			text += part[0] + part[1]
		}
	}
	return strings.TrimSuffix(text+r.Chart+"@"+r.Version, "@")
}

// Package project turns the answers of a guided install into the files of an ordinary Ansible inventory.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/ops/internal/cilium"
	"github.com/k3deck/k3deck/ops/internal/flux"
	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

// MaxHosts is more than anybody types. Larger fleets have their inventory already.
const MaxHosts = 200

// The values of Network.
const (
	Flannel = "flannel"
	Cilium  = "cilium"
)

var (
	userName    = regexp.MustCompile(`^\w[\w.@-]*$`)
	hostName    = regexp.MustCompile(`^\w([\w.-]*\w)?$`)
	clusterName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)
	// A range is Ansible's, or the last number of an address.
	bracketRange = regexp.MustCompile(`^(.*)\[(\d+)[:-](\d+)\](.*)$`)
	addressRange = regexp.MustCompile(`^((?:.*@)?\d+\.\d+\.\d+\.)(\d+)-(\d+)((?::\d+)?)$`)
)

// Host is where one machine is. User and Port may be unset.
type Host struct {
	User, Address string
	Port          int
}

// ParseHost reads [USER@]HOST[:PORT].
func ParseHost(text string) (h Host, err error) {
	rest := text
	if at := strings.LastIndex(text, "@"); at >= 0 {
		if h.User, rest = text[:at], text[at+1:]; !userName.MatchString(h.User) {
			return h, errors.New("what stands before the @ is not a user's name")
		}
	}
	if address, err := netip.ParseAddr(strings.Trim(rest, "[]")); err == nil {
		h.Address = address.String()
		return h, nil
	}
	if colon := strings.LastIndex(rest, ":"); colon >= 0 {
		if h.Port, err = strconv.Atoi(rest[colon+1:]); err != nil || h.Port < 1 || h.Port > 65535 {
			return h, fmt.Errorf("%q does not end in a port from 1 to 65535; write HOST or HOST:PORT", text)
		}
		rest = rest[:colon]
	}
	h.Address = strings.Trim(rest, "[]")
	if _, err := netip.ParseAddr(h.Address); err != nil && (!hostName.MatchString(rest) || strings.Trim(rest, "0123456789.-") == "") {
		return h, fmt.Errorf("%q is neither a host name nor an IP address", text)
	}
	return h, nil
}

// ExpandHosts reads hosts as people type or paste them: apart by commas, spaces or lines, and as ranges such as node[1:3] or 192.0.2.11-13.
func ExpandHosts(text string) (hosts []string, err error) {
	for line := range strings.Lines(strings.NewReplacer("\uFEFF", "", "\r", "\n").Replace(text)) {
		line, _, _ = strings.Cut(line, "#")
		for _, word := range strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }) {
			expanded, err := expandRange(word)
			if err != nil {
				return nil, err
			}
			for _, host := range expanded {
				if _, err := ParseHost(host); err != nil {
					return nil, err
				} else if !slices.Contains(hosts, host) {
					hosts = append(hosts, host)
				}
			}
			if len(hosts) > MaxHosts {
				return nil, errTooMany
			}
		}
	}
	return hosts, nil
}

var errTooMany = fmt.Errorf("these are more than %d hosts; write the inventory of such a fleet yourself", MaxHosts)

func expandRange(word string) (hosts []string, err error) {
	parts := addressRange.FindStringSubmatch(word)
	if parts == nil {
		parts = bracketRange.FindStringSubmatch(word)
	}
	if parts == nil {
		return []string{word}, nil
	}
	first, firstErr := strconv.Atoi(parts[2])
	last, lastErr := strconv.Atoi(parts[3])
	if cmp.Or(firstErr, lastErr) != nil || last-first >= MaxHosts {
		return nil, errTooMany
	} else if last < first {
		return nil, fmt.Errorf("the range %q ends before it starts", word)
	}
	for offset := range last - first + 1 {
		hosts = append(hosts, fmt.Sprintf("%s%0*d%s", parts[1], len(parts[2]), first+offset, parts[4]))
	}
	return hosts, nil
}

// ParseRelease reads [[NAMESPACE/]NAME=]REPOSITORY/CHART[@VERSION].
func ParseRelease(text string) (r report.InitRelease) {
	if id, rest, named := strings.Cut(text, "="); named && !strings.Contains(id, "://") {
		r.Namespace, r.Name = path.Split(id)
		r.Namespace, text = strings.TrimSuffix(r.Namespace, "/"), rest
	}
	if at := strings.LastIndex(text, "@"); at > strings.LastIndex(text, "/") {
		text, r.Version = text[:at], text[at+1:]
	}
	if r.Chart = text; !strings.HasPrefix(text, "oci://") {
		r.Repository, r.Chart = path.Split(text)
		r.Repository = strings.TrimSuffix(r.Repository, "/")
	}
	return r
}

func releaseName(r report.InitRelease) string { return cmp.Or(r.Name, path.Base(r.Chart)) }

// Problems says what is wrong with each answer, by its JSON name. A release's field is such as releases.0.chart.
// Empty answers are right, unless another needs them. dir is where the key's path starts.
func Problems(a report.InitAnswers, dir string) map[string]string {
	problems := map[string]string{}
	check := func(field, value string, holds bool, problem string) {
		if value != "" && !holds && problems[field] == "" {
			problems[field] = problem
		}
	}
	fail := func(field string, err error) {
		if err != nil {
			check(field, field, false, err.Error())
		}
	}
	for i, host := range a.Hosts {
		_, err := ParseHost(host)
		fail("hosts", err)
		check("hosts", host, slices.Index(a.Hosts, host) == i, host+" is listed twice")
	}
	check("hosts", "hosts", len(a.Hosts) <= MaxHosts, errTooMany.Error())
	check("user", a.User, userName.MatchString(a.User), "it is not a user's name; use letters, digits and . _ -")
	if _, err := ParseHost(a.Jump); a.Jump != "" {
		fail("jump", err)
	}
	info, err := os.Stat(localfile.Resolve(a.Key, dir))
	check("key", a.Key, err == nil && info.Mode().IsRegular(), "there is no file "+a.Key+"; name a private key, such as ~/.ssh/id_ed25519, or leave it empty for your usual keys")
	check("key", a.Key, !strings.HasSuffix(a.Key, ".pub"), "that is the public half; leave out .pub")
	check("sudo_password", a.SudoPassword, !strings.ContainsAny(a.SudoPassword, "\r\n"), "it is not one line of text")
	check("servers", "servers", a.Servers >= 0 && a.Servers <= len(a.Hosts), fmt.Sprintf("there cannot be %d servers among %d hosts", a.Servers, len(a.Hosts)))
	check("version", a.Version, k3s.IsVersionOrChannel(a.Version), "write it whole, as in v1.33.4+k3s1, or name a channel such as stable or v1.33")
	check("network", a.Network, a.Network == Flannel || a.Network == Cilium, "write flannel or cilium")
	_, err = semver.StrictNewVersion(strings.TrimPrefix(a.CiliumVersion, "v"))
	check("cilium_version", a.CiliumVersion, err == nil, "write it whole, as in 1.18.2")
	check("load_balancer", a.LoadBalancer, cilium.IsPool(a.LoadBalancer), "write a range such as 192.0.2.240/28 or 192.0.2.240-192.0.2.250")
	check("load_balancer", a.LoadBalancer, a.Network == Cilium, "only Cilium announces addresses of its own; with flannel, k3s serves on the nodes' addresses")

	if address, err := git.ParseURL(a.FluxURL); a.FluxURL != "" {
		fail("flux_url", err)
		check("flux_password", a.FluxURL, err != nil || address.IsSSH() || a.FluxPassword != "", "an HTTPS repository needs a token that may push")
	}
	check("flux_version", a.FluxVersion, flux.IsVersion(a.FluxVersion), "write it whole, as in "+flux.Fitting(""))
	check("awx", a.AWX, a.AWX == "awx" || a.AWX == "ascender", "write awx or ascender")
	_, err = netip.ParseAddr(a.AWXHostname)
	check("awx_hostname", a.AWXHostname, err != nil && len(validation.IsDNS1123Subdomain(a.AWXHostname)) == 0, "write a name in lower case, such as awx.example.com")
	for i, r := range a.Releases {
		field := fmt.Sprintf("releases.%d.", i)
		address, err := url.Parse(r.Repository)
		check(field+"repository", r.Repository, err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http"), "start it with https://")
		check(field+"repository", r.Repository+r.Chart, !strings.Contains(r.Repository+r.Chart, "@"), "it holds credentials; add those to the inventory afterwards, from the vault")
		check(field+"repository", r.Chart, r.Repository != "" || strings.HasPrefix(r.Chart, "oci://"), "name the chart's repository, or write the chart as an oci:// address")
		check(field+"chart", "chart", r.Chart != "" && !strings.ContainsFunc(r.Chart, unicode.IsSpace), "name a chart, such as cert-manager")
		check(field+"name", r.Chart, len(validation.IsDNS1123Label(releaseName(r))) == 0 && len(releaseName(r)) <= 53, "use at most 53 lower-case letters, digits and dashes")
		check(field+"name", r.Chart, !slices.ContainsFunc(a.Releases[:i], func(o report.InitRelease) bool { return releaseName(o) == releaseName(r) && o.Namespace == r.Namespace }), "another release has this name")
		check(field+"namespace", r.Namespace, len(validation.IsDNS1123Label(r.Namespace)) == 0, "use at most 63 lower-case letters, digits and dashes")
		_, err = semver.NewConstraint(r.Version)
		check(field+"version", r.Version, err == nil, "write a version such as 1.2.3, or leave it empty for the newest")
	}
	return problems
}

// NameProblem says why a new cluster cannot have the name, or is empty. It becomes a folder, and counts as a group.
func NameProblem(name string) string {
	if !clusterName.MatchString(name) {
		return "use at most 40 lower-case letters, digits, dashes and underscores, with a letter first"
	} else if slices.Contains([]string{"all", "ungrouped", "group_vars", "host_vars", "vars_plugins", clusterGroup, serverGroup, agentGroup}, name) {
		return "Ansible or k3deck uses that name for a group; choose another"
	}
	return ""
}

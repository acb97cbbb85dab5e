package node

import (
	_ "embed"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

//go:embed facts.sh
var factsScript string

// FactsCall asks a host for what AnsibleFacts needs.
func FactsCall() remote.Call {
	return remote.Call{Script: remote.Script{Name: "node-facts", Body: factsScript}}
}

type object = map[string]any

// AnsibleFacts returns the names and addresses of a host, in the shape of Ansible's own facts.
func AnsibleFacts(facts remote.Facts) map[string]any {
	all := object{"all_ipv4_addresses": []any{}, "all_ipv6_addresses": []any{}, "interfaces": []any{}}
	if uname := strings.Fields(facts.Get("uname")); len(uname) == 4 {
		all["system"], all["nodename"], all["kernel"], all["machine"], all["architecture"] = uname[0], uname[1], uname[2], uname[3], uname[3]
		all["hostname"], _, _ = strings.Cut(uname[1], ".")
	}
	if fqdn := facts.Get("fqdn"); fqdn != "" {
		all["fqdn"] = fqdn
	}
	if kiB, err := strconv.ParseInt(wordAfter(facts.Files["/proc/meminfo"], "MemTotal:"), 10, 64); err == nil {
		all["memtotal_mb"] = kiB / 1024
	}
	appendTo := func(to object, key string, value any) {
		list, _ := to[key].([]any)
		to[key] = append(list, value)
	}
	links := map[string]object{}
	for _, name := range facts.All("link") {
		links[name] = object{"device": name}
		appendTo(all, "interfaces", name)
		all[strings.ReplaceAll(name, "-", "_")] = links[name]
	}
	addresses := map[string]netip.Prefix{}
	for _, line := range facts.All("address") {
		words := strings.Fields(line)
		prefix, err := netip.ParsePrefix(words[min(1, len(words)-1)])
		link := links[words[0]]
		if err != nil || link == nil {
			continue
		}
		addresses[prefix.Addr().String()] = prefix
		family, address := "ipv4", describeAddress(prefix)
		switch {
		case prefix.Addr().Is6():
			family, address["scope"] = "ipv6", wordAfter(line, "scope")
			appendTo(link, "ipv6", address)
		case link["ipv4"] == nil:
			link["ipv4"] = address
		default:
			appendTo(link, "ipv4_secondaries", address)
		}
		if !prefix.Addr().IsLoopback() {
			appendTo(all, "all_"+family+"_addresses", address["address"])
		}
	}
	all["default_ipv4"], all["default_ipv6"] = describeRoute(facts.Get("route4"), addresses), describeRoute(facts.Get("route6"), addresses)
	return all
}

func describeAddress(prefix netip.Prefix) object {
	address := object{"address": prefix.Addr().String(), "prefix": strconv.Itoa(prefix.Bits())}
	if prefix.Addr().Is4() {
		address["network"], address["netmask"] = prefix.Masked().Addr().String(), net.IP(net.CIDRMask(prefix.Bits(), 32)).String()
	}
	return address
}

// describeRoute is empty for a host with no such route, as in Ansible.
func describeRoute(route string, addresses map[string]netip.Prefix) object {
	prefix, ok := addresses[wordAfter(route, "src")]
	if !ok {
		return object{}
	}
	described := describeAddress(prefix)
	described["interface"], described["alias"] = wordAfter(route, "dev"), wordAfter(route, "dev")
	if gateway := wordAfter(route, "via"); gateway != "" {
		described["gateway"] = gateway
	}
	return described
}

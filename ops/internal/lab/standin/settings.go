//go:build lab

package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// clusterSettings must be the same on all servers. Agents fetch them when they start.
type clusterSettings map[string]string

func newClusterSettings(cfg *config, agentPassword string) (clusterSettings, error) {
	for _, name := range []string{"cluster-cidr", "service-cidr"} {
		for _, cidr := range cfg.split(name) {
			if _, err := netip.ParsePrefix(cidr); err != nil {
				return nil, fmt.Errorf("invalid %s %s: %w", name, cidr, err)
			}
		}
	}
	if backend := cfg.get("flannel-backend"); !slices.Contains([]string{"none", "vxlan", "host-gw", "wireguard-native"}, backend) {
		return nil, fmt.Errorf("cannot configure unknown flannel backend '%s'", backend)
	}
	settings := clusterSettings{
		"agent-token":       hashOf([]byte(agentPassword)),
		"cluster-dns":       cmp.Or(cfg.get("cluster-dns"), serviceAddress(cfg, 10)),
		"disable=servicelb": strconv.FormatBool(slices.Contains(cfg.split("disable"), "servicelb")),
	}
	for _, name := range strings.Fields(`cluster-cidr service-cidr cluster-domain egress-selector-mode
		flannel-backend secrets-encryption-provider`) {
		settings[name] = cfg.get(name)
	}
	for _, name := range strings.Fields(`disable-cloud-controller disable-helm-controller disable-network-policy
		embedded-registry flannel-external-ip flannel-ipv6-masq secrets-encryption`) {
		settings[name] = strconv.FormatBool(cfg.enabled(name))
	}
	return settings, nil
}

// serviceAddress returns the nth address of the first service range, or "" if that is invalid.
func serviceAddress(cfg *config, n int) string {
	first, _, _ := strings.Cut(cfg.get("service-cidr"), ",")
	prefix, err := netip.ParsePrefix(first)
	if err != nil {
		return ""
	}
	address := prefix.Masked().Addr()
	for range n {
		address = address.Next()
	}
	return address.String()
}

func (s clusterSettings) mustMatch(cluster clusterSettings) error {
	var err error
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != cluster[name] {
			logf("warning", "critical configuration mismatched: %s", name)
			err = errors.New("failed to validate server configuration: critical configuration value mismatch between servers")
		}
	}
	return err
}

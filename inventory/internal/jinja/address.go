package jinja

import (
	"errors"
	"math/big"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// addressFilters come from the collection ansible.utils.
var addressFilters = map[string]function{
	"ipaddr":  {params: "query?", run: addressFilter(0)},
	"ipv4":    {params: "query?", run: addressFilter(32)},
	"ipv6":    {params: "query?", run: addressFilter(128)},
	"ipwrap":  {run: wrapAddresses},
	"nthhost": {params: "query", run: nthHost},
}

// addressLike matches text that some version of Python's netaddr may read.
var addressLike = regexp.MustCompile(`^[\s\d./+_-]+$|^[\s[:xdigit:].]*:[\s[:xdigit:].]*:|[^[:ascii:]]`)

type address struct {
	netip.Prefix
	hasPrefix bool
}

// address returns false for what is clearly no address, and refuses odd forms.
func (c *call) address(value any) (address, bool) {
	text := c.mustText(value)
	if c.fail(c.spend((len(text) + 8) * stepCost)); c.err != nil {
		return address{}, false
	}
	prefix, err := netip.ParsePrefix(text)
	hasPrefix := err == nil
	if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" {
		prefix = netip.PrefixFrom(ip, ip.BitLen())
	}
	if !prefix.IsValid() && addressLike.MatchString(text) {
		c.fail(unsupported("an address that is not in the usual form, with or without /prefix,"))
	}
	return address{prefix, hasPrefix}, prefix.IsValid()
}

// spell refuses the IPv6 addresses that netaddr prints with an IPv4 tail.
func (c *call) spell(ip netip.Addr) string {
	if n := new(big.Int).SetBytes(ip.AsSlice()).BitLen(); ip.Is4In6() || ip.Is6() && n > 16 && n <= 32 {
		c.fail(unsupported("an IPv4 address inside an IPv6 one"))
	}
	return ip.String()
}

// nth counts from the network's first address, or back from its end.
func (a address) nth(n int64) (netip.Addr, bool) {
	first := a.Masked().Addr()
	size := new(big.Int).Lsh(big.NewInt(1), uint(first.BitLen()-a.Bits()))
	offset := big.NewInt(n)
	if n < 0 {
		offset.Add(offset, size)
	}
	if offset.Sign() < 0 || offset.Cmp(size) >= 0 {
		return netip.Addr{}, false
	}
	offset.Add(offset, new(big.Int).SetBytes(first.AsSlice()))
	return netip.AddrFromSlice(offset.FillBytes(first.AsSlice()))
}

func addressFilter(bits int) func(*call) (any, error) {
	return func(c *call) (any, error) {
		query := c.any("query", "")
		if is[int64](query) {
			query = Print(query)
		}
		ask := func(value any) (any, error) {
			a, ok := c.address(value)
			if !ok || bits != 0 && a.Addr().BitLen() != bits {
				return false, c.err
			}
			return c.askAddress(a, c.mustText(query))
		}
		if !is[[]any](c.input) {
			return ask(c.input)
		}
		answers, err := each(c.list(c.input), ask)
		if err != nil {
			return nil, err
		}
		return keep(answers, c.truth)
	}
}

func (c *call) askAddress(a address, query string) (any, error) {
	ip, network, suffix := a.Addr(), a.Masked().Addr(), "/"+strconv.Itoa(a.Bits())
	isHost := ip != network || a.IsSingleIP() || ip.Is4() && a.Bits() == 31
	n, err := strconv.ParseInt(query, 10, 64)
	var answer any
	switch {
	case query == "" || err == nil && a.IsSingleIP():
		if !a.hasPrefix {
			suffix = ""
		}
		answer = c.spell(ip) + suffix
	case err == nil:
		answer = false
		if host, ok := a.nth(n); ok {
			answer = c.spell(host) + suffix
		}
	case query == "address" || query == "ip":
		if isHost || ip.Is6() {
			answer = c.spell(ip)
		}
	case query == "host":
		if isHost {
			answer = c.spell(ip) + suffix
		}
	case query == "net":
		if ip == network && !a.IsSingleIP() {
			answer = c.spell(ip) + suffix
		}
	case query == "network":
		answer = c.spell(network)
	case query == "subnet" || query == "network/prefix":
		answer = c.spell(network) + suffix
	case query == "netmask":
		ones, _ := address{Prefix: netip.PrefixFrom(ip, 0)}.nth(-1)
		answer = c.spell(netip.PrefixFrom(ones, a.Bits()).Masked().Addr())
	case query == "prefix":
		answer = int64(a.Bits())
	case query == "bool":
		answer = true
	default:
		return nil, unsupported("the query " + c.mention(query))
	}
	return answer, nil
}

func wrapAddresses(c *call) (any, error) {
	wrap := func(value any) (any, error) {
		a, ok := c.address(value)
		if !ok {
			return value, c.err
		}
		text := c.spell(a.Addr())
		if a.Addr().Is6() {
			text = "[" + text + "]"
		}
		if a.hasPrefix {
			text += "/" + strconv.Itoa(a.Bits())
		}
		return text, nil
	}
	if !is[[]any](c.input) {
		return wrap(c.input)
	}
	items, err := c.items(c.input)
	if err != nil {
		return nil, firm(err)
	}
	return each(items, wrap)
}

func nthHost(c *call) (any, error) {
	a, ok := c.address(c.input)
	n, err := strconv.ParseInt(strings.TrimSpace(c.printed(c.named["query"])), 10, 64)
	if err != nil {
		return nil, errors.New("expected an integer")
	}
	if !ok {
		return false, nil
	}
	if a.Addr() != a.Masked().Addr() {
		return nil, unsupported("a network written with a host's address, without | ipaddr('subnet'),")
	}
	host, ok := a.nth(n)
	switch {
	case ok:
		return c.spell(host), nil
	case n < 0:
		return nil, errors.New("the network has too few addresses")
	}
	return false, nil
}

package cilium

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
)

// l2 is the variable cilium_l2.
type l2 struct {
	blocks []block
	// interfaces has regular expressions. With none, Cilium announces on every interface that it uses.
	interfaces []string
	at         inventory.Position
}

// block is a range of addresses, with both its ends.
type block struct {
	text        string
	first, last netip.Addr
	at          inventory.Position
}

func blockOf(prefix netip.Prefix) block {
	bits := prefix.Masked().Addr().AsSlice()
	for bit := prefix.Bits(); bit < len(bits)*8; bit++ {
		bits[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bits)
	return block{text: prefix.String(), first: prefix.Masked().Addr(), last: last}
}

func (b block) overlaps(other block) bool {
	return !b.last.Less(other.first) && !other.last.Less(b.first)
}

func (b block) holds(address netip.Addr) bool {
	return b.overlaps(block{first: address, last: address})
}

// oneOrMore takes a single value for a list of one.
func oneOrMore(variable inventory.Value) ([]inventory.Value, error) {
	if variable.IsList() || !variable.Defined() {
		return variable.List()
	}
	return []inventory.Value{variable}, nil
}

var plainLink = regexp.MustCompile(`^[\w.-]+$`)

func decodeL2(variable inventory.Value) (*l2, error) {
	if !variable.Defined() {
		return nil, nil
	}
	pools, poolsErr := oneOrMore(variable.Get("pools"))
	links, linksErr := oneOrMore(variable.Get("interfaces"))
	if err := cmp.Or(variable.CheckKeys("pools", "interfaces"), poolsErr, linksErr); err != nil {
		return nil, err
	}
	if len(pools) == 0 {
		return nil, variable.Errorf("list free addresses of the nodes' network, as in pools: [192.0.2.240/28]", "it has no pools")
	}
	decoded := &l2{at: variable.Position()}
	for _, item := range pools {
		b, err := decodeBlock(item)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(decoded.blocks, b.overlaps); i >= 0 {
			return nil, item.Errorf("list each address once", "it overlaps %s", pools[i].Name())
		}
		decoded.blocks = append(decoded.blocks, b)
	}
	for _, item := range links {
		pattern, err := item.Text()
		if err != nil {
			return nil, err
		}
		if plainLink.MatchString(pattern) { // as an expression, eth0 would match veth0 too
			pattern = "^" + regexp.QuoteMeta(pattern) + "$"
		}
		if _, err := regexp.Compile(pattern); err != nil || pattern == "" {
			return nil, item.Errorf("write a name such as eth0, or an expression such as ^en", "it is neither an interface's name nor a regular expression")
		}
		decoded.interfaces = append(decoded.interfaces, pattern)
	}
	return decoded, nil
}

// parseBlock takes ADDRESS/LENGTH, FIRST-LAST, or one address.
func parseBlock(text string) (b block, valid bool) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return blockOf(prefix), true
	}
	from, to, _ := strings.Cut(text, "-")
	b.text = text
	b.first, _ = netip.ParseAddr(from)
	b.last, _ = netip.ParseAddr(cmp.Or(to, from))
	return b, b.first.IsValid() && b.first.BitLen() == b.last.BitLen() && !b.last.Less(b.first)
}

// IsPool reports what an entry of pools can be.
func IsPool(text string) bool {
	_, valid := parseBlock(strings.ReplaceAll(text, " ", ""))
	return valid
}

func decodeBlock(item inventory.Value) (block, error) {
	text, err := item.Text()
	text = strings.ReplaceAll(text, " ", "")
	b, valid := parseBlock(text)
	b.at = item.Position()
	switch prefix, _ := netip.ParsePrefix(text); {
	case err != nil:
	case !valid:
		err = item.Errorf("write 192.0.2.240/28, 192.0.2.240-192.0.2.250, or one address", "it is not a range of addresses")
	case prefix != prefix.Masked(): // 192.0.2.240/24 is how people write a host's address, and would hand out the whole network
		err = item.Errorf("write the first address of the range before the /, or write FIRST-LAST", "its address is not the first of its range")
	}
	return b, err
}

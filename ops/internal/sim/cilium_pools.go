package sim

import (
	"cmp"
	"encoding/json"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const leasePrefix = "cilium-l2announce-"

// balancerSpec has the fields of both a pool and a policy.
type balancerSpec struct {
	Blocks                        []struct{ CIDR, Start, Stop string }
	Disabled, LoadBalancerIPs     bool
	ServiceSelector, NodeSelector *metav1.LabelSelector
}

func specOf(o *unstructured.Unstructured) (spec balancerSpec) {
	_ = json.Unmarshal(must(json.Marshal(o.Object["spec"])), &spec) // a field of the wrong type counts as unset
	return spec
}

func (spec balancerSpec) covers(service *corev1.Service) bool {
	return spec.ServiceSelector == nil || selects(spec.ServiceSelector, withLabel(service.Labels, "io.kubernetes.service.namespace", service.Namespace))
}

type addressRange struct{ first, last netip.Addr }

func (r addressRange) overlaps(other addressRange) bool {
	return !r.last.Less(other.first) && !other.last.Less(r.first)
}

func number(address netip.Addr) *big.Int { return new(big.Int).SetBytes(address.AsSlice()) }

type pool struct {
	balancerSpec
	object      *unstructured.Unstructured
	ranges      []addressRange
	conflicting bool
	used        int64
}

func newPool(o *unstructured.Unstructured) *pool {
	p := &pool{balancerSpec: specOf(o), object: o}
	for _, block := range p.Blocks {
		first, _ := netip.ParseAddr(block.Start)
		last, _ := netip.ParseAddr(cmp.Or(block.Stop, block.Start))
		if prefix, err := netip.ParsePrefix(block.CIDR); err == nil {
			first = prefix.Masked().Addr()
			bits := first.AsSlice()
			for bit := prefix.Bits(); bit < first.BitLen(); bit++ {
				bits[bit/8] |= 0x80 >> (bit % 8)
			}
			last, _ = netip.AddrFromSlice(bits)
		}
		if first.IsValid() && !last.Less(first) {
			p.ranges = append(p.ranges, addressRange{first, last})
		}
	}
	return p
}

func (p *pool) overlaps(r addressRange) bool { return slices.ContainsFunc(p.ranges, r.overlaps) }

// take marks as used the wanted address, or with none the first that is free.
func (p *pool) take(wanted string, taken map[netip.Addr]bool) string {
	ranges := p.ranges
	if wanted != "" {
		address, _ := netip.ParseAddr(wanted)
		if ranges = []addressRange{{address, address}}; !p.overlaps(ranges[0]) {
			return ""
		}
	}
	for _, r := range ranges {
		for address := r.first; address.IsValid() && !r.last.Less(address); address = address.Next() {
			if !taken[address] {
				taken[address] = true
				p.used++
				return address.String()
			}
		}
	}
	return ""
}

// pools lists the oldest first: of two that overlap, the newer is in conflict.
func (c *cluster) pools() (pools []*pool) {
	objects := all[*unstructured.Unstructured](&c.store, poolsResource)
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetUID(), b.GetUID()) })
	for _, o := range objects {
		p := newPool(o)
		p.conflicting = slices.ContainsFunc(pools, func(older *pool) bool { return slices.ContainsFunc(p.ranges, older.overlaps) })
		pools = append(pools, p)
	}
	return pools
}

func (c *cluster) balancedServices() []*corev1.Service {
	return slices.DeleteFunc(all[*corev1.Service](&c.store, servicesResource), func(s *corev1.Service) bool { return s.Spec.Type != corev1.ServiceTypeLoadBalancer })
}

func (c *cluster) assignFromPools() {
	pools, taken, services := c.pools(), map[netip.Addr]bool{}, c.balancedServices()
	// Those that have an address go first, and so keep it.
	slices.SortStableFunc(services, func(a, b *corev1.Service) int { return strings.Compare(ingressOf(b), ingressOf(a)) })
	for _, service := range services {
		wanted, address := cmp.Or(service.Annotations["lbipam.cilium.io/ips"], service.Spec.LoadBalancerIP, ingressOf(service)), ""
		for _, p := range pools {
			if address == "" && !p.conflicting && p.covers(service) && (!p.Disabled || ingressOf(service) != "") {
				address = p.take(wanted, taken)
			}
		}
		c.setIngress(service, address)
	}
	for _, p := range pools {
		edit(&c.store, poolsResource, p.object, func(o *unstructured.Unstructured) { o.Object["status"] = p.status() })
	}
}

func (p *pool) status() map[string]any {
	total := big.NewInt(int64(len(p.ranges)))
	for _, r := range p.ranges {
		total.Add(total, number(r.last)).Sub(total, number(r.first))
	}
	conflict := map[string]any{"type": "cilium.io/PoolConflict", "status": "False", "reason": "resolved", "message": ""}
	if p.conflicting {
		conflict["status"], conflict["reason"], conflict["message"] = "True", "cidr_overlap", "its range overlaps that of another pool"
	}
	count := func(name string, n *big.Int) any {
		return map[string]any{"type": "cilium.io/" + name, "status": "Unknown", "reason": "noreason", "message": n.String()}
	}
	used := big.NewInt(p.used)
	return map[string]any{"conditions": []any{conflict, count("IPsTotal", total), count("IPsAvailable", new(big.Int).Sub(total, used)), count("IPsUsed", used)}}
}

// announcers lists the Nodes whose ready agents may answer for a Service's address.
func (c *cluster) announcers(service *corev1.Service, agents []*corev1.Pod) (nodes []string) {
	for _, policy := range all[*unstructured.Unstructured](&c.store, policiesResource) {
		spec := specOf(policy)
		for _, agent := range agents {
			if spec.LoadBalancerIPs && spec.covers(service) && c.ciliumConfig(agent.Namespace)["enable-l2-announcements"] == "true" &&
				(spec.NodeSelector == nil || selects(spec.NodeSelector, c.node(agent.Spec.NodeName).Labels)) {
				nodes = append(nodes, agent.Spec.NodeName)
			}
		}
	}
	slices.Sort(nodes)
	return nodes
}

// announce leaves a Lease with its holder for as long as that can answer.
func (c *cluster) announce(agents []*corev1.Pod) {
	held := map[string]bool{}
	for i, service := range c.balancedServices() {
		nodes, name := c.announcers(service, agents), leasePrefix+service.Namespace+"-"+service.Name
		if held[name] = len(nodes) > 0 && ingressOf(service) != ""; !held[name] {
			continue
		}
		old, exists := c.get(leasesResource, metav1.NamespaceSystem, name).(*coordinationv1.Lease)
		if !exists || old.Spec.HolderIdentity == nil || !slices.Contains(nodes, *old.Spec.HolderIdentity) {
			c.put(leasesResource, &coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: &nodes[i%len(nodes)]},
			})
		}
	}
	each(c, leasesResource, func(lease *coordinationv1.Lease) {
		if strings.HasPrefix(lease.Name, leasePrefix) && !held[lease.Name] {
			c.remove(leasesResource, lease)
		}
	})
}

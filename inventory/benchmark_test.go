package inventory_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

// largeInventory has three servers, and agents in racks of 50 with a group_vars file each.
func largeInventory(hosts int) files {
	project := files{"group_vars/all.yml": "k3s_version: v1.33.4+k3s1\n"}
	var text strings.Builder
	text.WriteString("server:\n  hosts:\n    server[1:3]:\nagent:\n  children:\n")
	for i := range hosts - 3 {
		if rack := i / 50; i%50 == 0 {
			fmt.Fprintf(&text, "    rack%d:\n      hosts:\n", rack)
			project[fmt.Sprintf("group_vars/rack%d.yml", rack)] = fmt.Sprintf("zone: z%d\n", rack)
		}
		fmt.Fprintf(&text, "        agent%d:\n          ansible_host: 2001:db8::%x\n          ansible_user: ops\n", i, i)
	}
	project["hosts.yml"] = text.String()
	return project
}

func BenchmarkLoad(b *testing.B) {
	for _, hosts := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(hosts), func(b *testing.B) {
			options := inventory.Options{Dir: largeInventory(hosts).write(b)}
			b.ReportAllocs()
			for b.Loop() {
				if nodes := cluster(b, options, "").Nodes; len(nodes) != hosts {
					b.Fatalf("loaded %d hosts", len(nodes))
				}
			}
		})
	}
}

func BenchmarkList(b *testing.B) {
	options := inventory.Options{Dir: largeInventory(10_000).write(b)}
	b.ReportAllocs()
	for b.Loop() {
		if err := read(b, options).WriteJSON(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

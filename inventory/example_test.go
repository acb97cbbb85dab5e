package inventory_test

import (
	"fmt"
	"log"

	"github.com/k3deck/k3deck/inventory"
)

func Example() {
	fleet, err := inventory.Load(inventory.Options{Dir: "../testdata/inventories/envs-vars-beside-playbooks"})
	if err != nil {
		log.Fatal(err)
	}
	dev, err := fleet.Cluster("dev")
	if err != nil {
		log.Fatal(err)
	}
	variable := dev.Var("k3s_version", "k3s_release_version")
	version, err := variable.Text()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(version, "from", variable.Position())
	for _, node := range dev.Nodes {
		fmt.Println(node.Name, node.Role)
	}
	// Output:
	// v1.31.1+k3s1 from group_vars/dev.yaml:1
	// dev-ctl-01 server
	// dev-wrk-01 agent
	// dev-wrk-02 agent
}

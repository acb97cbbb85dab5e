package inventory_test

import (
	"testing"

	"github.com/k3deck/k3deck/inventory"
)

const twoParents = `
prod: {children: {prod_servers: {hosts: {p1: }}, prod_agents: {hosts: {p2: }}}}
stage: {children: {stage_masters: {hosts: {s1: }}, stage_workers: {hosts: {s2: }}}}
`

func TestClustersOfOneInventory(t *testing.T) {
	for name, c := range map[string]struct{ hosts, want string }{
		"servers come first, in file order": {"agent: {hosts: {a: }}\nserver: {hosts: {z: , b: }}", "project: S:z S:b a"},
		"a host in both groups":             {"masters: {hosts: {m: }}\nworkers: {hosts: {w: , m: }}", "project: S:m w"},
		"kubespray names":                   {"kube_control_plane: {hosts: {m: }}\nkube_node: {hosts: {w: }}", "project: S:m w"},
		"dashes":                            {"k3s-servers: {hosts: {m: }}\nk3s-agents: {hosts: {w: }}", "project: S:m w"},
		"nested role groups":                {"server: {children: {pi: {hosts: {m: }}}}\nagent: {children: {gpu: {hosts: {w: }}}}", "project: S:m w"},
		"other hosts are left out":          {oneServer + "nas: {hosts: {n: }}\nweb: {children: {web_servers: {hosts: {w: }}}}", "project: S:s1"},
		"servers yields to masters":         {"servers: {hosts: {nas: , m: }}\nmasters: {hosts: {m: }}", "project: S:m"},
		"servers that holds every role":     {"servers: {children: {masters: {hosts: {m: }}, workers: {hosts: {w: }}}}", "project: S:m w"},
		"nodes outside the cluster group":   {"k3s_cluster: {children: {master: {hosts: {m: }}}}\nnodes: {hosts: {pve: }}", "project: S:m"},
		"workers yields to k3s_agents":      {oneServer + "k3s_agents: {hosts: {a: }}\nworkers: {hosts: {ci: }}", "project: S:s1 a"},
		"control node variable":             {"k3s_cluster: {hosts: {a: , m: {k3s_control_node: yes}}}\nservers: {hosts: {nas: }}", "project: S:m a"},
		"parent groups":                     {twoParents, "prod: S:p1 p2 | stage: S:s1 s2"},
		"parents under a common group":      {twoParents + "k3s_cluster: {children: {server: {children: {prod_servers: , stage_masters: }}}}", "prod: S:p1 p2 | stage: S:s1 s2"},
		"parents in two dialects":           {"a: {children: {servers: {hosts: {a1: }}, agents: {hosts: {a2: }}}}\nb: {children: {masters: {hosts: {b1: }}, workers: {hosts: {b2: }}}}", "a: S:a1 a2 | b: S:b1 b2"},
		"one parent names the cluster":      {"lab: {children: {masters: {hosts: {m: }}, workers: {hosts: {w: }}}}", "lab: S:m w"},
		"a parent of the servers alone":     {"vms: {children: {masters: {hosts: {m: }}}}\nworkers: {hosts: {w: }}", "project: S:m w"},
		"zones are not clusters":            {"server: {hosts: {a: , b: }}\neast: {hosts: {a: }}\nwest: {hosts: {b: }}", "project: S:a S:b"},
		"named by variable":                 {"server: {hosts: {m: }, vars: {k3deck_cluster: home}}\nagent: {hosts: {w: }}", "home: S:m w"},
		"one name joins parents":            {twoParents + "all: {vars: {k3deck_cluster: one}}", "one: S:p1 S:s1 p2 s2"},
		"names split servers":               {"server: {hosts: {a: {k3deck_cluster: x}, b: {k3deck_cluster: z}}}\nagent: {hosts: {c: {k3deck_cluster: z}}}", "x: S:a | z: S:b c"},
		"an agent in no parent":             {twoParents + "agents: {hosts: {lost: }}", "prod: S:p1 p2 | project: broken | stage: S:s1 s2"},
		"an agent in two parents":           {twoParents + "prod_agents: {hosts: {s2: }}", "prod: broken | stage: broken"},
		"eks":                               {"all: {vars: {eks: {name: primary}}}", "project: eks"},
		"kubeconfig":                        {"all: {vars: {kubeconfig: {context: aks}, k3deck_cluster: aks}}", "aks: kubeconfig"},
		"hosts beat a kubeconfig variable":  {oneServer + "all: {vars: {kubeconfig: ~/.kube/config}}", "project: S:s1"},
		"a key that only holds an anchor":   {"x-ssh: &ssh {ansible_user: ops}\nserver: {hosts: {m: *ssh}}", "project: S:m"},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := load(t, inventory.Options{Dir: files{"hosts.yml": c.hosts}.write(t)})
			if got := describe(fleet); got != c.want {
				t.Errorf("got %q, want %q (first error: %v)", got, c.want, fleet.Clusters[0].Err)
			}
		})
	}
}

func TestUnusableClusters(t *testing.T) {
	for hosts, want := range map[string][]string{
		"":                                    {"hosts.yml: the inventory has no hosts"},
		"web: {hosts: {a: }}":                 {"no host is in a server or agent group", "masters", "workers"},
		"agent: {hosts: {a: }}":               {"agents but no server", "control_plane"},
		"Masters: {hosts: {a: }}":             {"hosts.yml:1", `rename group "Masters" to "masters"`},
		"mastres: {hosts: {a: }}":             {`rename group "mastres"`},
		"agent: {hosts: {a: }}\nserver:":      {"hosts.yml:2", `"server" is empty`},
		oneServer + "Workers: {hosts: {w: }}": {"hosts.yml:4", "letter case"},
		"servers: {children: {agents: {hosts: {a: }}}}":                                      {"machines in general"},
		oneServer + "  vars: {k3deck_cluster: ../SECRET}":                                    {"hosts.yml:4: k3deck_cluster", "file name"},
		oneServer + `  vars: {k3deck_cluster: "a\e[0m"}`:                                     {"control character"},
		oneServer + `  vars: {k3deck_cluster: "{{ name }}"}`:                                 {"is a template"},
		"a/b: {children: {server: {hosts: {m: }}}}":                                          {"hosts.yml:1", "file name"},
		"a: {children: {masters: {hosts: {x: }}}}\nb: {children: {masters: {hosts: {z: }}}}": {"hosts.yml:2", "one group", "a_masters and b_masters"},
	} {
		_, err := load(t, inventory.Options{Dir: files{"hosts.yml": hosts}.write(t)}).Cluster("")
		wantError(t, err, want...)
	}
}

func TestBrokenVarsFileBreaksOnlyItsCluster(t *testing.T) {
	fleet := load(t, inventory.Options{Dir: files{
		"hosts.yml":            twoParents + "nas: {hosts: {n: }}",
		"group_vars/stage.yml": "a: [",
		"host_vars/n.yml":      "a: [",
	}.write(t)})
	if got, want := describe(fleet), "prod: S:p1 p2 | stage: broken"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err := fleet.Cluster("stage")
	wantError(t, err, "group_vars/stage.yml:1")
}

func TestChoosingACluster(t *testing.T) {
	fleet := load(t, inventory.Options{Dir: files{"hosts.yml": twoParents}.write(t)})
	_, err := fleet.Cluster("")
	wantError(t, err, "2 clusters", "prod, stage")
	_, err = fleet.Cluster("prd")
	wantError(t, err, "prod, stage", `did you mean "prod"?`)
}

func TestMatch(t *testing.T) {
	prod := cluster(t, inventory.Options{Dir: files{"hosts.yml": twoParents}.write(t)}, "prod")
	for pattern, want := range map[string]string{"": "S:p1 p2", "all": "S:p1 p2", "p2,p1,s1": "S:p1 p2", "!prod_servers": "p2"} {
		if nodes, err := prod.Match(pattern); err != nil || describeNodes(nodes) != want {
			t.Errorf("Match(%q) = %q, %v; want %q", pattern, describeNodes(nodes), err, want)
		}
	}
	_, err := prod.Match("stage")
	wantError(t, err, "no node of cluster prod", "hosts: p1, p2", "prod_agents")
	_, err = prod.Match("prod_agent")
	wantError(t, err, `did you mean "prod_agents"?`)
	_, err = prod.Match("~(")
	wantError(t, err, "not a valid pattern")
}

func TestAddress(t *testing.T) {
	hosts := `server: {hosts: {a: {ansible_host: loses, ansible_ssh_host: 192.0.2.1}, b: {ansible_host: plain}, c: , d: {ansible_host: "SECRET x"}}}`
	nodes := cluster(t, inventory.Options{Dir: files{"hosts.yml": hosts}.write(t)}, "").Nodes
	for i, want := range []string{"192.0.2.1", "plain", "c"} {
		if got, err := nodes[i].Address(); err != nil || got != want {
			t.Errorf("address of %s = %q, %v; want %q", nodes[i].Name, got, err, want)
		}
	}
	_, err := nodes[3].Address()
	wantError(t, err, "hosts.yml:1: ansible_host")
}

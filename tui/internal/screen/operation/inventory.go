package operation

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func onInventory() []Operation {
	return []Operation{
		{Name: "inventory list", About: "all of it as JSON, secrets too", Dialog: listInventory},
		{Name: "inventory host", About: "a host's variables as JSON", Tab: "Nodes", Action: "variables", Form: showHost},
		{Name: "inventory hosts", About: "the hosts that match a pattern", Form: listHosts},
		{Name: "inventory clusters", About: "every cluster's nodes", Screen: listClusters},
		{Name: "inventory explain", About: "where a value comes from", Tab: "Nodes", Action: "variables", Form: explain},
		{Name: "inventory lint", About: "find mistakes", Action: "lint"},
	}
}

// listing is a page of plain text about the inventory as Ansible sees it.
func (t Target) listing(title string, read func(*inventory.Listing) (string, error)) screen.Screen {
	return page.Loading(t.Env, "", title, "Reading the inventory.", func(context.Context) (page.Text, error) {
		listing, err := t.Env.Session.Listing()
		if err != nil {
			return nil, err
		}
		text, err := read(listing)
		return page.Plain(strings.TrimSpace(text)), err
	})
}

func listInventory(t Target) screen.Screen {
	return &dialog.Confirm{
		Look: t.Env.Look, Title: "Show the whole inventory?",
		Body: func(width int) []string {
			return widget.Wrap("As with ansible-inventory --list, secrets are not masked: anyone who sees or records the screen can read them.", width)
		},
		Then: func(string) screen.Next {
			return screen.Next{Open: t.listing("inventory list", func(listing *inventory.Listing) (string, error) {
				var text strings.Builder
				err := listing.WriteJSON(&text)
				return text.String(), err
			})}
		},
	}
}

func showHost(t Target) *dialog.Form {
	var secrets bool
	return opening("show them", func() screen.Screen {
		return t.listing("inventory host", func(listing *inventory.Listing) (string, error) {
			variables, err := listing.Host(t.Node, secrets)
			if err != nil {
				return "", err
			}
			var text strings.Builder
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false)
			encoder.SetIndent("", "  ")
			err = encoder.Encode(variables)
			return text.String(), err
		})
	}, required(text("HOST", &t.Node, "A host's name.")), showSecrets(&secrets))
}

func listHosts(t Target) *dialog.Form {
	var limit string
	return opening("list them", func() screen.Screen {
		return t.listing("inventory hosts", func(listing *inventory.Listing) (string, error) {
			hosts, err := listing.Hosts(limit)
			if len(hosts) == 0 {
				return "No host matches.", err
			}
			return strings.Join(hosts, "\n"), err
		})
	}, pattern(text("--limit", &limit, "An Ansible pattern, such as workers:!dev-worker-02. Empty means all.")))
}

func listClusters(t Target) screen.Screen {
	look, rows := t.Env.Look, [][]string{{"CLUSTER", "KIND", "VERSION", "NODE", "ROLE", "ADDRESS"}}
	for _, cluster := range t.Env.Session.Clusters() {
		if cluster.Error != "" {
			rows = append(rows, []string{cluster.Name, look.Bad(look.Glyphs.Failed + " broken")})
		} else if len(cluster.Nodes) == 0 {
			rows = append(rows, []string{cluster.Name, cluster.Kind, cluster.K3sVersion})
		}
		for _, node := range cluster.Nodes {
			rows = append(rows, []string{cluster.Name, cluster.Kind, cluster.K3sVersion, node.Name, node.Role, node.Address})
		}
	}
	return page.New(look, "", "inventory clusters", func(width int) []string {
		lines := widget.Columns(look, rows, width)
		lines[0] = look.Muted(lines[0])
		return lines
	})
}

func explain(t Target) *dialog.Form {
	var name string
	var secrets bool
	return opening("explain", func() screen.Screen {
		return page.Loading(t.Env, "", "inventory explain", "Reading the inventory.", func(context.Context) (page.Text, error) {
			explanation, err := t.Env.Session.Explain(t.Node, name, secrets)
			return func(width int) []string { return widget.Explanation(t.Env.Look, explanation, width) }, err
		})
	}, required(text("VAR", &name, "A variable's name.")), required(text("HOST", &t.Node, "A host's name, or CLUSTER/HOST.")), showSecrets(&secrets))
}

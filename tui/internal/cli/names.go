package cli

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
)

// This file finds the names that a shell completes. A press of tab must never connect,
// prompt or complain, so what cannot be read at once is left out.

func underDemo(cmd *cobra.Command) bool {
	return strings.HasPrefix(cmd.CommandPath(), cmd.Root().Name()+" demo")
}

func (c *cli) knownClusters(cmd *cobra.Command) []*inventory.Cluster {
	given := c.flags.options.Inventory
	// Cobra parses the flags twice when it completes.
	var sources []string
	for _, source := range given.Sources {
		if !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	load := func() (*inventory.Fleet, error) {
		return inventory.Load(inventory.Options{Sources: sources, PlaybookDir: given.PlaybookDir, KeepEncrypted: true})
	}
	if underDemo(cmd) {
		load = ops.DemoInventory
	} else if c.flags.usesKubeconfig() || slices.ContainsFunc(sources, isStream) {
		return nil
	}
	fleet, err := load()
	if err != nil {
		return nil
	}
	return fleet.Clusters
}

// isStream tells a pipe or a terminal, for which a reader would wait.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// plainWord is what is safe to offer: shells put a completion on the line as it is, and bash expands it first.
var plainWord = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:/@+-]*$`)

func isOddWord(word string) bool { return !plainWord.MatchString(word) }

// namesIn gathers from the cluster that the first argument names, or else from all.
func (c *cli) namesIn(cmd *cobra.Command, args []string, of func(*inventory.Cluster) []string) (names []string) {
	clusters := c.knownClusters(cmd)
	if i := slices.IndexFunc(clusters, func(cluster *inventory.Cluster) bool { return cluster.Name == first(args) }); i >= 0 {
		clusters = clusters[i : i+1]
	}
	for _, cluster := range clusters {
		names = append(names, of(cluster)...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), isOddWord)
}

func (c *cli) namesOfNodes(cmd *cobra.Command, args []string, of func(*inventory.Node) []string) []string {
	return c.namesIn(cmd, args, func(cluster *inventory.Cluster) (names []string) {
		for _, node := range cluster.Nodes {
			names = append(names, of(node)...)
		}
		return names
	})
}

func (c *cli) clusterNames(cmd *cobra.Command, _ []string) []string {
	return c.namesIn(cmd, nil, func(cluster *inventory.Cluster) []string { return []string{cluster.Name} })
}

func (c *cli) nodeNames(cmd *cobra.Command, args []string) []string {
	return c.namesOfNodes(cmd, args, func(node *inventory.Node) []string { return []string{node.Name} })
}

func (c *cli) nodeAndGroupNames(cmd *cobra.Command, args []string) []string {
	return c.namesOfNodes(cmd, args, func(node *inventory.Node) []string { return append(node.Groups(), node.Name, "all") })
}

func (c *cli) variableNames(cmd *cobra.Command, args []string) []string {
	return c.namesOfNodes(cmd, nil, func(node *inventory.Node) []string {
		if node.Name != first(args) {
			return nil
		}
		return node.Names()
	})
}

func (c *cli) releaseNames(cmd *cobra.Command, args []string) []string {
	return c.namesIn(cmd, args, func(cluster *inventory.Cluster) (names []string) {
		if cluster.Err != nil {
			return nil
		}
		releases, _ := cluster.Var("helm_releases").List()
		for _, release := range releases {
			name, nameErr := release.Get("name").Text()
			namespace, namespaceErr := release.Get("namespace").Text()
			if nameErr == nil && namespaceErr == nil {
				names = append(names, cmp.Or(namespace, "default")+"/"+name)
			}
		}
		return names
	})
}

func runIDs(cmd *cobra.Command, _ []string) (ids []string) {
	if underDemo(cmd) { // its runs are made anew at each start
		return nil
	}
	session, err := ops.OpenHistory()
	if err != nil {
		return nil
	}
	defer session.Close()
	runs, _ := session.Runs()
	for _, run := range runs {
		about := slices.DeleteFunc(strings.Fields(run.Operation+" "+run.Cluster+" "+string(run.State)), isOddWord)
		if !isOddWord(run.ID) {
			ids = append(ids, run.ID+"\t"+strings.Join(about, " "))
		}
	}
	return ids
}

package kube

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"
)

// Node keeps only the fields of a Kubernetes Node that k3deck uses.
type Node struct {
	Name    string
	Version string
	Address string
	Kernel  string
	Arch    string
	Ready   bool
	// Silent means that the kubelet has stopped reporting.
	Silent bool
	// Reason says why the node is not Ready.
	Reason                  string
	Cordoned                bool
	Server, Etcd, EtcdVoter bool
	// Args is the k3s.io/node-args annotation: the flags that k3s last started with.
	Args   []string
	Labels map[string]string
	Taints []corev1.Taint
	// OwnLabels names the labels that k3deck set through the API alone.
	OwnLabels []string
	Cordon    Cordon
	// Reported is when the kubelet last posted its status, by its own clock.
	Reported time.Time

	allocatable resources
}

// ownLabelsAnnotation holds label keys, separated by commas.
const ownLabelsAnnotation = "k3deck.io/labels.v1"

func trim(node *corev1.Node) Node {
	n := Node{
		Name: node.Name, Version: node.Status.NodeInfo.KubeletVersion, Cordoned: node.Spec.Unschedulable,
		Kernel: node.Status.NodeInfo.KernelVersion, Arch: node.Status.NodeInfo.Architecture,
		Server: node.Labels["node-role.kubernetes.io/control-plane"] == "true",
		Etcd:   node.Labels["node-role.kubernetes.io/etcd"] == "true",
		Labels: node.Labels, Taints: node.Spec.Taints, Cordon: cordonOf(node), allocatable: resourcesOf(node.Status.Allocatable),
		OwnLabels: strings.FieldsFunc(node.Annotations[ownLabelsAnnotation], func(r rune) bool { return r == ',' }),
	}
	_ = json.Unmarshal([]byte(node.Annotations["k3s.io/node-args"]), &n.Args) // absent until k3s has started
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP && n.Address == "" {
			n.Address = address.Address
		}
	}
	for _, condition := range node.Status.Conditions {
		switch condition.Type {
		case corev1.NodeReady:
			n.Ready, n.Silent = condition.Status == corev1.ConditionTrue, condition.Status == corev1.ConditionUnknown
			if n.Reported = condition.LastHeartbeatTime.Time; !n.Ready {
				n.Reason = condition.Message
			}
		case "EtcdIsVoter":
			n.EtcdVoter = condition.Status == corev1.ConditionTrue
		}
	}
	return n
}

// Nodes is a cluster's Nodes by name.
type Nodes map[string]Node

// Sorted lists the Nodes in order of name.
func (nodes Nodes) Sorted() []Node {
	return slices.SortedFunc(maps.Values(nodes), func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
}

// quiet keeps client-go's own log off the terminal.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

func request(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(quiet(ctx), requestTimeout, errors.New("no answer within "+requestTimeout.String()))
}

// Nodes lists every Node.
func (c *Client) Nodes(ctx context.Context) (Nodes, error) {
	nodes, _, err := c.list(ctx)
	return nodes, err
}

func (c *Client) list(ctx context.Context) (nodes Nodes, version string, err error) {
	ctx, cancel := request(ctx)
	defer cancel()
	nodes = Nodes{}
	for options := (metav1.ListOptions{Limit: 250}); ; {
		page, err := c.api.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return nil, "", plain(err)
		}
		for i := range page.Items {
			nodes[page.Items[i].Name] = trim(&page.Items[i])
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nodes, page.ResourceVersion, nil
		}
	}
}

// Node returns one Node, or nil if there is none of that name.
func (c *Client) Node(ctx context.Context, name string) (*Node, error) {
	ctx, cancel := request(ctx)
	defer cancel()
	found, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, plain(err)
	}
	node := trim(found)
	return &node, nil
}

// WatchNodes gives update a new map of all Nodes at first, and after every
// change, until the server ends the watch.
func (c *Client) WatchNodes(ctx context.Context, update func(Nodes)) error {
	nodes, version, err := c.list(ctx)
	if err != nil {
		return err
	}
	watcher, err := c.api.CoreV1().Nodes().Watch(quiet(ctx), metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return plain(err)
	}
	defer watcher.Stop()
	for {
		update(maps.Clone(nodes))
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.ResultChan():
			node, ok := event.Object.(*corev1.Node)
			switch {
			case !ok: // closed, or too old to go on from; the caller lists again
				return nil
			case event.Type == watch.Deleted:
				delete(nodes, node.Name)
			default:
				nodes[node.Name] = trim(node)
			}
		}
	}
}

// NodeEdit changes a Node's labels and taints.
type NodeEdit struct {
	SetLabels             map[string]string
	DropLabels, OwnLabels []string
	SetTaints, DropTaints []corev1.Taint
}

// EditNode makes the edit, and leaves all else on the Node as it is.
func (c *Client) EditNode(ctx context.Context, name string, edit NodeEdit) error {
	ctx, cancel := request(ctx)
	defer cancel()
	return plain(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, key := range edit.DropLabels {
			delete(node.Labels, key)
		}
		for key, value := range edit.SetLabels {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
		if delete(node.Annotations, ownLabelsAnnotation); len(edit.OwnLabels) > 0 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, ownLabelsAnnotation, strings.Join(edit.OwnLabels, ","))
		}
		for _, taint := range slices.Concat(edit.DropTaints, edit.SetTaints) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		}
		node.Spec.Taints = append(node.Spec.Taints, edit.SetTaints...)
		_, err = c.api.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	}))
}

// DeleteNode succeeds also if the Node is already gone.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	ctx, cancel := request(ctx)
	defer cancel()
	if err := c.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return plain(err)
	}
	return nil
}

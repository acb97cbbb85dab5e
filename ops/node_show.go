package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	nodeInterval = 5 * time.Second
	// Events are listed seldom, as the API keeps no cache of them.
	eventsInterval = 20 * time.Second
	// logPause bounds the updates that a busy log causes.
	logPause                    = 200 * time.Millisecond
	shownLogLines, keptLogLines = 20, 200
	longestLogLine              = 1024
)

// Node looks once at a host of the inventory, or at a Node that the inventory lacks. What
// does not answer is in the result; an error is a name that neither knows.
func (s *Session) Node(ctx context.Context, cluster, name string) (report.NodeDetail, error) {
	l, err := s.newNodeLook(cluster, name)
	if err != nil {
		return report.NodeDetail{}, s.cleanError(err)
	}
	var rest sync.WaitGroup
	observed := make(chan struct{})
	rest.Go(func() {
		host := l.observeHost(ctx)
		if close(observed); host != nil {
			rest.Go(func() { l.readLog(ctx, host, shownLogLines, false) })
			l.measureHost(ctx, host)
		}
	})
	_, err = look(ctx, s, l.cluster, func(at *site) (any, error) {
		<-observed // only the host knows which Node it is
		return nil, l.readAPI(ctx, at)
	})
	l.apiFailed(ctx, err)
	rest.Wait()
	switch {
	case ctx.Err() != nil || l.listed == nil && err != nil:
		return report.NodeDetail{}, cmp.Or(ctx.Err(), err)
	case l.listed == nil && l.api.inside == nil && !l.api.refused:
		return report.NodeDetail{}, s.cleanError(l.noSuchNode())
	}
	return l.detail(), nil
}

// WatchNode calls update with the node at once, and whenever it changes, until ctx ends. When the
// API or the host stops answering, what it last said stays, and is marked as stale.
func (s *Session) WatchNode(ctx context.Context, cluster, name string, update func(report.NodeDetail)) error {
	l, err := s.newNodeLook(cluster, name)
	if err != nil {
		return s.cleanError(err)
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { l.followHost(ctx) })
	workers.Go(func() { l.apiFailed(ctx, l.followAPI(ctx)) })
	for update = onChange(update); ; {
		update(l.detail())
		rest(ctx, logPause)
		select {
		case <-l.changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// nodeLook gathers what the host and the API say, each at its own pace.
type nodeLook struct {
	session       *Session
	cluster, name string
	// listed is nil for a Node that has no host in the inventory.
	listed            *k3s.Member
	changed, observed chan struct{}

	mu sync.Mutex
	// host is the last look at it, and known the last that it answered.
	host, known *k3s.Member
	hostAt      time.Time
	log         []string
	logErr      error
	api         nodeInAPI
	apiErr      error
	// byKubelet and byHost are the last measurements.
	byKubelet, byHost measurement
}

// nodeInAPI is one answer of the API.
type nodeInAPI struct {
	at, eventsAt time.Time
	servers      []*k3s.Member
	// inside is nil if there is no such Node, or if the user was refused.
	inside                      *kube.Inside
	refused                     bool
	pods                        []report.NodePod
	cpuRequests, memoryRequests *int64
	events                      []report.NodeEvent
	findings                    finding.List
}

type measurement struct {
	at                time.Time
	cpu, memory, disk report.Usage
	// fresh is false once the source has failed to measure again.
	fresh bool
}

func (s *Session) newNodeLook(cluster, name string) (*nodeLook, error) {
	l := &nodeLook{session: s, name: name, changed: make(chan struct{}, 1), observed: make(chan struct{}, 1)}
	if other := s.elsewhere(cluster); other != nil {
		l.cluster = other.Name
	} else {
		t, err := s.reach(cluster, "")
		if err != nil {
			return nil, err
		}
		_ = t.decode() // bad k3s settings must not keep the operator from the host
		l.cluster = t.Name
		if i := slices.IndexFunc(t.members, func(m *k3s.Member) bool { return m.Name == name }); i >= 0 {
			l.listed, l.host = t.members[i], t.members[i]
		}
	}
	if l.listed == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, l.noSuchNode()
	}
	return l, nil
}

func (l *nodeLook) noSuchNode() error {
	return fmt.Errorf("%s has no node %q; `%s` lists its nodes", l.cluster, l.name, l.session.commandLine("status", l.cluster))
}

// record drops what arrives after the watch has ended: it would only say "cancelled".
func (l *nodeLook) record(ctx context.Context, change func()) {
	if ctx.Err() == nil {
		l.mu.Lock()
		change()
		l.mu.Unlock()
		signal(l.changed)
	}
}

func (l *nodeLook) followHost(ctx context.Context) {
	var reading sync.WaitGroup
	defer reading.Wait()
	following := make(chan struct{}, 1)
	for lookCtx := ctx; l.listed != nil; lookCtx = remote.WithoutQuestions(ctx) {
		if host := l.observeHost(lookCtx); host != nil {
			if len(following) == 0 {
				following <- struct{}{}
				reading.Go(func() {
					l.readLog(remote.WithoutQuestions(ctx), host, keptLogLines, true)
					<-following
				})
			}
			l.measureHost(lookCtx, host)
		}
		if !rest(ctx, hostInterval) {
			return
		}
	}
}

// observeHost returns nil unless there is a host, and it has answered.
func (l *nodeLook) observeHost(ctx context.Context) *k3s.Member {
	if l.listed == nil {
		return nil
	}
	host := l.listed.Observe(ctx, l.session.secrets)
	l.record(ctx, func() {
		if l.host = host; host.Answered {
			l.known, l.hostAt = host, time.Now()
		} else {
			l.byHost.fresh = false
		}
	})
	if signal(l.observed); !host.Answered {
		return nil
	}
	return host
}

func (l *nodeLook) measureHost(ctx context.Context, host *k3s.Member) {
	facts, err := remote.Do(ctx, host.Host, node.UsageCall())
	l.record(ctx, func() {
		if l.byHost.fresh = err == nil; err == nil {
			l.byHost.at = time.Now()
			l.byHost.cpu, l.byHost.memory, l.byHost.disk = node.ParseUsage(facts)
		}
	})
}

func (l *nodeLook) readLog(ctx context.Context, host *k3s.Member, lines int, follow bool) {
	var log []string
	err := host.Logs(ctx, lines, "", follow, func(line string) {
		if line = l.session.secrets.Clean(line); len(line) > longestLogLine {
			line = strings.ToValidUTF8(line[:longestLogLine], "") + " [cut]"
		}
		l.record(ctx, func() {
			log = append(log[max(0, len(log)+1-keptLogLines):], line)
			l.log, l.logErr = log, nil
		})
	})
	l.record(ctx, func() { l.logErr = err })
}

func (l *nodeLook) apiFailed(ctx context.Context, err error) {
	if err != nil {
		l.record(ctx, func() { l.apiErr, l.byKubelet.fresh = err, false })
	}
}

func (l *nodeLook) followAPI(ctx context.Context) error {
	return l.session.follow(ctx, l.cluster, func(ctx context.Context, at *site) error {
		for ctx.Err() == nil {
			if err := l.readAPI(ctx, at); err != nil {
				return err
			}
			select {
			case <-time.After(nodeInterval):
			case <-l.observed:
			case <-ctx.Done():
			}
		}
		return nil
	}, func(findings []report.Finding) { l.apiFailed(ctx, fmt.Errorf("%s", findings[0].Message)) })
}

// nodeName is what the host's certificate says. Until the host has answered, it is the one Node that has its address.
func (l *nodeLook) nodeName(at *site) string {
	switch {
	case l.listed == nil:
		return l.name
	case l.known != nil && l.known.Err == nil:
		if l.known.Live.Identity != at.hosts.Identity {
			return ""
		}
		return l.known.Live.NodeName
	}
	found := slices.DeleteFunc(at.nodes.Sorted(), func(n kube.Node) bool { return n.Address != l.listed.Route.Address })
	if len(found) != 1 {
		return ""
	}
	return found[0].Name
}

// readAPI fails only if the Node cannot be read. Any other part that is missing gets a finding.
func (l *nodeLook) readAPI(ctx context.Context, at *site) error {
	l.mu.Lock()
	name, before := l.nodeName(at), l.api
	l.mu.Unlock()
	now := nodeInAPI{at: time.Now()}
	if at.hosts != nil {
		now.servers = at.hosts.Members
	}
	var stats *kube.Stats
	err := at.helm.API(ctx, func(client *kube.Client) (err error) {
		if name == "" {
			return nil
		}
		if now.inside, err = client.Inside(ctx, name); kube.Forbidden(err) {
			now.refused = true
			now.findings.Add(report.Warning, "api", "", "this user may not read the Node")
		} else if now.inside == nil {
			return err
		}
		stats = now.readParts(ctx, client, name, before)
		return nil
	})
	if err != nil {
		return fmt.Errorf("the Kubernetes API of %s does not answer: %w", l.cluster, err)
	}
	l.record(ctx, func() {
		l.api, l.apiErr = now, nil
		if l.byKubelet.fresh = stats != nil && stats.Node.Memory.WorkingSetBytes != nil; l.byKubelet.fresh {
			n := stats.Node
			l.byKubelet = measurement{at: now.at, fresh: true, cpu: report.Usage{Used: n.MilliCPU()},
				memory: report.Usage{Used: n.Memory.WorkingSetBytes}, disk: report.Usage{Used: n.FS.UsedBytes, Total: n.FS.CapacityBytes}}
		}
	})
	return nil
}

func (n *nodeInAPI) readParts(ctx context.Context, client *kube.Client, name string, before nodeInAPI) (stats *kube.Stats) {
	var podsErr, eventsErr, statsErr error
	var parts sync.WaitGroup
	parts.Go(func() {
		var cpu, memory int64
		if n.pods, cpu, memory, podsErr = client.PodsOn(ctx, name); podsErr == nil {
			n.cpuRequests, n.memoryRequests = &cpu, &memory
		}
	})
	if n.events, n.eventsAt = before.events, before.eventsAt; time.Since(n.eventsAt) >= eventsInterval {
		parts.Go(func() {
			if n.events, eventsErr = client.EventsOn(ctx, name); eventsErr == nil {
				n.eventsAt = n.at
			}
		})
	}
	if n.inside == nil || !n.inside.Node.Silent { // a silent kubelet would only let the request time out
		stats, statsErr = client.Stats(ctx, name)
	}
	parts.Wait()
	n.noteMissing("pods", "its pods cannot be listed", podsErr)
	n.noteMissing("events", "its events cannot be listed", eventsErr)
	n.noteMissing("usage", "its kubelet does not tell what is in use", statsErr)
	if stats != nil {
		for _, measured := range stats.Pods {
			if i := slices.IndexFunc(n.pods, func(p report.NodePod) bool {
				return p.Namespace == measured.PodRef.Namespace && p.Name == measured.PodRef.Name
			}); i >= 0 {
				n.pods[i].CPU.Used, n.pods[i].Memory.Used = measured.MilliCPU(), measured.Memory.WorkingSetBytes
			}
		}
	}
	return stats
}

func (n *nodeInAPI) noteMissing(id, what string, err error) {
	if err != nil {
		n.findings.Add(report.Note, id, "", "%s: %v", what, err)
	}
}

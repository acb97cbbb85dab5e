package cilium

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	// parallelAgents bounds the load on the API server, through which each command goes.
	parallelAgents = 16
	agentTimeout   = 10 * time.Second
)

// answer is an agent's own report.
type answer struct {
	verdict
	kubeProxyReplacement            bool
	endpoints, controllers, failing int
}

type subsystem struct{ State, Msg string }

// agentStatus is what counts of `cilium status -o json`. Any field may be absent.
type agentStatus struct {
	Cilium, Kvstore, Kubernetes, Hubble subsystem
	Authentication                      subsystem `json:"auth-certificate-provider"`
	Cluster                             struct{ CiliumHealth subsystem }
	KubeProxyReplacement                struct{ Mode string } `json:"kube-proxy-replacement"`
	Controllers                         []struct {
		Name   string
		Status struct {
			Failures int    `json:"consecutive-failure-count"`
			Message  string `json:"last-failure-msg"`
		}
	}
}

type endpoint struct{ Status struct{ State string } }

// askAgents calls answered, one call at a time, as each agent answers or fails to.
func askAgents(ctx context.Context, client *kube.Client, pods []*corev1.Pod, answered func(*corev1.Pod, answer)) {
	var asking sync.WaitGroup
	var turn sync.Mutex
	slots := make(chan struct{}, parallelAgents)
	for _, pod := range pods {
		slots <- struct{}{}
		asking.Go(func() {
			a := askAgent(ctx, client, pod)
			<-slots
			turn.Lock()
			defer turn.Unlock()
			if ctx.Err() == nil {
				answered(pod, a)
			}
		})
	}
	asking.Wait()
}

func askAgent(ctx context.Context, client *kube.Client, pod *corev1.Pod) (a answer) {
	ctx, cancel := context.WithTimeoutCause(ctx, agentTimeout, errors.New("no answer within "+agentTimeout.String()))
	defer cancel()
	ask := func(command string, into any) error {
		output, err := client.Exec(ctx, pod.Namespace, pod.Name, agentContainer, strings.Fields(command+" -o json")...)
		if err == nil && json.Unmarshal(output, into) != nil {
			err = errors.New("its answer is not the JSON that was expected")
		}
		if err != nil {
			return fmt.Errorf("`%s` fails in its agent: %w", command, err)
		}
		return nil
	}
	var status agentStatus
	var endpoints []endpoint
	err := kube.Together(func() error { return ask("cilium status", &status) }, func() error { return ask("cilium endpoint list", &endpoints) })
	if a = judgeAgent(status, endpoints); err != nil {
		a.add(report.HealthError, "%v", err)
	}
	return a
}

func judgeAgent(status agentStatus, endpoints []endpoint) answer {
	a := answer{kubeProxyReplacement: strings.EqualFold(status.KubeProxyReplacement.Mode, "true"), endpoints: len(endpoints), controllers: len(status.Controllers)}
	for _, part := range []struct {
		name string
		subsystem
	}{{"Cilium", status.Cilium}, {"the key-value store", status.Kvstore}, {"Kubernetes", status.Kubernetes}, {"Hubble", status.Hubble},
		{"the certificate provider", status.Authentication}, {"the health check", status.Cluster.CiliumHealth}} {
		switch strings.ToLower(part.State) {
		case "warning":
			a.add(report.HealthWarning, "%s: %s", part.name, part.Msg)
		case "failure":
			a.add(report.HealthError, "%s: %s", part.name, part.Msg)
		}
	}
	for _, controller := range status.Controllers {
		if controller.Status.Failures > 0 {
			a.failing++
			a.add(report.HealthError, "controller %s has failed %s in a row: %s", controller.Name, count(controller.Status.Failures, "time"), controller.Status.Message)
		}
	}
	notReady := 0
	for _, e := range endpoints {
		if e.Status.State != "ready" {
			notReady++
		}
	}
	if notReady > 0 {
		a.add(report.HealthWarning, "%d of %s not ready", notReady, count(len(endpoints), "endpoint"))
	}
	return a
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
)

const (
	execProtocol   = "v4.channel.k8s.io"
	execTime       = 300 * time.Millisecond
	kubeletTimeout = 15 * time.Second
)

// The first byte of an exec's message.
const (
	stdoutChannel = iota + 1
	stderrChannel
	statusChannel
)

func (c *cluster) servePod(in *apiCall, verb string, pod *corev1.Pod) (any, error) {
	if verb == "POST eviction" {
		return c.evict(in, pod)
	}
	if verb != "GET log" && verb != "GET exec" {
		return nil, errNoPath
	}
	name := in.param("container")
	if name == "" && len(pod.Spec.Containers) == 1 {
		name = pod.Spec.Containers[0].Name
	}
	i := slices.IndexFunc(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), func(container corev1.Container) bool { return container.Name == name })
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	node, h := c.node(pod.Spec.NodeName), c.kubelet(pod.Spec.NodeName)
	switch {
	case i < 0:
		return nil, fmt.Errorf("container %q is not valid for pod %s", name, pod.Name)
	case node == nil:
		return nil, fmt.Errorf("pod %s does not have a host assigned", pod.Name)
	case h == nil:
		cause := fmt.Sprintf("error dialing backend: dial tcp %s:10250: i/o timeout", addressOf(node))
		return c.after(in, kubeletTimeout, func() (*http.Response, error) {
			return in.respond(statusOf(failure(http.StatusInternalServerError, metav1.StatusReasonInternalError, cause))), nil
		}), nil
	case verb == "GET log":
		return c.log(in, pod, statuses[i])
	case statuses[i].State.Running == nil:
		return nil, failure(http.StatusInternalServerError, metav1.StatusReasonInternalError, fmt.Sprintf("unable to upgrade connection: container not found (%q)", name))
	}
	messages := in.execMessages(c.runCiliumCommand(h, pod, in.URL.Query()["command"]))
	return c.after(in, execTime, func() (*http.Response, error) { return upgrade(in.Request, messages) }), nil
}

func (c *cluster) after(in *apiCall, d time.Duration, answer slowAnswer) slowAnswer {
	return func() (*http.Response, error) {
		if err := c.fleet.pause(in.Context(), d); err != nil {
			return nil, err
		}
		return answer()
	}
}

func (c *cluster) log(in *apiCall, pod *corev1.Pod, container corev1.ContainerStatus) (any, error) {
	run := c.runOf(pod)
	if waiting := container.State.Waiting; waiting != nil && container.RestartCount == 0 {
		return nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", container.Name, pod.Name, waiting.Reason)
	}
	if in.param("previous") == "true" && container.LastTerminationState.Terminated == nil {
		return nil, fmt.Errorf("previous terminated container %q in pod %q not found", container.Name, pod.Name)
	}
	line := func(level, message string) string {
		return fmt.Sprintf("time=%s level=%s msg=%q\n", run.started.UTC().Format(time.RFC3339), level, message)
	}
	lines := []string{line("info", "Starting "+container.Name+" "+tagOf(container.Image)), line("info", "Configuration loaded"), line("info", "Started")}
	if cause := run.crashes[container.Name]; cause != "" {
		lines[2] = line("fatal", cause)
	}
	output := &strings.Builder{}
	if manager := playing(pod.Spec.Containers, awxstandin.PartOperator); manager != nil && manager.Name == container.Name {
		output = &run.output
	}
	lines, sent := slices.AppendSeq(lines, strings.Lines(output.String())), output.Len()
	if tail, err := strconv.Atoi(in.param("tailLines")); err == nil && tail >= 0 {
		lines = lines[max(0, len(lines)-tail):]
	}
	if in.param("follow") != "true" || container.State.Running == nil {
		return strings.Join(lines, ""), nil
	}
	s := in.stream()
	s.pending.WriteString(strings.Join(lines, ""))
	s.fill = func() bool {
		s.pending.WriteString(output.String()[sent:])
		sent = output.Len()
		return c.runs[keyOf(pod)] == run && c.kubelet(pod.Spec.NodeName) != nil
	}
	return s, nil
}

func (in *apiCall) execMessages(output []byte, err error) (messages [][]byte) {
	status := metav1.Status{Status: metav1.StatusSuccess}
	if err == nil && in.param("stdout") == "true" {
		for chunk := range slices.Chunk(output, 4096) {
			messages = append(messages, append([]byte{stdoutChannel}, chunk...))
		}
	}
	if err != nil {
		status = metav1.Status{Status: metav1.StatusFailure, Reason: "NonZeroExitCode", Message: "command terminated with non-zero exit code: 1",
			Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: "ExitCode", Message: "1"}}}}
		if in.param("stderr") == "true" {
			messages = append(messages, fmt.Appendln([]byte{stderrChannel}, err))
		}
	}
	return append(messages, append([]byte{statusChannel}, must(json.Marshal(status))...))
}

// upgrade answers with a real WebSocket, over a pipe.
func upgrade(request *http.Request, messages [][]byte) (*http.Response, error) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Sec-WebSocket-Protocol"), execProtocol) {
			http.Error(w, "the subprotocol must be "+execProtocol, http.StatusBadRequest)
			return
		}
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{execProtocol}})
		if err != nil {
			return
		}
		// A pipe has no buffer: unless this end reads, two ends that close at once block each other.
		open := conn.CloseRead(context.Background())
		for _, message := range messages {
			_ = conn.Write(open, websocket.MessageBinary, message)
		}
		_ = conn.Close(websocket.StatusNormalClosure, "")
	})
	transport := &http.Transport{DisableKeepAlives: true, DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go serveOne(far, handler)
		return near, nil
	}, DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errRefused }}
	return transport.RoundTrip(request)
}

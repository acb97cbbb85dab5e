package awx

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// The CRD drops a condition's message, so the cause of a failure is only in the operator's log.

const (
	// logLines covers several runs.
	logLines      = 3000
	maxCauseBytes = 400
)

// failedTask is the last task that failed, and was not ignored.
type failedTask struct {
	name, cause string
	// censored is set where no_log hid the cause.
	censored bool
}

var (
	taskLine  = regexp.MustCompile(`^\s*TASK \[(?:\w+ : )?(.*)\]`)
	fatalLine = regexp.MustCompile(`^\s*(?:fatal|failed): \[[^\]]*\].*?=> (.*)`)
)

func lastFailedTask(lines []string, masker *secret.Masker) (last failedTask) {
	var name string
	var before failedTask
	for _, line := range lines {
		line = secret.Printable(line)
		if match := taskLine.FindStringSubmatch(line); match != nil {
			name = match[1]
		} else if strings.TrimSpace(line) == "...ignoring" {
			last = before
		} else if match := fatalLine.FindStringSubmatch(line); match != nil {
			var result struct{ Msg, Stderr, Censored, Attempts any }
			_ = json.Unmarshal([]byte(match[1]), &result) // what is no JSON is shown as it is
			cause := match[1]
			if result.Attempts != nil {
				cause = fmt.Sprintf("it gave up after %v tries", result.Attempts)
			}
			for _, part := range []any{result.Stderr, result.Msg} {
				if text, _ := part.(string); text != "" {
					cause = text
				}
			}
			// Masked first: a secret that is cut in two would no longer be recognised.
			cause, _, _ = strings.Cut(strings.TrimSpace(masker.Clean(cause)), "\n")
			if len(cause) > maxCauseBytes {
				cause = strings.ToValidUTF8(cause[:maxCauseBytes], "") + "…"
			}
			before, last = last, failedTask{name, cause, result.Censored != nil}
		}
	}
	return last
}

func (t failedTask) String() string {
	switch {
	case t.censored:
		return fmt.Sprintf("the operator failed at the task %q, whose output no_log hides", t.name)
	case t.cause == "":
		return "the operator's last run failed, and its log no longer says where"
	}
	return fmt.Sprintf("the operator failed at the task %q: %s", t.name, t.cause)
}

func (c Cluster) failedTask(ctx context.Context, live *Live, namespace string) (failedTask, error) {
	o := live.operatorIn(namespace)
	if o == nil {
		return failedTask{}, errors.New("it is not installed")
	}
	pod := first(live.namespaces[namespace].podsOf(live.deployments[o].Spec.Selector), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !finished(pod) })
	if pod == nil {
		return failedTask{}, errors.New("it has no pod")
	}
	options := corev1.PodLogOptions{TailLines: new(int64(logLines)), Container: first(pod.Spec.Containers, func(c corev1.Container) bool { return isManager(c.Name) }).Name}
	var lines []string
	err := c.API(ctx, func(client *kube.Client) error {
		_, err := kube.Call(ctx, func(ctx context.Context) (any, error) {
			lines = nil
			return nil, client.Logs(ctx, namespace, pod.Name, options, func(line string) {
				if !strings.HasPrefix(line, "{") { // the operator's own records, which repeat the output
					lines = append(lines, line)
				}
			})
		})
		return err
	})
	if task := lastFailedTask(lines, c.Secrets); cmp.Or(task.cause, task.name) != "" {
		return task, nil
	}
	return failedTask{}, err
}

func (c Cluster) lastFailure(ctx context.Context, live *Live, namespace string) string {
	task, err := c.failedTask(ctx, live, namespace)
	if err != nil {
		return "the operator's last run failed, and its log cannot be read: " + err.Error()
	}
	return task.String()
}

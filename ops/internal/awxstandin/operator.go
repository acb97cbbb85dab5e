package awxstandin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Operator is one operator process. It is not safe for concurrent use.
type Operator struct {
	API API
	// Getenv reads the container's environment, with the image's.
	Getenv func(name string) string
	Log    io.Writer
	// Version stands in for `awx-manage --version` in a running web pod. After an error it is asked again.
	Version func(pod *unstructured.Unstructured) (string, error)
	// Fault, if set, is asked before each task. An error fails the task with that message.
	Fault func(task string) error

	// Lag passes between a change and the run that it causes. Meanwhile the conditions are stale.
	Lag time.Duration
	// Patience is the wait for a pod, 300 s in the real operator. A migration gets three times that.
	Patience time.Duration
	// Retry passes between a failure and the next run. It doubles with each, up to 64 times itself.
	Retry time.Duration

	runs map[types.UID]*run
}

// task is a step of a role, under its real name. It is called again for as long as it returns errWaiting.
type task struct {
	name string
	do   func(*run) error
}

var (
	errWaiting = errors.New("waiting")
	// errFinished ends a run early, and well.
	errFinished = errors.New("finished")
)

// hidden names the tasks that handle secrets, and whose failures no_log hides.
var hidden = map[string]bool{"Create admin password secret": true, "Create Database configuration": true, "Apply Resources": true}

// Step does all that can be done without waiting. Call it again when anything
// in the namespace has changed, and at the time it returns, unless that is zero.
func (o *Operator) Step(now time.Time) (wake time.Time, err error) {
	kept := map[types.UID]*run{}
	for _, role := range []role{installer, backup} {
		objects, err := o.API.List(role.kind.GroupVersionResource, "")
		if err != nil {
			return now.Add(o.Retry), err
		}
		for _, object := range objects {
			r := o.runs[object.GetUID()]
			if r == nil {
				r = &run{Operator: o, role: role}
			}
			kept[object.GetUID()] = r
			if due := r.step(&object, now); !due.IsZero() && (wake.IsZero() || due.Before(wake)) {
				wake = due
			}
		}
	}
	o.runs = kept
	return wake, nil
}

// step starts a run if one is due, and takes it as far as it goes.
func (r *run) step(object *unstructured.Unstructured, now time.Time) (wake time.Time) {
	r.now, r.latest = now, object
	for {
		if !r.running {
			if soon := now.Add(r.Lag); (r.due.IsZero() || soon.Before(r.due)) && r.outdated() {
				r.due = soon
			}
			if r.due.IsZero() || now.Before(r.due) {
				return r.due
			}
			r.begin()
		}
		err := r.advance()
		if errors.Is(err, errWaiting) {
			return r.due
		}
		if r.end(err); err != nil {
			return r.due
		}
	}
}

func (r *run) begin() {
	r.object, r.name = r.latest, r.latest.GetName()
	r.spec, _ = r.object.Object["spec"].(fields)
	r.running, r.next, r.since, r.due, r.written, r.webImage = true, 0, time.Time{}, time.Time{}, map[dependent]string{}, nil
	if r.conditions == nil {
		r.conditions = map[string]fields{}
		for _, old := range itemsAt(r.object.Object, "status", "conditions") {
			r.conditions[textAt(old, "type")] = old
		}
	}
	changes := []condition{{"Running", "True", "Running"}}
	if r.conditions["Successful"] != nil {
		changes = append(changes, condition{"Successful", "False", ""})
	}
	r.setConditions(changes...)
}

func (r *run) advance() (err error) {
	for ; r.next < len(r.role.tasks); r.next++ {
		t := r.role.tasks[r.next]
		if r.since.IsZero() {
			r.since = r.now
			fmt.Fprintf(r.Log, "TASK [%s : %s] %s\n", r.role.name, t.name, strings.Repeat("*", max(3, 68-len(r.role.name+t.name))))
			if r.Fault != nil {
				err = r.Fault(t.name)
			}
		}
		if err == nil {
			err = t.do(r)
		}
		if errors.Is(err, errFinished) {
			return nil
		} else if err != nil {
			return err
		}
		r.since = time.Time{}
	}
	return nil
}

func (r *run) end(err error) {
	failed := 0
	if r.running, r.due = false, (time.Time{}); err == nil {
		r.failures = 0
		r.setConditions(condition{"Running", "True", "Successful"}, condition{"Successful", "True", "Successful"}, condition{"Failure", "False", ""})
	} else {
		failed, r.due = 1, r.now.Add(r.Retry<<min(r.failures, 6))
		r.failures++
		r.logFailure(r.role.tasks[r.next].name, err)
		r.setConditions(condition{"Running", "False", "Running"}, condition{"Successful", "False", ""}, condition{"Failure", "True", "Failed"})
	}
	fmt.Fprintf(r.Log, "\n----- Ansible Task Status Event StdOut (%s, Kind=%s, %s/%s) -----\n\nPLAY RECAP %s\n",
		r.object.GetAPIVersion(), r.role.kind.name, r.name, r.object.GetNamespace(), strings.Repeat("*", 69))
	fmt.Fprintf(r.Log, "localhost                  : ok=%-4d changed=0    unreachable=0    failed=%-4d skipped=0    rescued=0    ignored=0\n\n", r.next, failed)
}

func (r *run) logFailure(task string, err error) {
	result := fields{"changed": false, "msg": err.Error()}
	if errors.Is(err, errTimedOut) {
		result = fields{"changed": false, "api_found": true, "attempts": 60, "resources": []any{}}
	} else if hidden[task] && r.spec["no_log"] != false {
		result = fields{"changed": false, "censored": "the output has been hidden due to the fact that 'no_log: true' was specified for this result"}
	}
	fmt.Fprintf(r.Log, "\n TASK [%s] %s \nfatal: [localhost]: FAILED! => %s\n", task, strings.Repeat("*", 32), encode(result))
}

type condition struct{ kind, status, reason string }

// setConditions writes no message and no observedGeneration: the real status has neither.
func (r *run) setConditions(changes ...condition) {
	for _, change := range changes {
		if old := r.conditions[change.kind]; old["status"] != change.status || old["reason"] != change.reason {
			r.conditions[change.kind] = fields{"type": change.kind, "status": change.status, "reason": change.reason, "lastTransitionTime": r.now.UTC().Format(time.RFC3339)}
		}
	}
	var list []fields
	for _, kind := range []string{"Failure", "Running", "Successful"} {
		if r.conditions[kind] != nil {
			list = append(list, r.conditions[kind])
		}
	}
	if err := r.setStatus(fields{"conditions": list}); err != nil {
		fmt.Fprintf(r.Log, "%s\n", encode(fields{"level": "error", "msg": "Unable to update the status", "error": err.Error()}))
	}
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	must(err)
	return text
}

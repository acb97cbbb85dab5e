package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// ExecRequest asks that a command be run as root on nodes, all at once.
type ExecRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Pattern is an Ansible pattern, such as "all".
	Pattern string
	// Command is a shell command line if it is one word, and else a program and its arguments.
	Command []string
	// Timeout is 10 minutes if it is 0.
	Timeout time.Duration
	// SkipUnreachable goes on without the hosts that do not answer.
	SkipUnreachable bool
}

// Choose makes one of the choices that a finding offered. Plan again afterwards.
func (r *ExecRequest) Choose(id string) {
	r.SkipUnreachable = r.SkipUnreachable || id == k3s.SkipUnreachable.ID
}

// PlanExec plans one step a node, whose log is the command's output. It takes no
// lock and checks no identity: it must work for looking into a run or a fault.
func (s *Session) PlanExec(ctx context.Context, request ExecRequest) (*Plan, error) {
	command := shellquote.Join(request.Command...)
	if len(request.Command) == 1 {
		command = request.Command[0]
	}
	if strings.TrimSpace(command) == "" || request.Timeout < 0 {
		return nil, errors.New("give a command to run, and no time-out below 0")
	}
	t, members, err := s.observeMatching(ctx, request.Cluster, request.Pattern)
	if err != nil {
		return nil, s.cleanError(err)
	}
	d := draft{operation: "exec", target: t, cluster: k3s.NewCluster(t.Name, members, s.edges), noLock: true}
	phase := run.Phase{Stage: "exec"}
	for _, m := range members {
		switch {
		case m.Answered:
			phase.Add(m.Name, run.Step{Name: "command", Title: "Run as root: " + command, Disruptive: true, Timeout: run.Unbounded,
				Do: func(ctx context.Context, task *run.Task) error {
					return node.RunCommand(ctx, task, m.Host, command, cmp.Or(request.Timeout, 10*time.Minute))
				}})
		case request.SkipUnreachable:
			d.findings.Add(report.Warning, "unreachable", m.Name, "left out: %v", m.Err)
		default:
			d.findings.AddError(report.Error, "unreachable", m.Name, m.Err).Offer(k3s.SkipUnreachable)
		}
	}
	d.phases = []run.Phase{phase}
	return s.newPlan(ctx, d)
}

// matching refuses an empty pattern, which an unset shell variable could make of any other.
func (s *Session) matching(cluster, pattern string) (*target, []*k3s.Member, error) {
	if strings.TrimSpace(pattern) == "" {
		return nil, nil, errors.New("name the nodes, or say all")
	}
	t, err := s.reach(cluster, pattern)
	if err != nil {
		return nil, nil, err
	}
	// Bad k3s settings must not keep the operator from the hosts.
	_ = t.decode()
	return t, slices.DeleteFunc(slices.Clone(t.members), func(m *k3s.Member) bool { return !m.Selected }), nil
}

// observeMatching also learns the hosts' secrets, which their output may hold.
func (s *Session) observeMatching(ctx context.Context, cluster, pattern string) (*target, []*k3s.Member, error) {
	t, members, err := s.matching(cluster, pattern)
	return t, k3s.ObserveHosts(ctx, members, s.secrets), err
}

// Connect does all that Shell does before the shell, so that any question or
// refusal comes while the terminal is still the caller's.
func (s *Session) Connect(ctx context.Context, cluster, pattern string) error {
	// An empty shell needs no sudo, which may be the very thing to be mended.
	_, err := s.Shell(ctx, ShellRequest{Cluster: cluster, Pattern: pattern, In: strings.NewReader(""), Out: io.Discard})
	return err
}

// LogsRequest asks for the log of k3s on nodes.
type LogsRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Pattern is an Ansible pattern, such as "all".
	Pattern string
	// Lines is how many past lines each node gives. 0 means 100.
	Lines int
	// Follow goes on with new lines until the context ends.
	Follow bool
	// Since is a time as journalctl takes it, such as "-1h" or "yesterday".
	Since string
}

// Logs calls line, one call at a time, for each line of each node. A node that
// fails holds no other up, and is named in the error.
func (s *Session) Logs(ctx context.Context, request LogsRequest, line func(report.NodeLine)) error {
	_, members, err := s.matching(request.Cluster, request.Pattern)
	if err == nil && request.Lines < 0 {
		err = errors.New("the number of lines cannot be below 0")
	}
	if err != nil {
		return s.cleanError(err)
	}
	errs := make([]error, len(members))
	var turn sync.Mutex
	var all sync.WaitGroup
	for i, m := range members {
		say := func(text string) {
			shown := report.NodeLine{Node: m.Name, Text: s.secrets.Clean(text)}
			printable(&shown.Node)
			turn.Lock()
			defer turn.Unlock()
			line(shown)
		}
		all.Go(func() {
			err := m.Observe(ctx, s.secrets).Logs(ctx, cmp.Or(request.Lines, 100), request.Since, request.Follow, say)
			if err == nil || ctx.Err() != nil {
				return
			}
			if errs[i] = fmt.Errorf("%s: %w", m.Name, err); request.Follow && len(members) > 1 {
				say("k3deck: " + err.Error()) // the others may go on for hours
			}
		})
	}
	all.Wait()
	return s.cleanError(errors.Join(errs...))
}

// ShellRequest lends a terminal to a shell on one node.
type ShellRequest struct {
	// Cluster may be empty if the inventory has only one.
	Cluster string
	// Pattern must match one node.
	Pattern string
	In      io.Reader
	Out     io.Writer
	// Term is the value of TERM. If it is empty, the shell gets no terminal.
	Term          string
	Width, Height int
	// Resized gives each new width and height. It may be nil.
	Resized <-chan [2]int
}

// Shell runs the log-in user's shell, and returns its exit status. What it
// prints is not masked. A read of In may still be pending when Shell returns.
func (s *Session) Shell(ctx context.Context, request ShellRequest) (int, error) {
	t, members, err := s.matching(request.Cluster, request.Pattern)
	if err == nil {
		err = s.refuseIfReadOnly(t.Cluster)
	}
	if err == nil && len(members) != 1 {
		err = fmt.Errorf("%q matches %d nodes; name one, such as %s", request.Pattern, len(members), members[0].Name)
	}
	if err != nil {
		return 0, s.cleanError(err)
	}
	host, ok := members[0].Host.(remote.Interactive)
	if !ok {
		return 0, errors.New("this kind of connection gives no shell")
	}
	status, err := host.Shell(ctx, remote.Terminal{
		In: request.In, Out: request.Out, Name: request.Term, Width: request.Width, Height: request.Height, Resized: request.Resized,
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", members[0].Name, err)
	}
	return status, s.cleanError(err)
}

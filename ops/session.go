// Package ops is what can be done to the clusters of an inventory. It prints
// nothing: results are the plain values of package report, with secrets masked.
//
// An operation that changes a cluster has two steps. PlanApply or PlanDestroy
// observes the hosts and changes nothing; Plan.Start runs exactly that plan.
package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
	"github.com/k3deck/k3deck/ops/internal/remote/sshhost"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// Options say where the inventory is, and how its hosts are reached.
type Options struct {
	Inventory inventory.Options
	// Kubeconfig and Context, if either is set, stand in for an inventory: the session has the one
	// cluster of that context. The defaults are kubectl's file, and its current context.
	Kubeconfig, Context string
	// NoInventory reads none, for requests that name only files.
	NoInventory bool
	// SSHConfig replaces ~/.ssh/config.
	SSHConfig string
	// AcceptNewHostKeys records unknown host keys without asking. A changed key is always refused.
	AcceptNewHostKeys bool
	// ReadOnly refuses every run.
	ReadOnly       bool
	BecomePassword string
	// Ask answers a question that comes up outside a run, such as on a new host
	// key, with a choice's ID or the typed text. It may be called from any
	// goroutine, and must return when its context ends. If Ask is nil, nobody is
	// there: such questions fail, and those of a run take their default at once.
	Ask func(context.Context, report.Question) (string, error)
}

// Session is an inventory with its connections. It is safe for concurrent use.
type Session struct {
	options  Options
	fleet    atomic.Pointer[inventory.Fleet]
	journals run.Journals
	secrets  *secret.Masker
	edges    k3s.Edges
	host     func(*inventory.Cluster, *inventory.Node) (remote.Host, remote.Route, error)
	// startSSH reaches Git hosts.
	startSSH remote.Starter
	sshHosts func() ([]string, error)
	close    func()
	// agentGone and useAgent are nil for a simulated fleet.
	agentGone func() string
	useAgent  func(socket string)
	// login is set where a kubeconfig stands in for the inventory.
	login *kube.Login
	// vaultPasswordGiven says that the caller has a password at hand, and nobody need be asked.
	vaultPasswordGiven bool
	// vaultAnswered says that the operator has typed it.
	vaultAnswered atomic.Bool
	planTurns     planTurns
	// workDir is where the paths in requests start. "" is the current folder.
	workDir string
	// demoDir holds all files of a simulated fleet. It is empty for a real one.
	demoDir string
}

// Open reads the inventory, and connects to nothing yet. If there is none, the
// error is inventory.ErrNotFound.
func Open(options Options) (*Session, error) { return open(options, false) }

func open(options Options, mayBeEmpty bool) (*Session, error) {
	s := newSession(options, userDir("XDG_STATE_HOME", ".local/state"))
	load := s.Reload
	if options.Kubeconfig != "" || options.Context != "" {
		load = s.loadLogin
	} else if options.NoInventory {
		load = func() error { return nil }
	}
	if err := load(); err != nil && (!mayBeEmpty || !errors.Is(err, inventory.ErrNotFound)) {
		return nil, err
	}
	pool := sshhost.NewPool(sshhost.Options{
		ConfigFile: options.SSHConfig, AcceptNewHostKeys: options.AcceptNewHostKeys,
		BecomePassword: options.BecomePassword, Ask: s.cleanAsk(), Secrets: s.secrets,
	})
	s.host, s.startSSH, s.close, s.useAgent = pool.Host, pool.Start, pool.Close, pool.UseAgent
	s.agentGone = func() string {
		if pool.AgentGone() {
			return "paused: the SSH agent that logged in has gone, so a node that drops could not be reached again; attach from a log-in that has the agent, and resume"
		}
		return ""
	}
	s.sshHosts = func() ([]string, error) {
		config, err := sshconfig.Load(options.SSHConfig)
		if err != nil {
			return nil, err
		}
		return config.Aliases(), nil
	}
	s.edges.Connect = kube.Connect
	s.edges.Fetcher = &fetch.Fetcher{Transport: fetch.NewTransport(), CacheDir: filepath.Join(userDir("XDG_CACHE_HOME", ".cache"), "downloads")}
	return s, nil
}

// OpenHistory opens the record of runs alone, with no clusters.
func OpenHistory() (*Session, error) {
	return newSession(Options{}, userDir("XDG_STATE_HOME", ".local/state")), nil
}

func newSession(options Options, stateDir string) *Session {
	s := &Session{options: options, workDir: options.Inventory.Dir, journals: run.Journals{Dir: filepath.Join(stateDir, "runs")}, secrets: &secret.Masker{}, close: func() {}}
	s.secrets.Add(options.BecomePassword)
	s.edges.Secrets, s.planTurns = s.secrets, newPlanTurns()
	s.fleet.Store(&inventory.Fleet{})

	s.options.Inventory.OnSecret = func(text string) {
		if s.secrets.Add(text); options.Inventory.OnSecret != nil {
			options.Inventory.OnSecret(text)
		}
	}
	ask := options.Inventory.AskVaultPassword
	if s.vaultPasswordGiven = ask != nil; ask == nil && options.Ask != nil {
		ask = func() (string, error) {
			password, err := options.Ask(context.Background(), report.Question{ID: "vault-password", Text: "Vault password", Secret: true})
			s.vaultAnswered.Store(password != "")
			return password, err
		}
	}
	if ask != nil {
		s.options.Inventory.AskVaultPassword = remembered(ask)
	}
	return s
}

// remembered keeps an answer, so that Reload does not ask again.
func remembered(ask func() (string, error)) func() (string, error) {
	var mu sync.Mutex
	var answer string
	return func() (_ string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if answer == "" {
			answer, err = ask()
		}
		return answer, err
	}
}

func (s *Session) setFleet(fleet *inventory.Fleet) {
	for _, cluster := range fleet.Clusters {
		if s.Simulated() {
			cluster.Root = s.demoDir // even if some repository holds the temp folder
		}
	}
	s.fleet.Store(fleet)
}

// userDir is k3deck's folder under one of the XDG base directories.
func userDir(variable, inHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "k3deck")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ".k3deck"
	}
	return filepath.Join(home, inHome, "k3deck")
}

func (s *Session) cleanAsk() func(context.Context, report.Question) (string, error) {
	if s.options.Ask == nil {
		return nil
	}
	return func(ctx context.Context, question report.Question) (string, error) {
		question.Text = s.secrets.Clean(question.Text)
		return s.options.Ask(ctx, question)
	}
}

// Close ends every connection. Runs should have ended first.
func (s *Session) Close() { s.close() }

// Simulated reports whether the session is the demo's.
func (s *Session) Simulated() bool { return s.demoDir != "" }

// Runs lists the recorded runs, newest first.
func (s *Session) Runs() ([]report.RunSummary, error) {
	runs, err := s.journals.List()
	for i := range runs {
		s.cleanSummary(&runs[i])
	}
	return runs, s.cleanError(err)
}

// Journal returns one run, named by any unique part of its ID. "" is the newest.
func (s *Session) Journal(id string) (report.Journal, error) {
	journal, err := s.journals.Read(id)
	// It was clean when written, but a file can be edited.
	s.cleanSummary(&journal.RunSummary)
	journal.Plan = s.cleanPlan(journal.Plan)
	journal.Events = s.cleanEvents(journal.Events)
	return journal, s.cleanError(err)
}

func (s *Session) k3sCluster(name string) (*inventory.Cluster, error) {
	if len(s.fleet.Load().Clusters) == 0 {
		return nil, errors.New("this session has no inventory")
	}
	cluster, err := s.fleet.Load().Cluster(name)
	if err == nil && cluster.Kind == inventory.KindKubeconfig {
		err = fmt.Errorf("%s is reached by a kubeconfig, and has no hosts; status, plan, apply, cilium, helm, awx, flux and seal work on it", cluster.Name)
	} else if err == nil && cluster.Kind != inventory.KindK3s {
		err = fmt.Errorf("%s is a cluster of kind %s; k3deck manages only k3s clusters, whose inventory lists hosts", cluster.Name, cluster.Kind)
	}
	return cluster, err
}

package ops

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/sim"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	version   = "v1.33.4+k3s1"
	ownDropIn = "/etc/rancher/k3s/config.yaml.d/zz-k3deck.yaml"
	tokenFile = "/var/lib/rancher/k3s/server/token"
)

// world is an inventory of servers s1, s2… and agents a1, a2… on a simulated
// fleet, in virtual time. It fails its test if the fleet saw anything unsafe.
type world struct {
	t       *testing.T
	dir     string
	fleet   *sim.Fleet
	options Options
	// said is everything that has left package ops.
	said strings.Builder
}

func inWorld(t *testing.T, hosts string, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, dir: t.TempDir(), fleet: sim.NewFleet()}
		defer w.fleet.Close()
		w.fleet.SetSpeed(1)
		w.hosts(hosts)
		w.vars("")
		test(w)
		if violations := w.fleet.Violations(); len(violations) > 0 {
			t.Errorf("unsafe: %q", violations)
		}
	})
}

func address(name string) string {
	return "192.0.2." + map[byte]string{'s': "1", 'a': "2"}[name[0]] + name[1:]
}

func (w *world) host(name string) *sim.Host { return w.fleet.Host(name, address(name)) }

func (w *world) write(name, text string) {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	w.check(os.WriteFile(path, []byte(text), 0o600))
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	w.check(err)
	return string(data)
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// hosts takes names separated by spaces. "a1>s" makes a1 a server.
func (w *world) hosts(names string) {
	groups := map[byte]string{'s': "masters:\n  hosts:\n", 'a': "workers:\n  hosts:\n"}
	for word := range strings.FieldsSeq(names) {
		name, role, _ := strings.Cut(word, ">")
		groups[(role + name)[0]] += fmt.Sprintf("    %s: {ansible_host: %s}\n", name, address(name))
	}
	w.write("inventory/dev/hosts.yaml", groups['s']+groups['a'])
}

func (w *world) vars(text string) {
	w.write("inventory/dev/group_vars/all.yaml", "k3s_version: "+version+"\n"+text+"\n")
}

func (w *world) hostVars(name, text string) { w.write("inventory/dev/host_vars/"+name+".yaml", text) }

// session is a new start of k3deck.
func (w *world) session() *Session {
	w.t.Helper()
	w.options.Inventory = inventory.Options{Dir: w.dir}
	s, err := openSimulated(w.options, w.fleet, w.dir)
	w.check(err)
	return s
}

func (w *world) record(value any) {
	data, err := json.Marshal(value)
	w.check(err)
	w.said.Write(data)
}

func (w *world) plan(request ApplyRequest) *Plan {
	w.t.Helper()
	plan, err := w.session().PlanApply(w.t.Context(), request)
	w.check(err)
	w.record(plan.Report())
	return plan
}

func (w *world) planDestroy(request DestroyRequest) *Plan {
	w.t.Helper()
	plan, err := w.session().PlanDestroy(w.t.Context(), request)
	w.check(err)
	w.record(plan.Report())
	return plan
}

// run returns why the plan did not start or finish.
func (w *world) run(plan *Plan) error {
	if len(plan.Report().Steps) == 0 {
		return plan.Refusal()
	}
	run, err := plan.Start(w.t.Context(), "dev")
	if err == nil {
		err = run.Wait()
		w.record(run.Next(w.t.Context(), 0))
	}
	fmt.Fprint(&w.said, err)
	return err
}

// apply must succeed, and leave nothing for the next.
func (w *world) apply() {
	w.t.Helper()
	w.check(w.run(w.plan(ApplyRequest{})))
	w.expectSteps(w.plan(ApplyRequest{}))
}

func (w *world) expectSteps(plan *Plan, ids ...string) {
	w.t.Helper()
	var got []string
	for _, step := range plan.Report().Steps {
		got = append(got, step.ID)
	}
	if w.check(plan.Refusal()); !slices.Equal(got, ids) {
		w.t.Fatalf("the steps are %q, want %q\n%+v", got, ids, plan.Report())
	}
}

func (w *world) expectFinding(findings []report.Finding, severity report.Severity, id string, texts ...string) {
	w.t.Helper()
	i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.ID == id && f.Severity == severity })
	if i < 0 {
		w.t.Fatalf("no %s %q among %+v", severity, id, findings)
	}
	w.expectText(findings[i].Place()+": "+findings[i].Message+"; "+findings[i].Fix, texts...)
}

// expectBlocked also checks that the plan cannot be started.
func (w *world) expectBlocked(plan *Plan, id string, texts ...string) {
	w.t.Helper()
	w.expectFinding(plan.Report().Findings, report.Error, id, texts...)
	if _, err := plan.Start(w.t.Context(), "dev"); err == nil {
		w.t.Fatal("a blocked plan started")
	}
}

func (w *world) expectText(got string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			w.t.Fatalf("want %q in:\n%s", text, got)
		}
	}
}

func (w *world) expectError(err error, texts ...string) {
	w.t.Helper()
	if err == nil {
		w.t.Fatalf("want an error with %q", texts)
	}
	w.expectText(err.Error(), texts...)
}

// expectStarts takes "s1=1 a1=2": how often each host's k3s was started.
func (w *world) expectStarts(want string) {
	w.t.Helper()
	for word := range strings.FieldsSeq(want) {
		name, count, _ := strings.Cut(word, "=")
		if got := fmt.Sprint(w.host(name).Starts()); got != count {
			w.t.Errorf("%s was started %s times, want %s", name, got, count)
		}
	}
}

// runsWith is the command line that the host's k3s last started with.
func (w *world) runsWith(name string) string {
	var args []string
	w.check(json.Unmarshal([]byte(w.host(name).Node().Annotations["k3s.io/node-args"]), &args))
	return strings.Join(args, " ")
}

func (w *world) status() report.Status {
	w.t.Helper()
	status, err := w.session().Status(w.t.Context(), "")
	w.check(err)
	w.record(status)
	return status
}

// playbook installs a server, or with join set a node that joins that one, as `sh install.sh ARGS` does.
func (w *world) playbook(name, join, args string) {
	var env map[string]string
	if join != "" {
		env = map[string]string{"K3S_URL": "https://" + address(join) + ":6443", "K3S_TOKEN": w.host(join).File(tokenFile)}
	}
	w.fleet.SetSpeed(0)
	w.host(name).InstallByPlaybook(version, env, strings.Fields(args)...)
	w.fleet.SetSpeed(1)
}

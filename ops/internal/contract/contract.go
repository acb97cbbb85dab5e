// Package contract is what every remote script promises. The same checks run
// on a simulated host and on a real one, which keeps the simulation honest.
package contract

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/k3s"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	version = "v1.33.4+k3s1"
	binary  = "/usr/local/bin/k3s"
	dataDir = "/var/lib/rancher/k3s"
	dropIn  = "/etc/rancher/k3s/config.yaml.d/contract.yaml"
	// awkward must arrive as it is, and must not run.
	awkward = "# it's \"quoted\" $(touch /etc/rancher/k3s/config.yaml) `id` \\n $HOME\n#\t|piped\n"
)

type checker struct {
	host   remote.Host
	mirror string
}

// Check takes a bare amd64 host through an install, a change and an uninstall.
// mirror is the address of a release server that the host can reach.
func Check(t *testing.T, host remote.Host, mirror string) {
	c := checker{host, mirror}
	_ = t.Run("lock", c.lock) && t.Run("files", c.files) && t.Run("prepare", c.prepare) && t.Run("commands", c.commands) && t.Run("fetch", c.fetch) &&
		t.Run("install", c.install) && t.Run("change", c.change) && t.Run("uninstall", c.uninstall)
}

func (c checker) do(t *testing.T, call remote.Call) remote.Facts {
	t.Helper()
	facts, err := remote.Do(t.Context(), c.host, call)
	if err != nil {
		t.Fatalf("%s: %v", call.Script.Name, err)
	}
	return facts
}

func (c checker) refuses(t *testing.T, call remote.Call, cause string) {
	t.Helper()
	_, err := c.host.Run(t.Context(), call)
	if failed := (*remote.ScriptError)(nil); !errors.As(err, &failed) || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got %v, want a script error with %q", call.Script.Name, err, cause)
	}
}

func (c checker) observe(t *testing.T) (k3s.Live, remote.Facts) {
	t.Helper()
	facts := c.do(t, k3s.ObserveCall(dataDir, binary))
	live, err := k3s.ParseLive(facts)
	if err != nil {
		t.Fatal(err)
	}
	return live, facts
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	ticker, deadline := time.NewTicker(200*time.Millisecond), time.After(2*time.Minute)
	defer ticker.Stop()
	for !done() {
		select {
		case <-ticker.C:
		case <-deadline:
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func (c checker) lock(t *testing.T) {
	holder := func(verb, id string, lifetime time.Duration) string {
		return c.do(t, run.LockCall(verb, id, id+"@laptop (apply)", lifetime)).Get("holder")
	}
	for i, step := range []struct {
		verb, id string
		lifetime time.Duration
		holder   string
	}{
		{"take", "a", time.Minute, ""},
		{"take", "b", time.Minute, "a@laptop (apply)"},
		{"free", "b", 0, ""}, // not b's to free
		{"take", "b", time.Minute, "a@laptop (apply)"},
		{"take", "a", 0, ""}, // renewed, and expired at once
		{"take", "b", time.Minute, ""},
		{"free", "b", 0, ""},
		{"take", "a", time.Minute, ""},
		{"free", "a", 0, ""},
	} {
		if got := holder(step.verb, step.id, step.lifetime); got != step.holder {
			t.Errorf("step %d, %s by %s: the holder is %q, want %q", i, step.verb, step.id, got, step.holder)
		}
	}
}

func (c checker) files(t *testing.T) {
	write := node.WriteCall("run", node.File{Path: dropIn, Mode: "600", New: awkward})
	c.do(t, write)
	c.do(t, write) // safe to run twice
	c.refuses(t, node.WriteCall("run", node.File{Path: dropIn, Mode: "600", Old: "# other\n", New: "# new\n"}), "has changed since the plan")
	if _, facts := c.observe(t); facts.Files[dropIn] != awkward || len(facts.Files) != 1 {
		t.Errorf("the host has %q, want only the text that was sent", facts.Files)
	}
	c.do(t, node.WriteCall("", node.File{Path: dropIn, Old: awkward}))
	if _, facts := c.observe(t); len(facts.Files) != 0 {
		t.Errorf("left after removal: %q", facts.Files)
	}
}

func (c checker) prepare(t *testing.T) {
	forward := node.Sysctl{Key: "net.ipv4.ip_forward", Value: "1"}
	wanted := node.Wanted{Sysctls: []node.Sysctl{forward}, Modules: []string{"overlay", "no_such_module"}, Packages: []string{"curl", "no-such-package"}}
	if before := c.do(t, node.ObserveCall(wanted)).Files[forward.Path()]; before != "0\n" {
		t.Errorf("a bare host forwards: %q", before)
	}
	c.do(t, node.PrepareCall("modules", "overlay"))
	c.do(t, node.PrepareCall("sysctls", forward.Key, forward.Path(), "1"))
	c.refuses(t, node.PrepareCall("modules", "no_such_module"), "no_such_module cannot be loaded")
	c.refuses(t, node.PrepareCall("sysctls", "net.no_such", "/proc/sys/net/no_such", "1"), "no setting net.no_such")

	facts := c.do(t, node.ObserveCall(wanted))
	if got := slices.Concat(facts.All("module"), facts.All("package"), []string{facts.Files[forward.Path()]}); !slices.Equal(got, []string{"overlay", "curl", "1\n"}) {
		t.Errorf("modules, packages and sysctl are %q", got)
	}
	observed := node.Parse(facts, time.Now())
	var findings finding.List
	node.Machine{Observed: observed}.Preflight(&findings)
	if len(findings) > 0 || observed.Arch() != "amd64" || observed.Hostname == "" || len(observed.Addresses) == 0 || observed.MemoryMiB == 0 || observed.Skew.Abs() > time.Minute {
		t.Errorf("observed %+v, with the findings %v", observed, findings)
	}
}

func (c checker) commands(t *testing.T) {
	var log []string
	call := node.CommandCall(`echo "it's" '$(text)'`, time.Minute)
	call.Log = func(line string) { log = append(log, line) }
	c.do(t, call)
	_, err := c.host.Run(t.Context(), node.CommandCall("exit 3", time.Minute))
	if failed := (*remote.ScriptError)(nil); !slices.Equal(log, []string{"it's $(text)"}) || !errors.As(err, &failed) || failed.Status != 3 {
		t.Errorf("the commands gave %q and %v", log, err)
	}

	observed, facts := node.Parse(c.do(t, node.ObserveCall(node.Wanted{})), time.Now()), node.AnsibleFacts(c.do(t, node.FactsCall()))
	address := observed.Addresses[0]
	if link := fmt.Sprint(facts[address.Link]); facts["hostname"] != observed.Hostname || !strings.Contains(link, "ipv4:map[address:"+address.Prefix.Addr().String()+" netmask:255.255.255.0") {
		t.Errorf("the facts are %v", facts)
	}

	cpu, memory, disk := node.ParseUsage(c.do(t, node.UsageCall()))
	for name, use := range map[string]report.Usage{"CPU": cpu, "memory": memory, "disk": disk} {
		if use.Used == nil || use.Total == nil || *use.Used < 0 || *use.Used > *use.Total || *use.Total == 0 {
			t.Errorf("the use of %s is unknown, or out of bounds", name)
		}
	}
}

// unreachable is an operator's machine with no way to the mirror.
type unreachable struct{}

func (unreachable) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no route")
}

func (c checker) text(t *testing.T, path string) string {
	t.Helper()
	text, err := (&fetch.Fetcher{Transport: unreachable{}}).Text(t.Context(), c.mirror+path, fetch.Relay{Host: c.host})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func (c checker) fetch(t *testing.T) {
	fetcher, relay := &fetch.Fetcher{Transport: unreachable{}}, fetch.Relay{Host: c.host}
	if target, err := fetcher.Redirect(t.Context(), c.mirror+"/channels/stable", relay); err != nil || !strings.Contains(target, "v1.33.4") {
		t.Errorf("the channel leads to %q, %v", target, err)
	}
	_, err := fetcher.Text(t.Context(), c.mirror+"/download/v0/sha256sum-amd64.txt", relay)
	if refused := (*fetch.StatusError)(nil); !errors.As(err, &refused) || refused.Code != http.StatusNotFound {
		t.Errorf("a missing file gave %v", err)
	}

	release := "/download/" + strings.Replace(version, "+", "%2B", 1)
	sums := strings.Fields(c.text(t, release+"/sha256sum-amd64.txt"))
	asset := fetch.Asset{URL: c.mirror + release + "/k3s", SHA256: strings.Repeat("0", 64), Path: binary, Mode: "755"}
	err = fetcher.Place(t.Context(), relay, asset, func(string) {})
	if live, _ := c.observe(t); err == nil || !strings.Contains(err.Error(), "wrong checksum") || live.Binary != "" {
		t.Errorf("a wrong checksum gave %v, and left %q", err, live.Binary)
	}
	asset.SHA256 = sums[slices.Index(sums, "k3s")-1]
	err = fetcher.Place(t.Context(), relay, asset, func(string) {})
	if live, _ := c.observe(t); err != nil || live.Binary != binary || live.Version != version || live.Identity != "" {
		t.Errorf("after the download: %v, %+v", err, live)
	}
}

func (c checker) install(t *testing.T) {
	c.refuses(t, k3s.InstallCall("#!/bin/sh\nexit 1\n", "server", "/usr/local/bin", true, ""), "installer failed")
	c.do(t, k3s.InstallCall(c.text(t, "/install.sh"), "server", "/usr/local/bin", true, ""))
	if _, facts := c.observe(t); !strings.Contains(facts.Get("unit"), "ActiveState=inactive") || !strings.Contains(facts.Get("unit"), "UnitFileState=enabled") {
		t.Errorf("after the installer, the unit is %q", facts.Get("unit"))
	}
	since := c.do(t, k3s.ServiceCall("start", "k3s")).Get("now")
	await(t, "k3s to run, log and get its certificate", func() bool {
		facts := c.do(t, k3s.ServiceCall("look", "k3s", since, "run"))
		live, _ := c.observe(t)
		return strings.Contains(facts.Get("service"), "ActiveState=active") && facts.Has("log") && live.NodeName != ""
	})
	logs, lines := k3s.LogsCall("k3s", 2, "", false), 0
	logs.Log = func(string) { lines++ }
	if c.do(t, logs); lines != 2 {
		t.Errorf("asked for 2 lines of the log, and got %d", lines)
	}
	live, facts := c.observe(t)
	if live.Datastore != "sqlite" || !strings.HasPrefix(facts.Files[dataDir+"/server/token"], "K10"+live.Identity+"::") {
		t.Errorf("the datastore is %q, or the identity %q is not the hash in the token", live.Datastore, live.Identity)
	}
}

func (c checker) change(t *testing.T) {
	const good, bad = "disable: [traefik]\n", "kubelet-arg: [no-such-flag=1]\n"
	for _, step := range []struct{ verb, id, old, text, result, left string }{
		{"apply", "good", "", good, "applied", good},
		{"apply", "bad", good, bad, "undone", good},
		{"undo", "good", "", "", "undone", ""},
	} {
		job := k3s.Job{Kind: "files", Steady: 5, Files: []node.File{{Path: dropIn, Mode: "600", Old: step.old, New: step.text}}}
		since := c.do(t, k3s.ChangeCall(step.verb, step.id, "k3s", time.Minute, job)).Get("now")
		var look remote.Facts
		await(t, "the change to end", func() bool {
			look = c.do(t, k3s.ServiceCall("look", "k3s", since, step.id))
			return !look.Has("changing")
		})
		_, facts := c.observe(t)
		if look.Get("result") != step.result || facts.Files[dropIn] != step.left || !strings.Contains(facts.Get("unit"), "ActiveState=active") {
			t.Errorf("%s %s: the result is %q, the file %q and the unit %q", step.verb, step.id, look.Get("result"), facts.Files[dropIn], facts.Get("unit"))
		}
		if log := strings.Join(look.All("failed-log"), "\n"); step.id == "bad" && !strings.Contains(log, "no-such-flag") {
			t.Errorf("the log of the failed start does not name the flag:\n%s", log)
		}
	}
}

func (c checker) uninstall(t *testing.T) {
	c.do(t, k3s.UninstallCall(binary, "k3s", dataDir, true))
	if live, facts := c.observe(t); live.Identity != "" || live.Binary != "" || facts.Has("unit") || facts.Has("exists") || len(facts.Files) > 0 {
		t.Errorf("left: %v %v %v", facts.All("unit"), facts.All("exists"), facts.Paths())
	}
}

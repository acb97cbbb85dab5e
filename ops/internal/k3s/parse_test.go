package k3s

import (
	goflag "flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k3deck/k3deck/ops/internal/remote"
)

// liveOf is what ParseLive makes of a host with these files, each of whose k3s*.service is active.
func liveOf(files map[string]string) (Live, error) {
	var out remote.Printer
	out.Say("config", defaultConfigFile)
	out.Say("data-dir", defaultDataDir)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(file, ".service") {
			out.Say("unit", file+" ActiveState=active UnitFileState=enabled NRestarts=0")
		}
		if files[file] != "" {
			out.Show(file, files[file])
		}
	}
	return ParseLive(remote.ParseFacts(out.String()))
}

const serverUnit = unitDir + "/k3s.service"

func TestEffectiveSettings(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"the installer's layout": {map[string]string{
			serverUnit: "[Service]\nExecStartPre=-/sbin/modprobe overlay\nExecStart=/usr/local/bin/k3s \\\n    server \\\n\t'--disable' \\\n\t'traefik' \\\n" +
				"\t'--disable=servicelb,local-storage' \\\n\t'--cluster-init' \\\n\t'--kubelet-arg' \\\n\t'a=it'\\''s' \\\n\n[Install]\n",
		}, "disable: traefik, disable: servicelb, disable: local-storage, cluster-init: true, kubelet-arg: a=it's"},
		"files in order, lists replaced or added to, then the unit": {map[string]string{
			serverUnit:                             "ExecStart=/opt/bin/k3s server --tls-san=d --write-kubeconfig-mode 600\n",
			defaultConfigFile:                      "\uFEFFtls-san: [a]\r\ndisable: traefik\r\nwrite-kubeconfig-mode: '0644'\r\ndebug: yes\r\n",
			defaultConfigFile + ".d/10.YML":        "tls-san: b\ndisable+: [servicelb]\n",
			defaultConfigFile + ".d/9.yaml":        "tls-san+: c\n",
			defaultConfigFile + ".d/empty.yaml":    "# nothing\n",
			defaultConfigFile + ".d/old.yaml.orig": "debug: false\n",
		}, "disable: traefik, debug: true, tls-san: b, disable: servicelb, tls-san: c, tls-san: d, write-kubeconfig-mode: 600"},
		"variables come last, in all three spellings": {map[string]string{
			serverUnit:          "EnvironmentFile=-/etc/default/%N\nEnvironmentFile=-" + serverUnit + ".env\nExecStart=/usr/local/bin/k3s server\n",
			"/etc/default/k3s":  "K3S_NODE_NAME=lost\nK3S_RESOLV_CONF=/a\n",
			serverUnit + ".env": "K3S_NODE_NAME='n1'\nK3S_URL=\"https://a:6443\"\nK3S_KUBECONFIG_MODE=600\n",
			defaultConfigFile:   "write-kubeconfig-mode: 644\n",
		}, "write-kubeconfig-mode: 644, node-name: n1, resolv-conf: /a, server: https://a:6443"},
		"a systemd drop-in replaces the command, and expands variables": {map[string]string{
			serverUnit:                      "ExecStart=/usr/local/bin/k3s server --debug\n",
			serverUnit + ".d/override.conf": "[Service]\nEnvironment=\"ARGS=-i 10.0.0.1 -i fd00::1\" ZONE=a\nExecStart=\nExecStart=/usr/local/bin/k3s server $ARGS --node-label zone=${ZONE}\n",
		}, "node-ip: 10.0.0.1,fd00::1, node-label: zone=a"},
		"another tool's unit name, beside a unit that is not k3s": {map[string]string{
			unitDir + "/k3s-backup.service": "ExecStart=/usr/local/bin/k3s etcd-snapshot save\n",
			unitDir + "/k3s-node.service":   "ExecStart=/usr/local/bin/k3s agent --server https://a:6443 --token hunter2 --new-flag --newer=1 --newer=2\n",
		}, "server: https://a:6443, token: ********, new-flag: true, newer: 1, newer: 2"},
	} {
		if live, err := liveOf(c.files); err != nil || live.settings.String() != c.want || len(live.units) != 1 {
			t.Errorf("%s:\n got %s (%v, %d units)\nwant %s", name, live.settings, err, len(live.units), c.want)
		}
	}
}

func TestDataInAPlaceThatWasNotLookedAtIsUnknown(t *testing.T) {
	if _, err := liveOf(map[string]string{defaultConfigFile: "data-dir: /my data\n"}); err == nil || !strings.Contains(err.Error(), "/my data") {
		t.Errorf("got %v", err)
	}
}

func TestVersionOrder(t *testing.T) {
	ordered := []string{"v1.9.11+k3s1", "v1.33.7+k3s1", "v1.33.7+k3s3", "v1.33.7+k3s10", "v1.33.10+k3s1", "v1.34.1-rc1+k3s1", "v1.34.1-rc2+k3s1", "v1.34.1+k3s1"}
	for i := range ordered[1:] {
		if compareVersions(ordered[i], ordered[i+1]) >= 0 {
			t.Errorf("%s does not come before %s", ordered[i], ordered[i+1])
		}
	}
}

func seeded(t *testing.T) {
	if err := goflag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
}

func TestAnyTextSurvivesTheFiles(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching("[-a0 :#'\"$`\\\\{}\n&*!|>]+"), rapid.SampledFrom([]string{"0644", "no", "~", "1.30"})).Draw(t, "text")
		rendered := renderConfig("", settings{{Key: "pause-image", Value: text}}, nil)
		if read, err := readConfig(map[string]string{"f": rendered}, []string{"f"}); err != nil || len(read) != 1 || read[0].Value != text {
			t.Fatalf("%s reads as %q, %v", rendered, read, err)
		}
		line := strings.NewReplacer("\n", "", "\r", "").Replace(text)
		if env := readEnvFile(renderEnvFile([]envVar{{Name: "A", Value: line}}), ""); len(env) != 1 || env[0].Value != line {
			t.Fatalf("the variable reads as %q", env)
		}
	})
}

// However the live settings are spread over a host's files, one change gives
// the inventory's, loses none that it does not name, and leaves nothing to do.
func TestOneChangeConvergesAndLosesNothing(t *testing.T) {
	seeded(t)
	choices := []string{"--disable=traefik", "--disable=servicelb", "--tls-san=a", "--tls-san=b", "--debug=true", "--debug=false",
		"--kubelet-arg=max-pods=1", "--kubelet-arg=max-pods=2", "--kubelet-arg=v=1", "--snapshotter=native", "--snapshotter=zfs", "--node-ip=10.0.0.1", "--node-ip=10.0.0.2"}
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) ([]string, settings) {
			words := rapid.SliceOfN(rapid.SampledFrom(choices), 0, 4).Draw(t, label)
			all, _ := parseFlags(words, "")
			return words, all
		}
		unitWords, _ := draw("unit")
		files := map[string]string{serverUnit: "ExecStart=/usr/local/bin/k3s server " + strings.Join(unitWords, " ") + "\n", defaultDataDir + "/agent/server-ca.crt": "ca\n"}
		for _, file := range []string{defaultConfigFile, defaultConfigFile + ".d/other.yaml"} {
			_, all := draw(file)
			appends := rapid.Bool().Draw(t, "appends")
			files[file] = renderConfig("", all, func(string) bool { return appends })
		}
		for round := range 3 {
			_, wanted := draw(fmt.Sprint("inventory ", round))
			in := changeInput{dropUnlisted: rapid.Bool().Draw(t, "drop")}
			decide := func() (Live, *change) {
				live, err := liveOf(files)
				if err != nil {
					t.Fatal(err)
				}
				ch, err := decideChange(&Member{Live: live, Wanted: Wanted{settings: wanted}}, in)
				if err != nil {
					t.Fatal(err)
				}
				return live, ch
			}
			before, ch := decide()
			for _, file := range ch.files {
				files[file.Path] = file.New
			}
			after, again := decide()
			foreign := before.settings.filter(func(s setting) bool {
				return s.From != before.dropIn(ownDropIn) && !wanted.names(s) && (!in.dropUnlisted || essential(s.Key))
			})
			contradicts := after.settings.filter(func(s setting) bool { return wanted.names(s) && !wanted.has(s) })
			if lost := slices.Concat(wanted, foreign).missingFrom(after.settings); len(lost)+len(contradicts)+len(again.files) > 0 {
				t.Fatalf("lost: %s\ncontradicting: %s\nstill to do: %s\n%q", lost, contradicts, again.diff, files)
			}
		}
	})
}

func FuzzParseLive(f *testing.F) {
	f.Add("ExecStart=/usr/local/bin/k3s \\\n server '--a' $B\nEnvironmentFile=/e\n", "a: &x [1]\nb+: *x\n", "B='--c d'")
	f.Fuzz(func(t *testing.T, unit, config, env string) {
		live, err := liveOf(map[string]string{serverUnit: unit, defaultConfigFile: config, "/e": env})
		if err == nil && !live.installed() {
			t.Error("a host with a k3s unit counts as not installed")
		}
	})
}

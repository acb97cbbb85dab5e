package flux

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/report"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheValuesThatDifferChangeInTheSyncFile(t *testing.T) {
	address, err := git.ParseURL("ssh://git@example.com/fleet.git")
	check(t, err)
	text, err := generateSync(Place{address, "main", "clusters/dev"}, defaultNamespace, defaultNamespace, 0)
	check(t, err)
	text = strings.ReplaceAll(text+"  decryption: {provider: sops} # ours\n", "\n", "\r\n")
	for _, c := range []struct {
		place    Place
		interval time.Duration
		changes  []string
	}{
		{Place{address, "main", "clusters/dev"}, time.Minute, nil},
		{Place{address, "1.30", "."}, 0, []string{"branch: main", `branch: "1.30"`, "path: ./clusters/dev", "path: ./"}},
		{Place{address, "main", "clusters/prod"}, 90 * time.Second, []string{"interval: 1m0s", "interval: 1m30s", "clusters/dev", "clusters/prod"}},
	} {
		got, err := editSync(syncFile, text, &c.place, c.interval)
		if check(t, err); got != strings.NewReplacer(c.changes...).Replace(text) {
			t.Errorf("for %s:\n%s", c.place, got)
		}
	}
}

func TestANewKustomizationListsWhatIsThere(t *testing.T) {
	manifest := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	got, err := generateKustomization(map[string]string{"d/f/b.yaml": manifest, "d/f/README.md": "# Hello", "d/f/sub/c.yml": manifest, "d/fx/other.yaml": manifest,
		"d/f/own/kustomization.yml": "resources: [a.yaml]", "d/f/own/a.yaml": manifest, "d/f/own/deep/Kustomization": ""}, "d/f")
	if check(t, err); !strings.HasSuffix(got, "resources:\n- b.yaml\n- own\n- sub/c.yml\n") {
		t.Error(got)
	}
}

func objectOf(t *testing.T, text string) *object {
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	o := &unstructured.Unstructured{}
	check(t, json.Unmarshal(data, o))
	return &object{o}
}

func TestStates(t *testing.T) {
	ready := func(fields string) string {
		return "status: {observedGeneration: -1, conditions: [{type: Ready, " + fields + "}]}"
	}
	for text, want := range map[string]string{
		"":                       report.FluxReconciling,
		"spec: {type: oci}":      report.FluxReady,
		ready(`status: "True"`):  report.FluxReady,
		ready(`status: Unknown`): report.FluxReconciling,
		ready(`status: "True", observedGeneration: 1`):                  report.FluxReconciling,
		ready(`status: "False", observedGeneration: 1`):                 report.FluxReconciling,
		ready(`status: "False", observedGeneration: 2`):                 report.FluxFailed,
		ready(`status: "False", reason: Progressing`):                   report.FluxReconciling,
		ready(`status: "False", reason: DependencyNotReady`):            report.FluxWaiting,
		"spec: {suspend: true}\n" + ready(`status: "False", reason: X`): report.FluxSuspended,
	} {
		if got := objectOf(t, "kind: HelmRepository\nmetadata: {generation: 2}\n"+text).state(); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	o := objectOf(t, "{kind: HelmRepository, metadata: {namespace: shop, name: web}}")
	for name, want := range map[string]bool{"web": true, "shop/web": true, "helmrepo/web": true, "HelmRepository/shop/web": true, "helmrepositories/web": true,
		"hr/web": false, "other/web": false, "shop/helmrepo/web": false, "a/helmrepo/shop/web": false, "shop": false, "": false} {
		if o.answersTo(name) != want {
			t.Errorf("does it answer to %q? want %v", name, want)
		}
	}
}

func TestWhichBranchASourceFollows(t *testing.T) {
	for ref, want := range map[string]string{"{}": "master", "{branch: main}": "main", "{branch: main, tag: v1}": "", "{branch: main, commit: abc}": "",
		"{branch: main, name: refs/heads/next}": "next", "{name: refs/pull/1/head}": ""} {
		if got := branchOf(objectOf(t, "{kind: GitRepository, spec: {ref: "+ref+"}}")); got != want {
			t.Errorf("%s follows %q, want %q", ref, got, want)
		}
	}
}

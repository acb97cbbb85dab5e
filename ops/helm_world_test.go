package ops

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

const (
	fromRepository = "repository: 'https://charts.example.com', "
	front          = "name: front, namespace: shop, chart: web, " + fromRepository
	stock          = "name: stock, namespace: shop, chart: store, " + fromRepository
	missingImage   = "set: {image.tag: missing}, timeout: 20, "
)

// helmWorld is a running cluster, with an administrator's view of its API.
type helmWorld struct {
	*world
	admin *kube.Client
}

func inHelmWorld(t *testing.T, test func(w helmWorld)) {
	t.Helper()
	inWorld(t, "s1", func(w *world) {
		w.running()
		test(asAdmin(w))
	})
}

func asAdmin(w *world) helmWorld {
	w.write("admin.yaml", w.host("s1").Kubeconfig())
	login, err := kube.LoadLogin(filepath.Join(w.dir, "admin.yaml"), "", false)
	w.check(err)
	admin, err := login.Client(w.fleet.Connect)
	w.check(err)
	return helmWorld{w, admin}
}

// releasesVariable takes the keys of each entry, in YAML's flow style.
func releasesVariable(entries ...string) string {
	text := "helm_releases: ["
	for _, entry := range entries {
		text += "\n  {" + entry + "},"
	}
	return text + "]\n"
}

func (w helmWorld) list(entries ...string) { w.vars(releasesVariable(entries...)) }

func (w helmWorld) planList(entries ...string) *Plan {
	w.t.Helper()
	w.list(entries...)
	return w.plan(ApplyRequest{})
}

func (w helmWorld) applyList(entries ...string) {
	w.t.Helper()
	w.list(entries...)
	w.apply()
}

func (w helmWorld) detail(name string) report.ReleaseDetail {
	w.t.Helper()
	detail, err := w.session().Release(w.t.Context(), "", name, false)
	w.check(err)
	w.record(detail)
	return detail
}

func (w helmWorld) expectSame(got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

// expectHistory takes each revision as "NUMBER STATE VERSION", newest first.
func (w helmWorld) expectHistory(name string, want ...string) {
	w.t.Helper()
	var got []string
	for _, r := range w.detail(name).History {
		got = append(got, fmt.Sprint(r.Number, " ", r.State, " ", r.Version))
	}
	w.expectSame(strings.Join(got, "\n"), strings.Join(want, "\n"))
}

// expectListed takes each release as "ID STATE MANAGER".
func (w helmWorld) expectListed(want ...string) {
	w.t.Helper()
	listed, err := w.session().Releases(w.t.Context(), "")
	w.check(err)
	w.record(listed)
	w.expectSame(summarizeReleases(listed), strings.Join(want, ", "))
}

func summarizeReleases(listed report.Releases) string {
	var rows []string
	for _, r := range listed.Releases {
		rows = append(rows, strings.TrimSpace(r.ID()+" "+r.State+" "+r.Manager))
	}
	for _, f := range listed.Findings {
		rows = append(rows, f.ID)
	}
	return strings.Join(rows, ", ")
}

// expectNeverSaid looks at all that has left package ops, and at the journals.
func (w helmWorld) expectNeverSaid(secrets ...string) {
	w.t.Helper()
	said, state := w.said.String(), os.DirFS(filepath.Join(w.dir, "state"))
	journals, err := fs.Glob(state, "runs/*.jsonl")
	if w.check(err); len(journals) == 0 {
		w.t.Fatal("there is no journal")
	}
	for _, journal := range journals {
		data, err := fs.ReadFile(state, journal)
		w.check(err)
		said += string(data)
	}
	for _, secret := range secrets {
		if i := strings.Index(said, secret); i >= 0 {
			w.t.Errorf("%q was shown: %s", secret, said[max(0, i-200):i+len(secret)])
		}
	}
}

func resourceOf(apiVersion, kind string) schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupVersion().WithResource(strings.ToLower(kind) + "s")
}

// create makes objects, each given in YAML, as somebody else would.
func (w helmWorld) create(documents ...string) (last *unstructured.Unstructured) {
	w.t.Helper()
	for _, document := range documents {
		var o unstructured.Unstructured
		err := yaml.Unmarshal([]byte(document), &o.Object)
		if err == nil {
			last, err = w.admin.Dynamic().Resource(resourceOf(o.GetAPIVersion(), o.GetKind())).Namespace(o.GetNamespace()).Create(w.t.Context(), &o, metav1.CreateOptions{})
		}
		w.check(err)
	}
	return last
}

// object finds "KIND [NAMESPACE/]NAME". It is nil if there is none.
func (w helmWorld) object(title string) map[string]any {
	w.t.Helper()
	kind, id, _ := strings.Cut(title, " ")
	versions := map[string]string{"Deployment": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1", "Lease": "coordination.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1"}
	namespace, name := filepath.Split(id)
	found, err := w.admin.Object(w.t.Context(), resourceOf(cmp.Or(versions[kind], "v1"), kind), strings.TrimSuffix(namespace, "/"), name)
	if w.check(err); found == nil {
		return nil
	}
	return found.Object
}

func (w helmWorld) expectObjects(exist bool, titles ...string) {
	w.t.Helper()
	for _, title := range titles {
		if (w.object(title) != nil) != exist {
			w.t.Fatalf("%s exists: %t, want %t", title, !exist, exist)
		}
	}
}

func (w helmWorld) expectMessage(want string) {
	w.t.Helper()
	w.expectSame(kube.Text(w.object("ConfigMap shop/front"), "data", "message"), want)
}

// localChart writes the chart "own", with the given templates, and returns its entry.
func (w helmWorld) localChart(templates ...string) string {
	w.write("charts/own/Chart.yaml", "apiVersion: v2\nname: own\nversion: 0.1.0\n")
	w.write("charts/own/templates/all.yaml", strings.Join(templates, "\n---\n"))
	return "name: own, chart: charts/own, "
}

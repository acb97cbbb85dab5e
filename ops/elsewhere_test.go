package ops

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/report"
)

// inWorldElsewhere has a cluster that the inventory knows no hosts of. admin.yaml reaches it.
func inWorldElsewhere(t *testing.T, test func(w helmWorld)) {
	t.Helper()
	for _, name := range []string{"HOST", "TOKEN", "CLUSTER_CA_CERT_DATA", "CLIENT_CERT_DATA", "CLIENT_KEY_DATA", "TLS_SERVER_NAME"} {
		t.Setenv("KUBE_"+name, "")
	}
	inHelmWorld(t, func(w helmWorld) {
		w.t.Setenv("KUBECONFIG", filepath.Join(w.dir, "admin.yaml"))
		w.write("inventory/dev/hosts.yaml", "all: {}\n")
		test(w)
	})
}

func (w helmWorld) elsewhere(kubeconfig string, entries ...string) {
	w.write("inventory/dev/group_vars/all.yaml", "kubeconfig: "+kubeconfig+"\n"+releasesVariable(entries...))
}

func TestElsewhereByEveryLogin(t *testing.T) {
	inWorldElsewhere(t, func(w helmWorld) {
		admin, err := kube.ParseCredentials(w.read("admin.yaml"))
		w.check(err)
		key := base64.StdEncoding.EncodeToString(admin.Key)
		for i, login := range []string{
			"admin.yaml", "{path: admin.yaml, context: default}", "{context: default}",
			fmt.Sprintf("{host: %q, cluster_ca_certificate: %q, client_certificate: %q, client_key: %s}", admin.Server.Host, base64.StdEncoding.EncodeToString(admin.CA), admin.Certificate, key),
			"{}",
		} {
			if login == "{}" {
				w.t.Setenv("KUBE_HOST", admin.Server.String())
				w.t.Setenv("KUBE_CLUSTER_CA_CERT_DATA", strings.ReplaceAll(string(admin.CA), "\n", `\n`))
				w.t.Setenv("KUBE_TOKEN", "token-of-the-job")
			}
			w.elsewhere(login, front+fmt.Sprintf("values: {message: login %d}", i))
			w.expectFinding(w.plan(ApplyRequest{}).Report().Findings, report.Note, "api-address", admin.Server.String())
			w.apply()
			w.expectMessage(fmt.Sprint("login ", i))
		}
		w.expectNeverSaid(key, "token-of-the-job")

		// Neither the environment nor kubectl's file stands in for a lookup that found nothing.
		for login, text := range map[string]string{
			"''": "is empty", "{path: ''}": "is empty", "{path: '', context: default}": "is empty", "{path: admin.yaml, context: ''}": "is empty", "{host: ''}": "is empty",
			"{token: ''}": "no credentials", "none.yaml": "none.yaml", "{context: prod}": `no context "prod"; it has default`, "{contxt: prod}": "context",
			"{path: admin.yaml, token: abc}": "beside a kubeconfig file", "{host: 'http://127.0.0.1'}": "not an https address", "{client_key: text}": "not in PEM form",
			"{client_key: " + key + "}": "as a pair", "{lock_namespace: My Locks}": "name of a namespace",
		} {
			w.elsewhere(login)
			_, err := w.session().PlanApply(w.t.Context(), ApplyRequest{})
			w.expectError(err, "all.yaml:1", text)
		}

		w.elsewhere("admin.yaml")
		_, err = w.session().PlanDestroy(w.t.Context(), DestroyRequest{})
		w.expectError(err, "has no hosts")
	})
}

func TestElsewhereWithNoInventory(t *testing.T) {
	inWorldElsewhere(t, func(w helmWorld) {
		for _, message := range []string{"one", "two"} {
			w.elsewhere("admin.yaml", front+"set: {message: "+message+"}")
			w.apply()
		}
		const eks = "arn:aws:eks:eu-west-1:000000000000:cluster/shop"
		w.write("two.yaml", strings.Replace(w.read("admin.yaml"), "contexts: [", "contexts: [{name: '"+eks+"', context: {cluster: default, user: default}}, ", 1))
		w.check(os.RemoveAll(filepath.Join(w.dir, "inventory")))
		w.t.Setenv("XDG_STATE_HOME", w.dir)
		for _, c := range [][3]string{{"two.yaml", "", "default"}, {"", "default", "default"}, {"two.yaml", eks, eks}} {
			w.options.Kubeconfig, w.options.Context = c[0], c[1]
			s, err := Open(w.options)
			w.check(err)
			defer s.Close()
			s.edges.Connect = w.fleet.Connect
			w.check(s.Reload())
			status, err := s.Status(w.t.Context(), "")
			w.check(err)
			w.expectSame(status.Name+" "+status.Nodes[0].Name, c[2]+" s1")
			w.check(w.run(w.planned(s.PlanRollback(w.t.Context(), RollbackRequest{Release: "front", Revision: 1}))))
			journal, err := s.Journal("")
			w.check(err)
			w.expectSame(journal.Cluster, c[2])
			<-time.After(time.Second) // the newest journal is told by its time
		}
		w.expectMessage("one")
	})
}

func TestElsewhereLocksWithALease(t *testing.T) {
	inWorldElsewhere(t, func(w helmWorld) {
		w.elsewhere("{path: admin.yaml, lock_namespace: none}", front)
		w.expectError(w.run(w.plan(ApplyRequest{})), "cannot take the cluster's lock", "lock_namespace")

		w.elsewhere("admin.yaml", front+"set: {image.tag: missing}")
		first, err := w.plan(ApplyRequest{}).Start(w.t.Context(), "")
		w.check(err)
		<-time.After(2 * time.Minute) // past the Lease's life, had it not been renewed
		w.elsewhere("admin.yaml", front)
		w.expectError(w.run(w.plan(ApplyRequest{})), "(apply) has held the cluster's lock on its API for 2m0s")
		w.expectListed("shop/front pending-install inventory")

		// A run that takes another lock cannot know whether the first is over.
		w.elsewhere("{path: admin.yaml, lock_namespace: shop}", front)
		w.expectBlocked(w.plan(ApplyRequest{}), "helm-pending")

		first.Cancel()
		w.expectError(first.Wait())
		w.expectObjects(false, "Lease kube-system/k3deck")
		w.apply()
	})
}

func TestElsewhereStatusAndWatch(t *testing.T) {
	inWorldElsewhere(t, func(w helmWorld) {
		w.elsewhere("{path: admin.yaml, lock_namespace: default}", "name: front, chart: web, "+fromRepository)
		summarize := func(status report.Status) (text string) {
			for _, n := range status.Nodes {
				text += fmt.Sprint(n.Name, " ", n.Version, " ", n.State)
			}
			for _, f := range status.Findings {
				text += fmt.Sprint(f.Severity, " ", f.ID)
			}
			return text
		}
		expectWatched := func(want string, change func(), next string) {
			w.t.Helper()
			w.expectSame(summarize(w.status()), want)
			ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
			defer cancel()
			var got []string
			w.check(w.session().Watch(ctx, "", func(status report.Status) {
				if got = append(got, summarize(status)); len(got) == 1 {
					change()
				}
			}))
			w.expectSame(strings.Join(got, ", "), want+next)
		}
		expectWatched("s1 "+version+" Ready", func() { w.host("s1").EditNode(func(n *corev1.Node) { n.Spec.Unschedulable = true }) }, ", s1 "+version+" Cordoned")
		w.host("s1").EditNode(func(n *corev1.Node) { n.Spec.Unschedulable = false })

		w.fleet.SetAPIFault(func(*http.Request) error { return errAPILost })
		w.expectBlocked(w.plan(ApplyRequest{}), "api", address("s1"), errAPILost.Error())
		expectWatched("error api", func() { w.fleet.SetAPIFault(nil) }, ", s1 "+version+" Ready")

		// A user who may work in one namespace only.
		w.fleet.SetAPIFault(func(r *http.Request) error {
			if path := strings.Split(strings.TrimPrefix(strings.Replace(r.URL.Path, "/api/", "/apis//", 1), "/apis/"), "/"); len(path) > 2 &&
				!strings.Contains(r.URL.Path, "/namespaces/default/") && !strings.HasPrefix(r.URL.Path, "/openapi") {
				return apierrors.NewForbidden(schema.GroupResource{Resource: path[2]}, "", errors.New("not in this user's namespace"))
			}
			return nil
		})
		expectWatched("warning api", func() {}, "")
		w.apply()
		w.expectListed("default/front deployed inventory", "helm-partial")
	})
}

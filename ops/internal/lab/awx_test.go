//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/report"
)

// TestAWX has many parts, as a cluster for each would take too long.
func TestAWX(t *testing.T) {
	const password, comment = "marked-password", "# the version before"
	reset(t, 1)
	p := newProject(t)
	p.setVars(t, basicsVars("")+awxVars("awx", "2.19.1", "tls_secret: awx-tls", "admin_password: "+password,
		"spec:", "  image: quay.io/ansible/awx", "  image_version: 24.6.0 "+comment))
	var admin string

	step(t, "one apply takes a bare host to a pinned AWX behind TLS", func(t *testing.T) {
		run := p.expect(t, 0, "apply --yes -o json", "AWX 24.6.0 answers at https://"+awxHost)
		admin = p.fetchKubeconfig(t)
		expectAWX(t, admin, "24.6.0")
		expectFinished(t, run, "operator", "password", "instance", "postgres", "migration", "web", "task", "ping")
		if strings.Contains(run.String(), password) {
			t.Errorf("the password shows in %s", run)
		}
		if served := kubectl(t, admin, "-n", "kube-system", "logs", "deployment/basics"); !strings.Contains(served, "GET "+awxHost+"/api/v2/ping/ tls=true") {
			t.Errorf("no ping came through the ingress with TLS:\n%s", served)
		}
		on(t, "node1", `cd /tmp
			openssl req -x509 -newkey ed25519 -nodes -subj /CN=`+awxHost+` -keyout tls.key -out tls.crt
			k3s kubectl -n awx create secret tls awx-tls --key tls.key --cert tls.crt
			curl -sSf -m 5 --cacert tls.crt --connect-to ::`+nodeAddress(1)+`: https://`+awxHost+`/api/v2/ping/`)
		before := awxRequests(t)
		if p.expectSteps(t); awxRequests(t) != before {
			t.Error("a settled plan asked a registry, or for the operator's source")
		}
	})

	step(t, "check, password and doctor", func(t *testing.T) {
		var roles []string
		for _, image := range decoded[report.AWX](t, p, 0, "awx check --require digest").Images {
			roles = append(roles, image.Role)
			want := []string{image.Image}
			_, digest, _ := strings.Cut(image.Image, "@")
			if image.State != "digest" || image.Lookup != "found" || image.TagDigest != digest || !slices.Equal(image.Rendered, want) || !slices.Equal(image.Platforms, []string{"linux/amd64", "linux/arm64"}) {
				t.Errorf("want it rendered, and pinned to its tag's index: %+v", image)
			}
			if image.Role != "job-ee" && (!slices.Equal(image.Running, want) || !slices.Equal(image.RunningDigests, []string{digest})) {
				t.Errorf("want it running, by containerd's word too: %+v", image)
			}
		}
		if got, want := strings.Join(roles, " "), "app redis control-plane-ee init postgres job-ee job-ee operator proxy"; got != want {
			t.Errorf("the check lists %s, want %s", got, want)
		}
		if got := p.expect(t, 0, "awx password").stdout; got != password+"\n" {
			t.Errorf("the password is %q", got)
		}
		p.expectWell(t, "")
	})

	step(t, "pins in the inventory change nothing in the cluster", func(t *testing.T) {
		p.expect(t, 2, "awx check --offline", "floating")
		p.expect(t, 0, "awx pin --write")
		p.expect(t, 0, "awx check --offline --require digest")
		p.expectSteps(t)
	})

	step(t, "a new application is backed up, and awaited past the stale Successful", func(t *testing.T) {
		vars, err := os.ReadFile(filepath.Join(p.dir, "group_vars/dev.yaml"))
		pin := regexp.MustCompile(` image_version: \S*24\.6\.0@sha256:\S+ ` + comment)
		if err != nil || !pin.Match(vars) {
			t.Fatalf("want the pin before its comment, got %v and:\n%s", err, vars)
		}
		p.setVars(t, pin.ReplaceAllString(string(vars), " image_version: 24.6.1"))
		run := p.expect(t, 0, "apply --yes --backup-awx -o json", "the operator to give the web Deployment its images", "AWX 24.6.1 answers")
		expectAWX(t, admin, "24.6.1")
		expectFinished(t, run, "backup", "instance", "ping")
		if got := awxGet(t, admin, "awxbackups", "{.items[*].status.backupClaim} {.items[*].spec.postgres_image_version}"); !regexp.MustCompile(`^awx-backup-claim \S+@sha256:\w+$`).MatchString(got) {
			t.Errorf("want one finished backup with a pinned image, got %q", got)
		}
	})
}

package awx

import (
	"strings"
	"testing"
)

const helmRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: awx, namespace: awx}
spec:
  chart:
    spec: {chart: awx-operator, version: VERSION}
  values:
    AWX:
      enabled: true
`

func releaseAt(version string) string { return strings.Replace(helmRelease, "VERSION", version, 1) }

func TestWhatFilesDeclare(t *testing.T) {
	const fork = "resources: ['https://github.com/ctrliq/ascender-operator.git//config/default?timeout=90&ref=2.19.6', awx.yaml]\n"
	for name, c := range map[string]struct {
		files  []string
		rows   []string
		not    string
		faults string
	}{
		"a stock base": {files: []string{"kustomization.yaml", "resources:\n  - " + ansibleBase},
			rows:   []string{"operator quay.io/ansible/awx-operator:latest floating <- default of the base", "proxy gcr.io/kubebuilder/kube-rbac-proxy:v0.15.0 gone"},
			faults: "operator-latest@kustomization.yaml:2 proxy-gone@kustomization.yaml:2"},
		"the fork": {files: []string{"kustomization.yml", fork + "images: [{name: ghcr.io/ctrliq/ascender-operator, newTag: 2.19.6, digest: '" + digest + "'}]", "awx.yaml", header},
			rows: []string{"app ghcr.io/ctrliq/ascender:25.4.0 tag", "redis ghcr.io/valkey-io/valkey:9-alpine floating", "init ghcr.io/ctrliq/ascender-ee:latest floating",
				"job-ee ghcr.io/ctrliq/ascender-ee:latest", "operator ghcr.io/ctrliq/ascender-operator:2.19.6@D digest", "proxy quay.io/brancz/kube-rbac-proxy:v0.21.0 tag"}},
		"the fork on latest, whatever its ref": {files: []string{"kustomization.yaml", fork, "awx.yaml", header},
			rows: []string{"app  unknown"}, faults: "unknown-defaults@awx.yaml:1 operator-latest@kustomization.yaml:1"},
		"the frozen operator on latest, at an older ref": {files: []string{"kustomization.yaml", strings.NewReplacer("ref=2.19.1", "ref=2.17.0", "newTag: 2.19.1", "newTag: latest").Replace(soundOperator), "awx.yaml", header},
			rows: []string{"app quay.io/ansible/awx:24.6.1"}, faults: "operator-latest@kustomization.yaml:3"},
		"an image of another release than the base": {files: []string{"kustomization.yaml", strings.Replace(soundOperator, "ref=2.19.1", "ref=2.17.0", 1), "awx.yaml", header},
			rows: []string{"app quay.io/ansible/awx:24.6.1"}, faults: "operator-mismatch@kustomization.yaml:3"},
		"one name in two namespaces": {files: []string{"kustomization.yaml", "resources: [awx.yaml]", "awx.yaml", header + "  namespace: a\n---\n" + header + "  namespace: b\nspec: {image: i}"},
			faults: "broken-pair@awx.yaml:12"},
		"the fork's number on the frozen base": {files: []string{"kustomization.yaml", strings.ReplaceAll(soundOperator, "2.19.1", "2.19.6"), "awx.yaml", header},
			rows: []string{"app  unknown"}, faults: "unknown-defaults@awx.yaml:1 unknown-defaults@kustomization.yaml:1 wrong-operator@kustomization.yaml:1"},
		"the fork's image entry on the frozen base": {files: []string{"kustomization.yaml", soundOperator + "  - {name: ghcr.io/ctrliq/ascender-operator, newTag: 2.19.6}", "awx.yaml", header},
			faults: "wrong-operator@kustomization.yaml:5"},
		"the fork's application on the frozen base": {files: []string{"kustomization.yaml", soundOperator, "awx.yaml", awxWith("image: ghcr.io/ctrliq/ascender, image_version: 25.4.0")},
			faults: "wrong-operator@kustomization.yaml:1"},
		"an entry that cannot reach the spec": {files: []string{"kustomization.yaml", soundOperator + "  - {name: quay.io/ansible/awx, newTag: 24.5.0}", "awx.yaml", header},
			rows: []string{"app quay.io/ansible/awx:24.6.1"}, faults: "ignored-field@kustomization.yaml:5"},
		"a release that is not known": {files: []string{"kustomization.yaml", strings.Replace(fork, "2.19.6", "25.6.3", 1) + "images: [{name: ghcr.io/ctrliq/ascender-operator, newTag: 25.6.3}]",
			"awx.yaml", awxWith("image: i, image_version: 25.6.3")},
			rows: []string{"app i:25.6.3 tag", "postgres  unknown <- a default that is not known", "proxy  unknown"}, not: "postgresql", faults: "unknown-defaults@awx.yaml:1 unknown-defaults@kustomization.yaml:1"},
		"loose manifests beside it, and a vault": {files: []string{"kustomization.yaml", strings.Replace(soundOperator, ", awx.yaml", "", 1), "loose.yml", header, "vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n00", "notes.txt", "{",
			"unused-patch.yaml", "{kind: Deployment, spec: {template: {spec: {containers: [{name: awx-manager}]}}}}"},
			rows: []string{"app quay.io/ansible/awx:24.6.1 tag", "operator "}},
		"an overlay with old-style patches and absent secrets": {files: []string{"base/kustomization.yaml", soundOperator, "base/awx.yaml", awxWith("image: i, image_version: '1.1'"),
			"kustomization.yaml", "bases: [base]\nnamePrefix: p-\ncommonLabels: {a: b}\npatchesStrategicMerge: [patch.yaml]\nsecretGenerator: [{name: tls, files: [tls.key]}]\n" +
				"patchesJson6902: [{target: {kind: Deployment, name: controller-manager}, patch: '- {op: add, path: /spec/template/spec/containers/1/env/-, value: {name: RELATED_IMAGE_AWX_REDIS, value: \"r:1.2\"}}'}]",
			"patch.yaml", awxWith("image_version: '1.2', postgres_image: p")},
			rows: []string{"app i:1.2 tag", "redis r:1.2 tag <- operator variable"}, not: "i:1.1", faults: "ignored-field@patch.yaml:5"},
		"other remote resources": {files: []string{"kustomization.yaml", "resources:\n  - https://192.0.2.1/x.yaml\n  - git@192.0.2.1:a/b\n  - awx.yaml\ngenerators: [ksops.yaml]", "awx.yaml", header},
			rows: []string{"app "}, faults: "not-read@kustomization.yaml:2 not-read@kustomization.yaml:3 not-read@kustomization.yaml:5"},
		"an external database":           {files: []string{"all.yaml", awxWith("postgres_configuration_secret: db") + "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {host: h, type: unmanaged}}"}, not: "postgres"},
		"a database that cannot be told": {files: []string{"all.yaml", awxWith("postgres_configuration_secret: db")}, rows: []string{"postgres quay.io"}},
		"a list from kubectl":            {files: []string{"all.json", `{"kind": "List", "items": [{"apiVersion": "awx.ansible.com/v1beta1", "kind": "AWX", "metadata": {"name": "a"}}]}`}, rows: []string{"app "}},
		"a field outside the spec":       {files: []string{"awx.yaml", header + "spec:\nimage_version: 1.2.3"}, faults: "ignored-field@awx.yaml:6"},
		"another namespace":              {files: []string{"kustomization.yaml", strings.Replace(soundOperator, ", awx.yaml", "", 1), "awx.yaml", header + "  namespace: other"}, faults: "no-operator@awx.yaml:1"},
		"chart values": {files: []string{"values.yaml", "AWX: {enabled: true, spec: {image: i, image_version: '1.2'}, postgres: {enabled: true}}\n" +
			"operator-controller-containers: {awx-manager: {image: 'm/awx-operator:2.19.0', env: [{name: RELATED_IMAGE_AWX_REDIS, value: 'r:1.2'}]}}"},
			rows: []string{"app i:1.2 tag <- AWX.spec.image + image_version", "redis r:1.2", "init quay.io/ansible/awx-ee:24.6.0", "operator m/awx-operator:2.19.0", "proxy quay.io/brancz"}, not: "postgres"},
		"chart values that make no instance": {files: []string{"values.yaml", "AWX: {spec: {image: i}}"}, rows: []string{"operator "}, not: "app ", faults: "ignored-field@values.yaml:1"},
		"a HelmRelease":                      {files: []string{"r.yaml", releaseAt("3.2.1")}, rows: []string{"app quay.io/ansible/awx:24.6.1", "operator quay.io/ansible/awx-operator:2.19.1 tag <- default of the chart"}},
		"a chart with the dead proxy":        {files: []string{"r.yaml", releaseAt("2.17.0")}, rows: []string{"app quay.io/ansible/awx:24.4.0"}, faults: "proxy-gone@r.yaml:1"},
		"a range of charts":                  {files: []string{"r.yaml", releaseAt("'3.x'")}, faults: "operator-latest@r.yaml:6"},
		"a chart that is not known":          {files: []string{"r.yaml", releaseAt("4.0.0")}, rows: []string{"app  unknown", "operator  unknown"}, faults: "unknown-defaults@r.yaml:8 unknown-defaults@r.yaml:1 unknown-defaults@r.yaml:1"},
	} {
		t.Run(name, func(t *testing.T) {
			shown := evaluate(t, folder(t, c.files...)).Report()
			has(t, rows(shown, ""), c.rows...)
			if c.not != "" && strings.Contains(rows(shown, ""), c.not) {
				t.Errorf("%q is in:\n%s", c.not, rows(shown, ""))
			}
			same(t, faults(shown.Findings), c.faults)
		})
	}
}

func TestAnOperatorIsAssumedAloudUnlessNamed(t *testing.T) {
	files := Files{Paths: []string{"-"}, Stdin: []byte(header), Dir: t.TempDir()}
	has(t, evaluate(t, files).Report().Findings, "operator-assumed", "those of awx 2.19.1", "stdin")
	files.Operator = "awx@2.18.0"
	shown := evaluate(t, files).Report()
	if has(t, rows(shown, roleApp), "awx:24.5.0"); len(shown.Findings) > 0 {
		t.Errorf("findings: %v", shown.Findings)
	}
}

func TestBadFilesGiveTheirPlace(t *testing.T) {
	for want, files := range map[string][]string{
		"awx.yaml:6":                             {"awx.yaml", header + "spec:\n\timage: x"},
		"base/awx.yaml:6":                        {"kustomization.yaml", "resources: [base]", "base/kustomization.yaml", soundOperator, "base/awx.yaml", header + "spec:\n\timage: x"},
		"kustomization.yaml:2: there is no file": {"kustomization.yaml", "resources:\n  - gone.yaml"},
		"kustomization.yaml:2: a kustomization has no field \"image\"": {"kustomization.yaml", "resources: []\nimage: []"},
		"kustomization.yaml:3: newTag has the wrong type":              {"kustomization.yaml", "images:\n  - name: a\n    newTag: 2.19"},
		"k3deck fetches nothing":                                       {"kustomization.yaml", soundOperator + "patches: [{path: 'https://192.0.2.1/p.yaml'}]", "awx.yaml", header},
		"kustomization.yaml:1: kustomize cannot build it":              {"kustomization.yaml", soundOperator + "patches: [{patch: '{kind: Pod, apiVersion: v1, metadata: {name: x}}'}]", "awx.yaml", header},
		"awx.yaml:5: the spec is not a mapping":                        {"awx.yaml", header + "spec: 3"},
		"awx.yaml:1: no operator acts":                                 {"awx.yaml", "apiVersion: v1\nkind: AWX"},
		"nothing in . decides":                                         {"other.yaml", "kind: Pod", "empty.yaml", ""},
	} {
		_, err := folder(t, files...).Read()
		has(t, err, want)
	}
	_, err := folder(t, "kustomization.yaml", soundOperator+"patches: [{patch: '[{password: hunter2}'}]", "awx.yaml", header).Read()
	if has(t, err, "unable to parse"); strings.Contains(err.Error(), "hunter2") {
		t.Errorf("it quotes the patch: %v", err)
	}
	_, err = Files{Paths: []string{"gone.yaml"}, Dir: t.TempDir()}.Read()
	has(t, err, "gone.yaml: ")
}

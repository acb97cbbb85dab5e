package awx

import (
	"strings"
	"testing"
)

func withVariables(variables string) string {
	return soundOperator + `patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: awx-operator-controller-manager, namespace: awx}
      spec: {template: {spec: {containers: [{name: awx-manager, env: [` + variables + `]}]}}}
`
}

// Each image by its default, by the operator's variable, and by the form that pins it.
func TestEveryImageByDefaultVariableAndSpec(t *testing.T) {
	for _, c := range []struct{ role, turnOn, fallback, variable, spec, source string }{
		{roleApp, "", "quay.io/ansible/awx:24.6.1 tag", "AWX", "image: r.example/i, image_version: '1.2@D'", "image + image_version"},
		{roleRedis, "", "docker.io/redis:7 floating", "AWX_REDIS", "redis_image: r.example/i, redis_image_version: '1.2@D'", "redis_image + redis_image_version"},
		{roleControlPlane, "", "quay.io/ansible/awx-ee:24.6.1 tag", "CONTROL_PLANE_EE", "control_plane_ee_image: 'r.example/i:1.2@D'", "control_plane_ee_image"},
		{roleInit, "", "quay.io/ansible/awx-ee:24.6.1 tag", "AWX_INIT_CONTAINER", "init_container_image: r.example/i, init_container_image_version: '1.2@D'", "init_container_image + init_container_image_version"},
		{roleInitProjects, "projects_persistence: true, ", "quay.io/centos/centos:stream9 floating", "AWX_INIT_PROJECTS_CONTAINER", "init_projects_container_image: 'r.example/i:1.2@D'", "init_projects_container_image"},
		{rolePostgres, "", "quay.io/sclorg/postgresql-15-c9s:latest floating", "AWX_POSTGRES", "postgres_image: r.example/i, postgres_image_version: '1.2@D'", "postgres_image + postgres_image_version"},
	} {
		t.Run(c.role, func(t *testing.T) {
			check := func(value, spec string) string {
				shown := evaluate(t, folder(t, "kustomization.yaml", withVariables("{name: RELATED_IMAGE_"+c.variable+", value: '"+value+"'}"),
					"awx.yaml", awxWith(c.turnOn+strings.ReplaceAll(spec, "@D", "@"+digest)))).Report()
				same(t, faults(shown.Findings), "")
				return rows(shown, c.role)
			}
			same(t, check("", ""), c.role+" "+c.fallback+" <- default of awx 2.19.1")
			same(t, check("e.example/i:3.4", ""), c.role+" e.example/i:3.4 tag <- operator variable RELATED_IMAGE_"+c.variable)
			same(t, check("e.example/i:3.4", c.spec), c.role+" r.example/i:1.2@D digest <- spec."+c.source)
		})
	}
}

func TestTheOtherImagesAndTheFieldsThatMislead(t *testing.T) {
	const (
		stock      = " <- default of awx 2.19.1"
		app        = "app quay.io/ansible/awx:24.6.1 tag" + stock
		initImage  = "init quay.io/ansible/awx-ee:24.6.1 tag" + stock
		postgres   = "postgres quay.io/sclorg/postgresql-15-c9s:latest floating" + stock
		ignored    = "ignored-field@awx.yaml:5"
		invalid    = "invalid-reference@awx.yaml:5"
		brokenPair = "broken-pair@awx.yaml:5"
	)
	for _, c := range []struct{ spec, variables, role, want, faults, says string }{
		{"", "", roleJob, "job-ee quay.io/ansible/awx-ee:latest floating" + stock + "\njob-ee quay.io/ansible/awx-ee:24.6.1 tag" + stock, "", ""},
		{"ee_images: [{name: a, image: 'i:1.2@D'}]", "", roleJob, "job-ee i:1.2@D digest <- spec.ee_images[0]", "", ""},
		{"ee_images: []", "", roleJob, "", "", ""},
		{"ee_images: [{name: a}]", "", roleJob, "job-ee  invalid <- spec.ee_images[0]", brokenPair, "needs a name and an image"},
		{"", "", roleInitProjects, "", "", ""},
		{"", "", roleMetrics, "", "", ""},
		{"metrics_utility_enabled: true, image: i, image_version: '1.2@D'", "", roleMetrics, "metrics i:1.2@D digest <- follows the app image", "", ""},
		{"metrics_utility_console_enabled: true, metrics_utility_image: 'm:1.2@D'", "", roleMetrics, "metrics m:1.2@D digest <- spec.metrics_utility_image", "", ""},
		{"metrics_utility_enabled: true, metrics_utility_image: m, metrics_utility_image_version: '1.2'", "", roleMetrics, "metrics m floating <- spec.metrics_utility_image", ignored, "never used"},
		{"", "", roleOperator, "operator quay.io/ansible/awx-operator:2.19.1 tag <- images in the kustomization", "", ""},
		{"", "", roleProxy, "proxy quay.io/brancz/kube-rbac-proxy:v0.15.0 tag <- images in the kustomization", "", ""},

		{"image: i", "", roleApp, "app  invalid <- spec.image", brokenPair, "'image_version' is undefined"},
		{"redis_image: i", "", roleRedis, "redis  invalid <- spec.redis_image", brokenPair, "'redis_image_version' is undefined"},
		{"image: 'i:1.2'", "", roleApp, "app  invalid <- spec.image", brokenPair, `write image: i and image_version: "1.2"`},
		{"image_version: 24.5.0", "", roleApp, app, ignored, "image_version is ignored without image; quay.io/ansible/awx:24.6.1 runs"},
		{"redis_image_version: '7.2'", "", roleRedis, "redis docker.io/redis:7 floating" + stock, ignored, "set redis_image: docker.io/redis too"},
		{"postgres_image_version: '20260708'", "", rolePostgres, postgres, ignored, "without postgres_image;"},
		{"init_container_image_version: '1.2'", "", roleInit, initImage, ignored, "without init_container_image;"},
		{"postgres_image: i", "", rolePostgres, postgres, ignored, "without postgres_image_version"},
		{"init_container_image: i", "", roleInit, initImage, ignored, "without init_container_image_version"},
		{"image: i, image_version: ''", "", roleApp, "app i: invalid <- spec.image + image_version", invalid, `"i:"`},
		{"redis_image: i, redis_image_version: ''", "", roleRedis, "redis i: invalid <- spec.redis_image + redis_image_version", invalid, `"i:"`},
		{"postgres_image: i, postgres_image_version: ''", "", rolePostgres, postgres, ignored, ""},
		{"init_container_image: i, init_container_image_version: ''", "", roleInit, initImage, ignored, ""},
		{"image: 'i@D', image_version: '1'", "", roleApp, "app i@D:1 invalid <- spec.image + image_version", invalid, `image_version: "TAG@sha256:`},
		{"redis_image: 'i@D', redis_image_version: '1'", "", roleRedis, "redis i@D:1 invalid <- spec.redis_image + redis_image_version", invalid, "joins"},
		{"postgres_image: 'i@D', postgres_image_version: '1'", "", rolePostgres, "postgres i@D:1 invalid <- spec.postgres_image + postgres_image_version", invalid, "joins"},
		{"init_container_image: 'i@D', init_container_image_version: '1'", "", roleInit, "init i@D:1 invalid <- spec.init_container_image + init_container_image_version", invalid, "joins"},
		{"image: 'i@sha256', image_version: '" + hexDigits + "'", "", roleApp, "app i@D digest <- spec.image + image_version", "", ""},
		{"control_plane_ee_image: 'e:1.2'", "", roleInit, initImage, "", ""},
		{"", "{name: RELATED_IMAGE_CONTROL_PLANE_EE, value: 'e:1.2'}", roleInit, initImage, "", ""},

		{"image: i, image_version: '1.2'", "", roleControlPlane, "control-plane-ee quay.io/ansible/awx-ee:24.6.1 tag" + stock, "", ""},
		{"", "{name: DEFAULT_AWX_VERSION, value: 24.5.0}", roleInit, "init quay.io/ansible/awx-ee:24.5.0 tag" + stock, "", ""},
		{"redis_image: i, redis_image_version: 7", "", roleRedis, "redis  invalid <- spec.redis_image_version", "not-text@awx.yaml:5", "in quotes"},
		{"postgres_imagee_version: '1'", "", rolePostgres, postgres, ignored, "did you mean postgres_image_version?"},
		{"postgres_image: postgres, postgres_image_version: '16.4'", "", rolePostgres, "postgres postgres:16.4 tag <- spec.postgres_image + postgres_image_version", "postgres-major@awx.yaml:5", "made for 15"},
		{"auto_upgrade: false", "", roleApp, app, "auto-upgrade-off@awx.yaml:5", ""},
	} {
		t.Run(c.spec+c.variables, func(t *testing.T) {
			kustomization := soundOperator
			if c.variables != "" {
				kustomization = withVariables(c.variables)
			}
			shown := evaluate(t, folder(t, "kustomization.yaml", kustomization, "awx.yaml", awxWith(strings.ReplaceAll(c.spec, "@D", "@"+digest)))).Report()
			same(t, rows(shown, c.role), c.want)
			same(t, faults(shown.Findings), c.faults)
			has(t, shown.Findings, c.says)
		})
	}
}

func TestBackupsAndRestoresReadOnlyTheirOwnFields(t *testing.T) {
	of := func(kind, spec string) string {
		return "---\n" + strings.Replace(awxWith(spec), "kind: AWX", "kind: "+kind, 1)
	}
	manifests := awxWith("postgres_image: own, postgres_image_version: '15.1'") + of("AWXBackup", "") + of("AWXRestore", "postgres_image: i, postgres_image_version: '15@"+digest+"'")
	same(t, rows(evaluate(t, folder(t, "awx.yaml", manifests)).Report(), roleBackup),
		"backup quay.io/sclorg/postgresql-15-c9s:latest floating <- default of awx 2.19.1\nbackup i:15@D digest <- spec.postgres_image + postgres_image_version")
	shown := evaluate(t, folder(t, "awx.yaml", manifests, "kustomization.yaml", withVariables("{name: RELATED_IMAGE_AWX_POSTGRES, value: 'e:15.2'}"))).Report()
	has(t, rows(shown, roleBackup), "backup e:15.2 tag <- operator variable RELATED_IMAGE_AWX_POSTGRES")
}

func TestTagsThatAreMeantToMove(t *testing.T) {
	for tags, want := range map[string]string{"latest devel 7 v1 9-alpine stream9 latest-ubi": "floating", "24.6.1 7.2 v0.15.0 20260708 9.0.1-alpine build-17": "tag"} {
		for tag := range strings.FieldsSeq(tags) {
			var i image
			must(t, i.set("i:"+tag, "", i.at(), bySpec))
			same(t, tag+" "+string(i.Pin), tag+" "+want)
		}
	}
}

package fluxstandin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/k3deck/k3deck/ops/internal/charts"
)

// Every HelmRepository holds the charts of package charts, and is never dialled.
// A HelmRelease gets the status of a release, and nothing is installed for it.

func (c *Controller) indexCharts(o *object) outcome {
	revision := digestOf(textAt(o.Object, "spec", "url"))
	return succeeded("Succeeded", c.withArtifact(o, revision, "index.yaml"), "stored artifact: revision '%s'", revision)
}

func (c *Controller) pullChart(o *object) outcome {
	if _, err := c.sourceOf(o); err != nil {
		return failed("SourceUnavailable", "failed to get source: %v", err).retried()
	}
	name, wanted := textAt(o.Object, "spec", "chart"), cmp.Or(textAt(o.Object, "spec", "version"), "*")
	constraint, err := semver.NewConstraint(wanted)
	cause := "no chart name found"
	for _, version := range slices.Backward(charts.Versions(name)) {
		if err == nil && constraint.Check(semver.MustParse(version)) {
			return succeeded("ChartPullSucceeded", c.withArtifact(o, version, name+"-"+version+".tgz"), "pulled '%s' chart with version '%s'", name, version)
		}
		cause = fmt.Sprintf("no '%s' chart with version matching '%s' found", name, wanted)
	}
	return failed("InvalidChartReference", "invalid chart reference: failed to get chart version for remote reference: %s", cause).stalls()
}

// chartOf names the HelmChart of a HelmRelease.
func chartOf(o *object) (namespace, name string) {
	return cmp.Or(textAt(o.Object, "spec", "chart", "spec", "sourceRef", "namespace"), o.GetNamespace()), o.GetNamespace() + "-" + o.GetName()
}

func (c *Controller) chartState(o *object) string {
	namespace, name := chartOf(o)
	if chart, err := c.API.Get(helmCharts, namespace, name); err == nil {
		return textAt(readiness(chart), "message")
	}
	return ""
}

func (c *Controller) removeChart(o *object) error {
	namespace, name := chartOf(o)
	return unlessGone(c.API.Delete(helmCharts, namespace, name))
}

func (c *Controller) release(o *object) outcome {
	template, _ := valueAt(o.Object, "spec", "chart", "spec").(fields)
	if template == nil {
		return failed("ArtifactFailed", "this stand-in for Flux needs spec.chart").stalls()
	}
	namespace, name := chartOf(o)
	chart := &object{Object: fields{"apiVersion": helmCharts.GroupVersion().String(), "kind": helmCharts.Kind, "metadata": fields{"namespace": namespace, "name": name},
		"spec": fields{"chart": textAt(template, "chart"), "version": cmp.Or(textAt(template, "version"), "*"), "interval": textAt(o.Object, "spec", "interval"),
			"sourceRef": fields{"kind": textAt(template, "sourceRef", "kind"), "name": textAt(template, "sourceRef", "name")}}}}
	err := c.API.Apply(chart)
	if err == nil {
		chart, err = c.API.Get(helmCharts, namespace, name)
	}
	if err != nil {
		return failed("ArtifactFailed", "failed to reconcile HelmChart '%s/%s': %v", namespace, name, err).retried()
	}
	result := deploy(o, textAt(template, "chart"), revisionOf(chart))
	if ready := readiness(chart); ready["status"] != "True" {
		result = failed("SourceNotReady", "HelmChart '%s/%s' is not ready: %s", namespace, name, cmp.Or(textAt(ready, "message"), "latest generation of object has not been reconciled"))
		result.status = fields{}
	}
	result.status["helmChart"] = namespace + "/" + name
	return result
}

// deploy adds to the history, which is newest first, if the chart or the values have changed.
func deploy(o *object, chart, version string) outcome {
	newest := fields{"name": cmp.Or(textAt(o.Object, "spec", "releaseName"), o.GetName()), "namespace": cmp.Or(textAt(o.Object, "spec", "targetNamespace"), o.GetNamespace()),
		"chartName": chart, "chartVersion": version, "status": "deployed", "version": int64(1),
		"configDigest": digestOf(valueAt(o.Object, "spec", "values")), "digest": digestOf(chart + version), "firstDeployed": timestamp(time.Now()), "lastDeployed": timestamp(time.Now())}
	history := itemsAt(o.DeepCopy().Object, "status", "history")
	switch {
	case len(history) == 0:
		history = []fields{newest}
	case history[0]["chartName"] != chart || history[0]["chartVersion"] != version || history[0]["configDigest"] != newest["configDigest"]:
		number, _ := history[0]["version"].(int64)
		newest["version"], history[0]["status"] = number+1, "superseded"
		newest["firstDeployed"], history = history[0]["firstDeployed"], []fields{newest, history[0]}
	}
	reason, verb := "InstallSucceeded", "install"
	if len(history) > 1 {
		reason, verb = "UpgradeSucceeded", "upgrade"
	}
	return succeeded(reason, fields{"history": history, "lastAttemptedRevision": version},
		"Helm %s succeeded for release %s/%s.v%d with chart %s@%s", verb, newest["namespace"], newest["name"], history[0]["version"], chart, version)
}

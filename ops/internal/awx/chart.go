package awx

import (
	"cmp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
	"github.com/k3deck/k3deck/ops/report"
)

// The community's chart numbers itself from 3.0.0 on. Before, it had the operator's number, as the fork's has.
const (
	newestChart = "3.2.1"
	// chartWithContainers is the first that has containersKey.
	chartWithContainers = "3.1.0"
	containersKey       = "operator-controller-containers"
)

func isChartValues(values yamlfile.Node) bool {
	return values.Get("AWX").IsMap() || values.Get(containersKey).IsMap()
}

// chart is what a HelmRelease says beside its values.
type chart struct {
	project, version string
	// values is as kustomize left them, patches included.
	values map[string]any
	doc    yamlfile.Node
}

func (r *reader) readHelmRelease(manifest *unstructured.Unstructured, doc yamlfile.Node) error {
	name, values := kube.Text(manifest.Object, "spec", "chart", "spec", "chart"), doc.Get("spec", "values")
	if !strings.HasSuffix(name, "awx-operator") && !strings.HasSuffix(name, "ascender-operator") && !isChartValues(values) {
		return nil
	}
	c := &chart{project: cmp.Or(projectOf(name), ansible), version: kube.Text(manifest.Object, "spec", "chart", "spec", "version"), doc: doc}
	built, _, _ := unstructured.NestedFieldNoCopy(manifest.Object, "spec", "values")
	c.values, _ = built.(map[string]any)
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(c.version, "v")); err != nil {
		if c.version = ""; name != "" {
			r.setup.findings.Add(report.Error, "operator-latest", "", "the HelmRelease %s has no exact chart version, so a new chart brings a new operator, which upgrades AWX unasked", manifest.GetName()).
				At(doc.Get("spec", "chart", "spec", "version").Position()).Fix("set one, such as %s", newestChart)
		}
	}
	return r.readChart(values, "spec.values.", cmp.Or(kube.Text(manifest.Object, "spec", "targetNamespace"), manifest.GetNamespace()), c)
}

// readChart reads the values of the operator's chart. c is nil for a file of values alone.
func (r *reader) readChart(node yamlfile.Node, prefix, namespace string, c *chart) error {
	if c == nil {
		c = &chart{doc: node}
		c.values, _ = node.Any().(map[string]any)
	}
	settings, _ := c.values["AWX"].(map[string]any)
	o := &object{kind: "AWX", namespace: namespace, name: cmp.Or(kube.Text(settings, "name"), "awx"), prefix: prefix + "AWX.spec.",
		at: node.Get("AWX").Position(), nodes: []yamlfile.Node{node.Get("AWX", "spec")}}
	o.spec, _ = settings["spec"].(map[string]any)
	o.operator = r.chartOperator(c, node, prefix, o.likelyRelease())
	o.operator.namespace = namespace
	r.addOperator(o.operator)

	if !isOneOf(settings["enabled"], "true", "yes", "on") {
		if len(o.spec) > 0 {
			o.add(&r.setup.findings, report.Error, "ignored-field", "", "AWX.spec is ignored, as the chart makes no instance without AWX.enabled").Fix("set AWX.enabled: true")
		}
		return nil
	}
	if postgres, _ := settings["postgres"].(map[string]any); postgres["enabled"] == true && o.text("postgres_configuration_secret") == "" {
		o.externalDatabase = new(postgres["type"] != "managed")
	}
	return r.addObject(o, node.Get("AWX"))
}

func (r *reader) chartOperator(c *chart, node yamlfile.Node, prefix string, likely release) *operator {
	o := &operator{base: release{c.project, strings.TrimPrefix(c.version, "v")}}
	if c.version == "" {
		if c.project != "" {
			likely = release{c.project, projects[c.project].newest}
		}
		o = r.standInFor(likely)
	}
	if o.base.project == ansible && !older(c.version, "3.0.0") && c.version != "" {
		if o.base.version = projects[ansible].newest; older(newestChart, c.version) {
			o.base.version = ""
		}
	}
	o.at, o.env = c.doc.Position(), map[string]setting{}
	for _, unread := range []struct {
		node yamlfile.Node
		what string
	}{{c.doc.Get("spec", "valuesFrom"), "valuesFrom"}, {node.Get("operator-controller", "spec", "template", "spec", "containers"), "the list of containers in operator-controller"}} {
		if len(unread.node.Items()) > 0 {
			o.partlyRead = true
			r.setup.findings.Add(report.Warning, "not-read", "", "%s is not read, and may set images too", unread.what).At(unread.node.Position()).Fix("check the cluster itself as well")
		}
	}

	stock := projects[o.base.project]
	o.manager, o.proxy = &ownImage{source: "default of the chart"}, &ownImage{source: "default of the chart"}
	if o.base.version != "" {
		o.manager.text = stock.image + ":" + o.base.version
	}
	if o.base.defaults("") != nil {
		if o.proxy.text = stock.proxy; c.version == "" || c.version == newestChart {
			o.proxy.text = strings.Replace(stock.proxy, deadProxy, liveProxy, 1)
		}
	}
	if o.base.project != ansible || older(c.version, chartWithContainers) {
		return o
	}
	overrides, _ := c.values[containersKey].(map[string]any)
	containers := map[string]*ownImage{"awx-manager": o.manager, proxyContainer: o.proxy}
	for name, own := range containers {
		place := node.Get(containersKey, name, "image")
		if text := kube.Text(overrides, name, "image"); text != "" {
			own.setting, own.source = setting{text, place.Position()}, prefix+containersKey+"."+name+".image"
			if o.assumed && own == o.manager { // the image says which it is
				o.assumed, o.base = false, o.release()
			}
		}
	}
	for name, own := range containers {
		if place := node.Get(containersKey, name, "image"); !o.assumed && !o.partlyRead || place.Exists() {
			own.write = writeWhole(place)
		}
	}
	manager, _ := overrides["awx-manager"].(map[string]any)
	for _, variable := range kube.Tables(manager, "env") {
		o.env[kube.Text(variable, "name")] = setting{text: kube.Text(variable, "value")}
	}
	o.placeVariables(node.Get(containersKey, "awx-manager"))
	return o
}

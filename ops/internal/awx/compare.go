package awx

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/report"
)

// evaluate applies the rules to the cluster's own objects, and puts what is rendered and running beside each image.
func (l *Live) evaluate() {
	for _, in := range l.instances {
		in.rendered = &defaults{images: map[string]string{}, environments: in.registered}
		for role, images := range in.renderedImages() {
			in.rendered.images[role] = images[0]
		}
		if set := in.database(); set != nil {
			in.rendered.postgres = number(majorInName, set.Name)
		}
	}
	l.check = Evaluate(&l.setup)
	for _, in := range l.instances {
		l.observeInstance(in)
	}
	for _, i := range l.check.images {
		if i.own != nil {
			i.Rendered = []string{i.Image}
			for _, pod := range l.namespaces[i.Instance].podsOf(l.deployments[i.operator].Spec.Selector) {
				for _, container := range pod.Spec.Containers {
					if isManager(container.Name) && i.Role == roleOperator || container.Name == proxyContainer && i.Role == roleProxy {
						i.runs(pod, container)
					}
				}
			}
		}
		i.Drift = i.drift()
	}
}

func (l *Live) observeInstance(in *instance) {
	row := func(pass func(*image) bool) *image {
		return first(l.check.images, func(i *image) bool { return i.object == in.object && pass(i) })
	}
	for role, images := range in.renderedImages() {
		if i := row(func(i *image) bool { return i.Role == role }); i != nil {
			i.Rendered = images
		} else if role == roleMetrics {
			i = in.newImage(first(instanceRules, func(r rule) bool { return r.role == role }))
			_ = i.set(images[0], "a CronJob that is left over", in.at, byObservation) // the API server took it
			i.Rendered, l.check.images = images, append(l.check.images, i)
			i.add(&l.check.findings, report.Warning, "leftover", "still runs on a schedule, as the operator does not delete its CronJobs when the spec turns them off").
				Fix("delete the CronJobs %s-metrics-utility-*", in.name)
		}
	}
	// undeclared is a job image that AWX has, and the spec has not.
	undeclared := func(e environment, source string) *image {
		i := in.newImage(jobRule)
		_ = i.set(e.image, source, in.at, byObservation) // one that is invalid shows as that
		i.Name, l.check.images = e.name, append(l.check.images, i)
		return i
	}
	for _, e := range in.registered {
		i := row(func(i *image) bool { return i.Role == roleJob && i.Name == e.name })
		if i == nil {
			i = undeclared(e, "the Secret "+in.name+"-app-credentials")
		}
		i.Rendered = []string{e.image}
	}
	for n := range in.ns.pods {
		pod := &in.ns.pods[n]
		if in.owns(pod) {
			in.eachImage(pod.Labels, &pod.Spec, func(role string, container corev1.Container) {
				row(func(i *image) bool { return i.Role == role }).runs(pod, container)
			})
		}
		// A job's pod does not name its instance, so it goes to the namespace's first.
		if pod.Labels[jobLabel] == "" || finished(pod) || first(l.instances, func(other *instance) bool { return other.ns == in.ns }) != in {
			continue
		}
		worker := pod.Spec.Containers[0]
		i := row(func(i *image) bool {
			return i.Role == roleJob && slices.Contains(append(i.Rendered, i.Image), worker.Image)
		})
		if i == nil {
			i = undeclared(environment{image: worker.Image}, "a running job; added in AWX itself")
		}
		i.runs(pod, worker)
	}
}

// runs notes a container of the image, which may be nil.
func (i *image) runs(pod *corev1.Pod, container corev1.Container) {
	if i == nil || finished(pod) || pod.DeletionTimestamp != nil {
		return
	}
	i.Running = with(i.Running, container.Image)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		// Without a name before it, it is the digest of the image's configuration, which cannot be pulled.
		if _, digest, named := strings.Cut(status.ImageID, "@"); named && status.Name == container.Name {
			i.RunningDigests = with(i.RunningDigests, digest)
		}
	}
}

// drift is judged from references alone. A node may report another digest for the same image.
func (i *image) drift() string {
	if i.Image == "" || i.invalid {
		return ""
	}
	if other := first(i.Rendered, func(image string) bool { return !sameImage(image, i.Image) }); other != "" {
		return "the operator's workloads have " + short(other)
	}
	if other := first(i.Running, func(image string) bool { return !sameImage(image, i.Image) }); other != "" {
		return "a pod still has " + short(other)
	}
	return ""
}

// Compare evaluates what is declared, with what the cluster can add to it. live may be nil.
func Compare(declared *Setup, live *Live) *Check {
	if live == nil {
		return Evaluate(declared)
	}
	for _, o := range declared.objects {
		in := live.find(o)
		if in == nil {
			continue
		}
		if o.operator.assumed && in.operator.manager != nil {
			o.operator = in.operator
		}
		if o.operator.release() == in.operator.release() {
			o.rendered = in.rendered
		}
		if named := o.text("postgres_configuration_secret"); named == "" || named == in.text("postgres_configuration_secret") {
			o.externalDatabase = cmp.Or(o.externalDatabase, in.externalDatabase)
		}
	}
	c := Evaluate(declared)
	c.live = live
	for _, i := range c.images {
		if i.inCluster = first(live.check.images, func(other *image) bool { return live.matches(i, other) }); i.inCluster != nil {
			i.compare(declared.keepsDigests)
		}
	}
	return c
}

func (l *Live) matches(declared, other *image) bool {
	if declared.Role != other.Role || declared.Name != other.Name {
		return false
	}
	if declared.own != nil {
		return other.operator == l.operatorIn(declared.Instance)
	}
	in := l.find(declared.object)
	return in != nil && in.object == other.object
}

func (i *image) compare(keepsDigest bool) {
	live := i.inCluster
	i.Rendered, i.Running, i.RunningDigests, i.Drift = live.Rendered, live.Running, live.RunningDigests, live.Drift
	switch {
	case i.Image == "" || i.invalid || sameImage(i.Image, live.Image):
	case keepsDigest && i.declared.Digest == "" && sameTag(i.declared, live.declared):
		i.Image, i.Pin, i.Source = withDigest(i.declared, live.declared.Digest).String(), live.Pin, i.Source+", with the cluster's digest"
	default:
		i.Drift = "the cluster asks for " + cmp.Or(short(live.Image), "no valid image")
	}
}

// inCluster opens a finding on the cluster's own object, where something else is declared.
const inCluster = "in the cluster, "

// AddCluster adds the faults of the cluster's own objects, and the drift. With all, it also lists what nothing declares.
func (c *Check) AddCluster(all bool) {
	if c.live == nil {
		return
	}
	covered := func(o *object) bool {
		return slices.ContainsFunc(c.setup.objects, func(declared *object) bool { in := c.live.find(declared); return in != nil && in.object == o })
	}
	var rest []*image
	for _, i := range c.live.check.images {
		matched := slices.ContainsFunc(c.images, func(declared *image) bool { return declared.inCluster == i })
		if !matched && (all || i.object != nil && covered(i.object)) {
			rest = append(rest, i)
		}
	}
	c.images = append(c.images, rest...)
	for _, f := range c.live.check.findings {
		said := slices.ContainsFunc(c.findings, func(own report.Finding) bool { return own.Message == f.Message })
		concerns := slices.ContainsFunc(c.live.instances, func(in *instance) bool { return covered(in.object) && strings.HasPrefix(f.Message, in.id()+": ") })
		if !said && (all || concerns) {
			if !c.setup.Empty() {
				f.Message = inCluster + f.Message
			}
			c.findings = append(c.findings, f)
		}
	}
	if all {
		c.setup = &Setup{objects: slices.Concat(c.setup.objects, slices.DeleteFunc(slices.Clone(c.live.setup.objects), covered))}
	}
	c.reportDrift()
}

func (c *Check) reportDrift() {
	unrecorded, unapplied := 0, []string(nil)
	for _, i := range c.images {
		if i.Image != i.Declared && i.origin != byApp {
			unrecorded++
		}
		switch {
		case i.Drift == "":
		case i.inCluster != nil && i.Drift != i.inCluster.Drift:
			unapplied = with(unapplied, i.Role)
		default:
			i.add(&c.findings, report.Error, "drift", "should be %s, but %s", short(i.Image), i.Drift).Fix("wait for the operator or the rollout; if it stays, run `k3deck awx doctor`")
		}
	}
	if len(unapplied) > 0 {
		c.findings.Add(report.Error, "not-applied", "", "the cluster does not have these images as they are declared: %s", strings.Join(unapplied, ", ")).
			Fix("apply what is declared, or declare what the cluster has")
	}
	if unrecorded > 0 {
		c.findings.Add(report.Note, "unrecorded-pins", "", "%s", unrecordedPins(unrecorded)).Fix("`k3deck awx pin --write` records them")
	}
}

func unrecordedPins(count int) string {
	return fmt.Sprintf("the inventory lacks the digest of %d of AWX's images, so a new cluster may get others", count)
}

// keptMark is on an AWX object that k3deck has applied. It lists the image fields that it took over, and that the inventory does not name.
const keptMark = "k3deck.io/kept-images.v1"

// keep takes over the images that the cluster's object names and the inventory does not. One that k3deck itself put there is not among them.
func (o *object) keep(in *instance) {
	marked, applied := in.manifest.GetAnnotations()[keptMark]
	theirs := in.images(&finding.List{})
	ours := o.images(&finding.List{})
	for _, r := range append(slices.Clone(instanceRules), jobRule) {
		if o.spec[r.field] != nil || o.spec[r.version] != nil || applied && !slices.Contains(strings.Split(marked, ","), r.field) {
			continue
		}
		live := slices.DeleteFunc(slices.Clone(theirs), func(i *image) bool {
			return i.Role != r.role || i.invalid || i.origin != bySpec && i.origin != byVariable
		})
		differs := slices.ContainsFunc(live, func(i *image) bool {
			return !slices.ContainsFunc(ours, func(own *image) bool {
				return own.Role == i.Role && own.Name == i.Name && sameTag(own.declared, i.declared)
			})
		})
		if differs {
			o.kept = append(o.kept, r.field)
			for _, i := range live {
				i.putInto(o.spec, i.target())
			}
		}
	}
}

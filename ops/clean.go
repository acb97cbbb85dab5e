package ops

import (
	"slices"

	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// Everything that leaves this package passes through here. Prose is masked;
// names are only made printable, as programs match on them.

func (s *Session) clean(texts ...*string) {
	for _, text := range texts {
		*text = s.secrets.Clean(*text)
	}
}

func printable(names ...*string) {
	for _, name := range names {
		*name = secret.Printable(*name)
	}
}

// cleanedError has a masked text, and still matches its cause in errors.Is and errors.As.
type cleanedError struct {
	text  string
	cause error
}

func (e *cleanedError) Error() string { return e.text }
func (e *cleanedError) Unwrap() error { return e.cause }

func (s *Session) cleanError(err error) error {
	if err == nil {
		return nil
	}
	return &cleanedError{text: s.secrets.Clean(err.Error()), cause: err}
}

// cleanFindings also puts the gravest first, and never returns nil, so that JSON has [].
func (s *Session) cleanFindings(findings []report.Finding) []report.Finding {
	cleaned := append([]report.Finding{}, findings...)
	for i := range cleaned {
		s.clean(&cleaned[i].Message, &cleaned[i].Fix)
		printable(&cleaned[i].Node, &cleaned[i].File)
		cleaned[i].Choices = cleanChoices(cleaned[i].Choices)
		for j := range cleaned[i].Nodes {
			printable(&cleaned[i].Nodes[j])
		}
	}
	order := []report.Severity{report.Error, report.Warning, report.Note}
	slices.SortStableFunc(cleaned, func(a, b report.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return cleaned
}

func (s *Session) cleanPlan(plan report.Plan) report.Plan {
	printable(&plan.Cluster, &plan.Operation)
	for i := range plan.Steps {
		step := &plan.Steps[i]
		s.clean(&step.Title, &step.Diff)
		printable(&step.ID, &step.Node, &step.Subject)
	}
	for i := range plan.Route {
		printable(&plan.Route[i].Version, &plan.Route[i].Before)
	}
	for i := range plan.Losses {
		s.clean(&plan.Losses[i])
	}
	plan.Findings = s.cleanFindings(plan.Findings)
	return plan
}

func (s *Session) cleanStatus(status report.Status) report.Status {
	for i := range status.Nodes {
		node := &status.Nodes[i]
		s.clean(&node.Error, &node.Note)
		printable(&node.Name, &node.Address, &node.Service, &node.Version, &node.NodeName)
	}
	status.Findings = s.cleanFindings(status.Findings)
	return status
}

// cleanEach returns a cleaned copy, which is never nil.
func cleanEach[T any](items []T, clean func(*T)) []T {
	items = append([]T{}, items...)
	for i := range items {
		clean(&items[i])
	}
	return items
}

func (s *Session) cleanCilium(cluster string, status report.Cilium) report.Cilium {
	prose := func(text *string) { s.clean(text) }
	status.Cluster, status.Findings = cluster, s.cleanFindings(status.Findings)
	printable(&status.Cluster, &status.Version, &status.Namespace, &status.IPAM)
	status.Components = cleanEach(status.Components, func(c *report.CiliumComponent) {
		printable(&c.Pod)
		c.Problems, c.Images = cleanEach(c.Problems, prose), cleanEach(c.Images, func(i *report.CiliumImage) { printable(&i.Image) })
	})
	status.Nodes = cleanEach(status.Nodes, func(n *report.CiliumNode) {
		printable(&n.Name, &n.Pod, &n.Version)
		n.Message, n.Problems = s.secrets.Clean(n.Message), cleanEach(n.Problems, prose)
	})
	status.Pools = cleanEach(status.Pools, func(p *report.CiliumPool) {
		printable(&p.Name, &p.Available)
		p.Problem, p.Blocks = s.secrets.Clean(p.Problem), cleanEach(p.Blocks, prose)
	})
	status.Addresses = cleanEach(status.Addresses, func(a *report.CiliumAddress) { printable(&a.Service, &a.Address, &a.Node) })
	return status
}

func (s *Session) cleanRevision(r *report.Revision) {
	s.clean(&r.Description, &r.Chart) // a chart may be named by a signed address
	printable(&r.State, &r.Version, &r.AppVersion)
}

func (s *Session) cleanRelease(r *report.Release) {
	s.cleanRevision(&r.Revision)
	s.clean(&r.Error)
	printable(&r.Name, &r.Namespace)
}

func (s *Session) cleanReleases(releases report.Releases) report.Releases {
	return report.Releases{Releases: cleanEach(releases.Releases, s.cleanRelease), Findings: s.cleanFindings(releases.Findings)}
}

func (s *Session) cleanReleaseDetail(detail report.ReleaseDetail, showSecrets bool) report.ReleaseDetail {
	s.cleanRelease(&detail.Release)
	if printable(&detail.Values); !showSecrets {
		s.clean(&detail.Values)
	}
	detail.History = cleanEach(detail.History, s.cleanRevision)
	return detail
}

// cleanAWX takes a valid reference for a name.
func (s *Session) cleanAWX(cluster string, check report.AWX, more []report.Finding) report.AWX {
	name := func(text *string) { printable(text) }
	check.Cluster, check.Findings = secret.Printable(cluster), s.cleanFindings(slices.Concat(more, check.Findings))
	check.Instances = cleanEach(check.Instances, func(in *report.AWXInstance) { printable(&in.Name, &in.Operator, &in.Version, &in.URL) })
	check.Images = cleanEach(check.Images, func(i *report.AWXImage) {
		s.clean(&i.Drift, &i.Containers)
		i.Findings = s.cleanFindings(i.Findings)
		if printable(&i.Image, &i.Declared, &i.Source, &i.Instance, &i.Name, &i.File, &i.TagDigest); i.State == "invalid" {
			s.clean(&i.Image, &i.Declared)
		}
		i.Rendered, i.Running, i.RunningDigests, i.Platforms = cleanEach(i.Rendered, name), cleanEach(i.Running, name), cleanEach(i.RunningDigests, name), cleanEach(i.Platforms, name)
	})
	return check
}

func (s *Session) cleanPins(pins report.AWXPins, more []report.Finding) report.AWXPins {
	pins.Findings = s.cleanFindings(slices.Concat(more, pins.Findings))
	pins.Pins = cleanEach(pins.Pins, func(p *report.AWXPin) { printable(&p.Instance, &p.Name, &p.From, &p.To) })
	pins.Files = cleanEach(pins.Files, func(f *report.FileDiff) { f.File, f.Diff = secret.Printable(f.File), s.secrets.Clean(f.Diff) })
	return pins
}

func (s *Session) cleanFlux(cluster string, status report.Flux) report.Flux {
	status.Cluster, status.Findings = cluster, s.cleanFindings(status.Findings)
	printable(&status.Cluster, &status.Version)
	status.Controllers = cleanEach(status.Controllers, func(c *report.FluxController) { s.clean(&c.Error) })
	status.Objects = cleanEach(status.Objects, func(o *report.FluxObject) {
		s.clean(&o.Source, &o.Message, &o.Error)
		printable(&o.Revision, &o.Path)
	})
	return status
}

func (s *Session) cleanSummary(summary *report.RunSummary) {
	s.clean(&summary.Text)
	printable(&summary.ID, &summary.Cluster, &summary.Operation)
}

func (s *Session) cleanEvents(events []report.Event) []report.Event {
	events = slices.Clone(events)
	for i := range events {
		event := &events[i]
		s.clean(&event.Text)
		printable(&event.Node, &event.Subject, &event.Step, &event.Stage, &event.Cluster, &event.Run)
		if event.Question != nil {
			question := *event.Question
			s.clean(&question.Text)
			question.Choices, event.Question = cleanChoices(question.Choices), &question
		}
	}
	return events
}

func cleanChoices(choices []report.Choice) []report.Choice {
	choices = slices.Clone(choices)
	for i := range choices {
		printable(&choices[i].ID, &choices[i].Label)
	}
	return choices
}

package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/awx"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// AWXPinRequest asks that every image be named by its digest, in the files or the inventory.
type AWXPinRequest struct {
	AWXSource
	// Update moves every pin to what its tag names now. Without it, pins stay, and an image that runs is pinned as it runs.
	Update bool
}

// AWXPins is a change to the user's files, bound to them as they were read.
type AWXPins struct {
	session *Session
	pins    *awx.Pins
	shown   report.AWXPins
	// inventory is set if the change is to that.
	inventory *awxInput
}

// PlanAWXPins looks the digests up, and works out the edits. It writes nothing.
func (s *Session) PlanAWXPins(ctx context.Context, request AWXPinRequest) (*AWXPins, error) {
	in, err := s.openAWX(ctx, request.AWXSource)
	defer in.close()
	p := &AWXPins{session: s}
	options := awx.PinOptions{Registry: in.cluster.Registry, Platforms: in.platforms, Update: request.Update, Live: in.live}
	switch {
	case err != nil:
	case len(request.Files) > 0:
		p.pins, err = in.files.Pin(ctx, options)
	case in.wanted == nil:
		err = fmt.Errorf("%s, so there is nothing to write to; name the files that AWX was installed from with -f", in.undeclared())
	default:
		if p.pins, p.inventory = in.wanted.Pin(ctx, s.options.Inventory.Dir, options), in; len(p.pins.Changes) > 0 {
			s.noteSharedAWX(in.name, &in.findings)
		}
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, s.cleanError(err)
	}
	p.shown = s.cleanPins(p.pins.Report, in.findings)
	return p, nil
}

// noteSharedAWX warns if other clusters read the variable from the same place.
func (s *Session) noteSharedAWX(name string, findings *finding.List) {
	fleet := s.fleet.Load()
	own, err := fleet.Cluster(name)
	if err != nil {
		return
	}
	at := own.Var(awx.Variable).Position()
	var others []string
	for _, cluster := range fleet.Clusters {
		if cluster != own && cluster.Err == nil && cluster.Var(awx.Variable).Position() == at {
			others = append(others, cluster.Name)
		}
	}
	if len(others) > 0 {
		findings.Add(report.Warning, "shared-variable", "", "%s of %s is read from here too, and gets the same pins at its next apply", awx.Variable, strings.Join(others, " and ")).
			At(at).Fix("to keep them apart, give each cluster a variable of its own")
	}
}

// Report describes the change.
func (p *AWXPins) Report() report.AWXPins { return p.shown }

// Refusal says why the change cannot be written, or is nil.
func (p *AWXPins) Refusal() error {
	switch i := slices.IndexFunc(p.shown.Findings, func(f report.Finding) bool { return f.Severity == report.Error }); {
	case i >= 0:
		return fmt.Errorf("nothing was written: %s", strings.TrimPrefix(p.shown.Findings[i].Place()+": "+p.shown.Findings[i].Message, ": "))
	case p.pins.ToStdin():
		return errors.New("what came from stdin cannot be written back, so nothing was written; name the file with -f")
	case len(p.pins.Changes) > 0:
		return p.session.refuseToWrite()
	}
	return nil
}

func (s *Session) refuseToWrite() error {
	if s.options.ReadOnly {
		return errors.New("k3deck is in read-only mode; start it without --readonly to write files")
	}
	return nil
}

// Write changes every file or none. It refuses if one has changed since it was read. The session then has the new inventory.
func (p *AWXPins) Write() error {
	if err := p.Refusal(); err != nil || len(p.pins.Changes) == 0 {
		return err
	}
	if p.inventory == nil {
		return p.session.cleanError(localfile.EditAll(p.pins.Changes, nil))
	}
	return p.session.cleanError(p.session.recordPins(p.pins, p.inventory.name))
}

// recordPins reads the inventory back, and takes the edit back unless every pin holds.
func (s *Session) recordPins(pins *awx.Pins, name string) error {
	var fleet *inventory.Fleet
	err := localfile.EditAll(pins.Changes, func() (err error) {
		var cluster *inventory.Cluster
		var wanted *awx.Wanted
		if fleet, err = inventory.Load(s.options.Inventory); err == nil {
			cluster, err = fleet.Cluster(name)
		}
		if err == nil {
			wanted, err = s.decodeAWX(cluster)
		}
		if errors.Is(err, inventory.ErrNeedsFacts) { // it was so before, and the edit has been read back as YAML
			return nil
		} else if err == nil && wanted != nil {
			err = pins.Verify(wanted.Setup(nil))
		}
		if err != nil {
			return fmt.Errorf("the pins were taken out again: %w", err)
		}
		return nil
	})
	if err == nil {
		s.setFleet(fleet)
	}
	return err
}

// planRecord offers to write the digests that an apply leaves in the cluster into the inventory.
func (s *Session) planRecord(d *draft, wanted *awx.Wanted, planned awx.Planned, chosen bool) {
	pins, message := wanted.Unrecorded(planned, s.options.Inventory.Dir)
	at := d.target.Var(awx.Variable).Position()
	switch {
	case pins == nil:
	case len(pins.Changes) == 0:
		for _, f := range pins.Report.Findings {
			if f.Severity == report.Error {
				d.findings.Add(finding.ErrorIf(chosen), "unrecorded-pins", "", "%s, and k3deck cannot write them: %s", message, f.Message).At(at).Fix("%s", f.Fix)
			}
		}
	case !chosen:
		d.findings.Add(report.Note, "unrecorded-pins", "", "%s", message).At(at).Offer(awx.Record)
	default:
		s.noteSharedAWX(d.target.Name, &d.findings)
		file := pins.Report.Files[0]
		diff := "  " + file.File + ":\n"
		for _, line := range slices.Collect(strings.Lines(file.Diff))[2:] {
			if line[0] == '+' || line[0] == '-' { // a plan's diff has a space after the sign
				diff += line[:1] + " " + line[1:]
			}
		}
		step := run.Step{Name: "images", Title: "Write the digests into the inventory", Diff: diff,
			Do: func(context.Context, *run.Task) error { return s.recordPins(pins, d.target.Name) }}
		d.phases = append(d.phases, run.Phase{Stage: "inventory", NeedsAll: true, Lanes: []run.Lane{{Subject: awx.Stage, Steps: []run.Step{step}}}})
	}
}

package awx

import (
	"context"
	"slices"

	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

// Pin works out the edits to the inventory. dir is where the paths in its positions start.
func (w *Wanted) Pin(ctx context.Context, dir string, options PinOptions) *Pins {
	c := Compare(w.Setup(options.Live), options.Live)
	return w.edit(c.setup, dir, func() *Pins { return options.decide(ctx, c) })
}

// Unrecorded is the edits that write a plan's digests into the inventory, with a sentence on them. It is nil if there are none.
func (w *Wanted) Unrecorded(planned Planned, dir string) (_ *Pins, message string) {
	if planned.check == nil || !slices.ContainsFunc(planned.check.images, (*image).changes) {
		return nil, ""
	}
	pins := w.edit(planned.check.setup, dir, func() *Pins { return pinsOf(planned.check, nil) })
	return pins, unrecordedPins(len(pins.images))
}

func (w *Wanted) edit(setup *Setup, dir string, decide func() *Pins) *Pins {
	file, err := w.open(setup, dir)
	pins := decide()
	if err != nil && len(pins.images) > 0 {
		pins.block(err)
	} else {
		pins.edit(map[*yamlfile.File]string{file: localfile.Resolve(w.variable.Position().File, dir)})
	}
	return pins
}

// open finds the variable in its file, and tells the Setup where each pin goes.
func (w *Wanted) open(setup *Setup, dir string) (file *yamlfile.File, err error) {
	at := w.variable.Position()
	raw, err := yamlfile.Read(localfile.Resolve(at.File, dir))
	if err == nil {
		file, err = yamlfile.Parse(at.File, raw)
	}
	var node yamlfile.Node
	if err == nil {
		node = file.Find(Variable, at.Line)
	}
	op := setup.operators[0]
	op.manager.write, op.proxy.write = writeWhole(node.Get("operator_image")), writeWhole(node.Get("proxy_image"))
	setup.objects[0].nodes = []yamlfile.Node{node.Get("spec")}
	if err != nil || !node.IsMap() {
		return nil, w.variable.Errorf("write the pins there yourself, or move it to a YAML file, and keep only its secrets in a vault",
			"it is not a mapping in a plain YAML file, so k3deck cannot write to it")
	}
	return file, nil
}

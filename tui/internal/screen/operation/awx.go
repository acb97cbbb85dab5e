package operation

import (
	"errors"
	"slices"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/awx"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
)

func onAWX() []Operation {
	return []Operation{
		{Name: "awx check", About: "the images, also of your own files", Tab: "AWX", Form: checkAWX},
		{Name: "awx pin", About: "digests, also in your own files", Tab: "AWX", Action: "pin", Form: pinAWX},
		{Name: "awx doctor", About: "what is wrong, and its fix", Tab: "AWX", Action: "doctor", Screen: func(t Target) screen.Screen { return awx.Doctor(t.Env, t.Cluster) }},
		{Name: "awx password", About: "the first administrator's", Tab: "AWX", Action: "password", Form: awxPassword},
		{Name: "awx export", About: "write the manifests for GitOps", Tab: "AWX", Action: "export", Form: exportAWX},
	}
}

func (t Target) awxSource(source *ops.AWXSource) []dialog.Field {
	source.Cluster = t.Cluster
	return []dialog.Field{
		checked(list("--file", &source.Files, "Files or folders, in place of the inventory's awx."), func(string) error {
			if slices.Contains(source.Files, "-") {
				return errors.New("the UI has no standard input; name a file")
			}
			return nil
		}),
		text("CLUSTER", &source.Cluster, "The cluster to compare with. Erase it to read files alone."),
		text("--operator", &source.Operator, "For files that hold no operator, such as awx@2.19.1."),
		text("--registries", &source.Registries, "First ask the mirrors of this registries.yaml."),
		list("--platform", &source.Platforms, "OS/ARCH that every image must cover."),
		noLive(&source.NoLive),
	}
}

func noLive(on *bool) dialog.Field { return toggle("--no-live", on, "Do not read the cluster.") }

func checkAWX(t Target) *dialog.Form {
	var r ops.AWXCheckRequest
	var require string
	return opening("check", func() screen.Screen {
		r.RequireDigest = report.Pin(require) == report.PinDigest
		return awx.Check(t.Env, r)
	}, append(t.awxSource(&r.AWXSource),
		toggle("--offline", &r.Offline, "Ask no registry and no cluster."),
		checked(text("--require", &require, "The weakest pin that passes: digest, or by default tag."), func(typed string) error {
			if pin := report.Pin(typed); pin != report.PinDigest && pin != report.PinTag {
				return errors.New("use digest or tag")
			}
			return nil
		}))...)
}

func pinAWX(t Target) *dialog.Form {
	var r ops.AWXPinRequest
	return opening("see the edits", func() screen.Screen { return awx.PinSource(t.Env, r) },
		append(t.awxSource(&r.AWXSource), toggle("--update", &r.Update, "Move every pin to what its tag names now."))...)
}

func awxPassword(t Target) *dialog.Form {
	var instance string
	return &dialog.Form{Action: "go on", Then: func() screen.Next { return screen.Next{Dialog: awx.Password(t.Env, t.Cluster, instance)} },
		Fields: []dialog.Field{text("--instance", &instance, "[NAMESPACE/]NAME, if there are several.")}}
}

func exportAWX(t Target) *dialog.Form {
	r := ops.AWXExportRequest{Cluster: t.Cluster}
	return opening("write the files", func() screen.Screen { return awx.ExportTo(t.Env, r) },
		required(text("--output-dir", &r.Dir, "The folder. An earlier export there is replaced, and nothing else.")), noLive(&r.NoLive))
}

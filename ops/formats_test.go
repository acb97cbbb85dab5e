package ops

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// The fixture is a server's disk as format 1 leaves it. It must never be edited:
// nodes like it exist.
func TestNodeOfFormat1(t *testing.T) {
	inWorld(t, "s1", func(w *world) {
		host, disk := w.host("s1"), os.DirFS("testdata/node-format-1")
		load := func() {
			w.check(fs.WalkDir(disk, ".", func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				data, err := fs.ReadFile(disk, path)
				host.SetFile("/"+path, string(data))
				return err
			}))
		}
		load()
		w.playbook("s1", "", "server")
		load()
		w.vars("k3s_config: {disable: traefik}\nk3s_env: {GOGC: 50}\nk3s_registries: {mirrors: {docker.io: {endpoint: ['https://mirror.example.com']}}}")
		plan := w.plan(ApplyRequest{})
		w.expectSteps(plan)
		w.expectFinding(plan.Report().Findings, report.Note, "unlisted-setting", "disable: servicelb")

		// The simulated cluster has a CA of its own, which is checked only of a snapshot that is whole.
		w.expectBlocked(w.planRestore(RestoreRequest{}), "snapshot", "before is another cluster's")

		w.vars("") // what it wrote is still known to be its own
		plan = w.plan(ApplyRequest{})
		w.expectText(plan.Report().Steps[0].Diff, "- disable: traefik", "- mirrors:", "- GOGC=50")
		w.expectError(w.run(plan), "ops@laptop (apply) has held") // virtual time starts in 2000
		<-time.After(time.Minute)
		w.check(w.run(w.planDestroy(DestroyRequest{})))
		if fstab := host.File("/etc/fstab"); !strings.Contains(fstab, "\n/swap.img") {
			t.Errorf("fstab is:\n%s", fstab)
		}
	})
}

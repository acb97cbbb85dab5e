package flux

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
)

// If they did not read back, every plan would commit.
func TestSettingsReadBackFromWhatTheyMade(t *testing.T) {
	for version, events := range map[string]string{"v2.7.0": "notification-controller.gitops.svc.corp.internal./", "v2.7.5": "notification-controller.$(RUNTIME_NAMESPACE).svc.corp.internal./"} {
		dir := t.TempDir()
		for _, name := range []string{archiveName, "flux_" + version[1:] + "_checksums.txt"} {
			data, _ := fluxstandin.Asset(version, name)
			check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		wanted := settings{version: version, components: allComponents, tolerations: []string{"a.example.com/b", "c"}, registry: "r.example.com:5000/flux", pullSecret: "pull", logLevel: "error", clusterDomain: "corp.internal"}
		text, err := Cluster{}.generate(t.Context(), &Wanted{source: dir}, "gitops", wanted)
		check(t, err)
		objects, err := parseManifests(componentsFile, text)
		if check(t, err); !reflect.DeepEqual(objects.settings(), &wanted) || !strings.Contains(text, "--events-addr=http://"+events) {
			t.Errorf("%s reads back as %+v, or does not send events to %s", version, objects.settings(), events)
		}
	}
}

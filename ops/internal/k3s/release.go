package k3s

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fetch"
	"github.com/k3deck/k3deck/ops/internal/localfile"
)

// The places where the k3s project publishes.
const (
	projectURL, releasePath = "https://github.com/k3s-io/k3s", "/releases/download"
	updateURL, channelPath  = "https://update.k3s.io", "/v1-release/channels"
	defaultInstallerURL     = "https://get.k3s.io"
)

// binaryNames maps an architecture to its asset.
var binaryNames = map[string]string{"amd64": "k3s", "arm64": "k3s-arm64", "arm": "k3s-armhf"}

var (
	channelName = regexp.MustCompile(`^(stable|latest|testing|v1\.\d+)$`)
	sha256Text  = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Source is where the inventory gets k3s from.
type Source struct {
	// Version is an exact version, a channel, or empty.
	Version   string
	versionAt inventory.Position

	releaseURL, installerURL, channelURL string
	installerSHA256                      string
	airgapDir                            string
	airgapAt                             inventory.Position
}

// DecodeSource reads the cluster's variables.
func DecodeSource(cluster *inventory.Cluster) (source Source, err error) {
	version, airgap, pin := VersionVariable(cluster), FirstSet(cluster, airgapNames...), cluster.Var("k3s_installer_sha256")
	source.versionAt, source.airgapAt = version.Position(), airgap.Position()
	text := func(variable inventory.Value) string {
		value, textErr := variable.Text()
		err = cmp.Or(err, textErr)
		return strings.TrimSpace(value)
	}
	address := func(name string) string {
		value := text(cluster.Var(name))
		if parsed, parseErr := url.Parse(value); value != "" && (parseErr != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
			err = cmp.Or(err, cluster.Var(name).Errorf("start it with https://", "is not an HTTP address"))
		}
		return strings.TrimSuffix(value, "/")
	}
	source.Version, source.installerSHA256 = text(version), strings.ToLower(text(pin))
	source.airgapDir = localfile.Resolve(text(airgap), cluster.Dir)
	source.releaseURL = cmp.Or(address("k3s_release_url"), cmp.Or(address("k3s_github_url"), projectURL)+releasePath)
	source.channelURL = cmp.Or(address("k3s_channel_url"), cmp.Or(address("k3s_api_url"), updateURL)+channelPath)
	if source.installerURL = address("k3s_installer_url"); source.airgapDir == "" {
		source.installerURL = cmp.Or(source.installerURL, defaultInstallerURL)
	}
	switch {
	case err != nil:
	case source.Version != "" && !isVersion(source.Version) && !channelName.MatchString(source.Version):
		err = version.Errorf("write it whole, as in v1.33.4+k3s1, or name a channel such as stable or v1.33", "is not a k3s version")
	case source.installerSHA256 != "" && !sha256Text.MatchString(source.installerSHA256):
		err = pin.Errorf("give the 64 hex digits that sha256sum prints", "is not a checksum")
	}
	return source, err
}

func (s Source) secrets() []string {
	return []string{urlPassword(s.releaseURL), urlPassword(s.installerURL), urlPassword(s.channelURL)}
}

// release is one version of k3s, resolved far enough to plan with.
type release struct {
	version   string
	installer string
	// binaries and images are by architecture. Their Path is not set.
	binaries, images map[string]fetch.Asset
}

func newRelease(version string) *release {
	return &release{version: version, binaries: map[string]fetch.Asset{}, images: map[string]fetch.Asset{}}
}

type resolver struct {
	Source
	fetcher *fetch.Fetcher
	relay   fetch.Relay
}

// resolve reads the small files of a release, so that a version that does not
// exist is refused before anything is changed. version may be a channel.
func (r resolver) resolve(ctx context.Context, version string, archs []string) (*release, error) {
	rel := newRelease(version)
	var err error
	if !isVersion(version) {
		if rel.version, err = r.channel(ctx, version); err != nil {
			return nil, err
		}
	}
	for _, arch := range archs {
		if err := r.addAssets(ctx, rel, arch); err != nil {
			return nil, err
		}
	}
	rel.installer, err = r.installer(ctx, rel.version)
	return rel, err
}

func (r resolver) channel(ctx context.Context, name string) (string, error) {
	fail := func(format string, args ...any) (string, error) {
		return "", &inventory.Error{Position: r.versionAt, Message: fmt.Sprintf(format, args...), Fix: "name an exact version, such as v1.33.4+k3s1"}
	}
	if r.airgapDir != "" {
		return fail("an air-gapped install cannot look up the channel %s", name)
	}
	target, err := r.fetcher.Redirect(ctx, r.channelURL+"/"+name, r.relay)
	if err != nil {
		return fail("cannot look up the channel %s: %v", name, err)
	}
	version, _ := url.PathUnescape(path.Base(strings.TrimSpace(target)))
	if !isVersion(version) {
		return fail("%s/%s does not lead to a k3s version", r.channelURL, name)
	}
	return version, nil
}

// locate returns an asset with its URL, or with its file in the air-gap folder.
func (r resolver) locate(version, name string) fetch.Asset {
	if r.airgapDir == "" {
		return fetch.Asset{URL: r.releaseURL + "/" + strings.ReplaceAll(version, "+", "%2B") + "/" + name}
	}
	if file := filepath.Join(r.airgapDir, version, name); isFile(file) {
		return fetch.Asset{File: file}
	}
	return fetch.Asset{File: filepath.Join(r.airgapDir, name)}
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func (r resolver) missing(file, what string) error {
	return &inventory.Error{Position: r.airgapAt, Message: "the air-gap folder has no " + file, Fix: "put " + what + " there"}
}

func (r resolver) read(ctx context.Context, asset fetch.Asset, what string) (string, error) {
	if asset.URL != "" {
		return r.fetcher.Text(ctx, asset.URL, r.relay)
	}
	if !isFile(asset.File) {
		return "", r.missing(asset.File, what)
	}
	data, err := os.ReadFile(asset.File)
	return string(data), err
}

func (r resolver) addAssets(ctx context.Context, rel *release, arch string) error {
	list := r.locate(rel.version, "sha256sum-"+arch+".txt")
	text, err := r.read(ctx, list, "that file of release "+rel.version)
	if refused := (*fetch.StatusError)(nil); errors.As(err, &refused) && refused.Code == http.StatusNotFound {
		return &inventory.Error{Position: r.versionAt, Message: fmt.Sprintf("there is no k3s %s for %s: %v", rel.version, arch, err), Fix: "check the version, and k3s_release_url"}
	}
	if err != nil {
		return withFix(err, "set a mirror in k3s_release_url, a proxy in k3s_env, or use k3s_airgap_dir")
	}
	sums := parseChecksums(text)
	verified := func(name string) (fetch.Asset, error) {
		asset := r.locate(rel.version, name)
		if asset.SHA256 = sums[name]; asset.SHA256 == "" {
			return asset, &inventory.Error{Message: fmt.Sprintf("%s%s has no checksum for %s", list.URL, list.File, name), Fix: "use the release's own checksum file; nothing unverified is installed"}
		}
		return asset, nil
	}
	if rel.binaries[arch], err = verified(binaryNames[arch]); err != nil || r.airgapDir == "" {
		return err
	}
	if file := rel.binaries[arch].File; !isFile(file) {
		return r.missing(file, "that file of release "+rel.version)
	}
	for _, extension := range []string{".tar.zst", ".tar.gz", ".tar"} {
		if name := "k3s-airgap-images-" + arch + extension; isFile(r.locate(rel.version, name).File) {
			rel.images[arch], err = verified(name)
			return err
		}
	}
	return nil
}

func withFix(err error, fix string) error {
	if placed := (*inventory.Error)(nil); errors.As(err, &placed) {
		return err
	}
	return &inventory.Error{Message: err.Error(), Fix: fix}
}

// parseChecksums matches whole names: "k3s" is also the start of every other.
func parseChecksums(text string) map[string]string {
	sums := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if fields := strings.Fields(line); len(fields) == 2 && sha256Text.MatchString(strings.ToLower(fields[0])) {
			sums[path.Base(strings.TrimPrefix(fields[1], "*"))] = strings.ToLower(fields[0])
		}
	}
	return sums
}

func (r resolver) installer(ctx context.Context, version string) (string, error) {
	asset := fetch.Asset{URL: r.installerURL}
	if asset.URL == "" {
		if asset = r.locate(version, "k3s-install.sh"); !isFile(asset.File) {
			asset = r.locate(version, "install.sh")
		}
	}
	text, err := r.read(ctx, asset, "the script from "+defaultInstallerURL)
	if err != nil {
		return "", withFix(err, "set a mirror in k3s_installer_url, a proxy in k3s_env, or use k3s_airgap_dir")
	}
	if sum := sha256.Sum256([]byte(text)); r.installerSHA256 != "" && hex.EncodeToString(sum[:]) != r.installerSHA256 {
		return "", withFix(fmt.Errorf("the installer %s%s has sha256 %x, not the one in k3s_installer_sha256", asset.URL, asset.File, sum), "read the new script, then pin it")
	}
	// A browser may have saved it with Windows line ends; a captive portal answers with a page.
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	needed := []string{"INSTALL_K3S_SKIP_DOWNLOAD", "INSTALL_K3S_SKIP_START"}
	if !strings.HasPrefix(text, "#!") || slices.ContainsFunc(needed, func(name string) bool { return !strings.Contains(text, name) }) {
		return "", withFix(fmt.Errorf("%s%s is not the k3s installer", asset.URL, asset.File), "check k3s_installer_url, and that no proxy answers in its place")
	}
	return text, nil
}

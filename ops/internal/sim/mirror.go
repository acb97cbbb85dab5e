package sim

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
	"github.com/k3deck/k3deck/ops/internal/charts"
	"github.com/k3deck/k3deck/ops/internal/fluxstandin"
)

// Installer is what the simulated release server gives for the official script.
const Installer = "#!/bin/sh\n# Simulated. Honours INSTALL_K3S_SKIP_DOWNLOAD and INSTALL_K3S_SKIP_START.\n"

// These releases have the right checksum and version, and crash when they start.
const (
	BadPatch      = "v1.33.5+k3s9"
	BadBeforeData = "v1.34.1+k3s9"
	// BadAfterData opens a server's datastore first.
	BadAfterData = "v1.34.2+k3s9"
)

var (
	releases = []string{"v1.31.9+k3s1", "v1.32.9+k3s1", "v1.33.4+k3s1", "v1.33.10+k3s1", "v1.33.13+k3s1", "v1.34.3+k3s1", "v1.35.0+k3s1",
		BadPatch, BadBeforeData, BadAfterData}
	channels = map[string]string{"stable": "v1.33.4+k3s1", "latest": "v1.34.3+k3s1",
		"v1.32": "v1.32.9+k3s1", "v1.33": "v1.33.13+k3s1", "v1.34": "v1.34.3+k3s1", "v1.35": "v1.35.0+k3s1"}
	binaries = map[string]string{"k3s": "amd64", "k3s-arm64": "arm64", "k3s-armhf": "arm"}
	machines = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm"}
)

var chartIndex = sync.OnceValue(charts.Index)

// mirror answers for every release, installer, channel, chart and operator URL, by its last segments.
type mirror struct {
	hiddenFromOperator bool
	corrupt            bool
	operatorRequests   []string
}

// HideMirror leaves the release server and the registries, but not their mirrors, reachable from the hosts only.
func (f *Fleet) HideMirror() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mirror.hiddenFromOperator = true
}

// CorruptMirror makes the release server's binaries and Flux's manifests differ from their checksums, or mends them.
func (f *Fleet) CorruptMirror(corrupt bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mirror.corrupt = corrupt
}

// OperatorRequests lists the paths that the operator's machine has asked for.
func (f *Fleet) OperatorRequests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.mirror.operatorRequests)
}

// Binary is the content of a simulated k3s program.
func Binary(version, arch string) string { return "k3s " + version + " " + arch + "\n" }

func checksum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (m *mirror) serve(address string) (status int, body, location string) {
	parsed, err := url.Parse(address)
	if err != nil {
		return http.StatusBadRequest, "", ""
	}
	name, parent := path.Base(parsed.Path), path.Base(path.Dir(parsed.Path))
	switch {
	case parsed.Path == "" || name == "install.sh":
		return http.StatusOK, Installer, ""
	case name == "index.yaml":
		return http.StatusOK, string(chartIndex()), ""
	case strings.HasSuffix(name, ".tgz"):
		for _, chart := range charts.Names() {
			version, named := strings.CutPrefix(strings.TrimSuffix(name, ".tgz"), chart+"-")
			if archive, exists := charts.Archive(chart, version); named && exists {
				return http.StatusOK, string(archive), ""
			}
		}
	case parent == "tags" && strings.HasSuffix(name, ".tar.gz"):
		for _, operator := range []string{"awx", "ascender"} {
			if archive, exists := awxstandin.Archive(operator, strings.TrimSuffix(name, ".tar.gz")); exists && strings.Contains(parsed.Path, "/"+operator+"-operator/") {
				return http.StatusOK, string(archive), ""
			}
		}
	case slices.Contains(fluxstandin.Versions, parent):
		if asset, exists := fluxstandin.Asset(parent, name); exists && m.corrupt && name == "manifests.tar.gz" {
			return http.StatusOK, "truncated", ""
		} else if exists {
			return http.StatusOK, string(asset), ""
		}
	case parent == "channels" && channels[name] != "":
		return http.StatusFound, "", "https://" + parsed.Host + "/releases/tag/" + url.QueryEscape(channels[name])
	case !slices.Contains(releases, parent):
	case binaries[name] != "" && m.corrupt:
		return http.StatusOK, "truncated", ""
	case binaries[name] != "":
		return http.StatusOK, Binary(parent, binaries[name]), ""
	}
	for binary, arch := range binaries {
		if name == "sha256sum-"+arch+".txt" && slices.Contains(releases, parent) {
			return http.StatusOK, fmt.Sprintf("%s  k3s-airgap-images-%s.tar\n%s  %s\n", checksum("images"), arch, checksum(Binary(parent, arch)), binary), ""
		}
	}
	return http.StatusNotFound, "", ""
}

// RoundTrip is the web as the operator's machine sees it: the release server,
// the chart repository, the registries, the Git hosts, and the ingress at a host's address.
func (f *Fleet) RoundTrip(request *http.Request) (*http.Response, error) {
	if parts := gitPath.FindStringSubmatch(request.URL.Path); parts != nil {
		return f.serveGit(request, parts)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch h := f.hosts[request.URL.Hostname()]; {
	case h != nil && slices.Contains([]string{"", "80", "443"}, request.URL.Port()):
		return h.serveIngress(request)
	case f.mirror.hiddenFromOperator && !request.URL.Query().Has("ns") && path.Clean(request.URL.Path) != "/v2":
		return nil, errors.New("network is unreachable")
	case strings.HasPrefix(request.URL.Path+"/", "/v2/"):
		return f.serveRegistry(request)
	}
	f.mirror.operatorRequests = append(f.mirror.operatorRequests, request.URL.Path)
	status, body, location := f.mirror.serve(request.URL.String())
	return reply(request, status, body, "Location", location), nil
}

func (h *Host) curl(address string) (body, location string, err error) {
	if h.hardware.Offline {
		return "", "", errors.New("curl: (7) Couldn't connect to server")
	}
	status, body, location := h.fleet.mirror.serve(address)
	if status >= http.StatusBadRequest {
		return "", "", fmt.Errorf("curl: (22) The requested URL returned error: %d", status)
	}
	return body, location, nil
}

func (h *Host) get(in *invocation) error {
	body, location, err := h.curl(in.args[1])
	if in.args[0] == "redirect" {
		body = location
	}
	in.WriteString(body)
	return err
}

func (h *Host) place(in *invocation) error {
	file, wanted, text := in.args[0], in.args[2], in.stdin
	if in.args[3] == "download" {
		if text = h.files[file]; checksum(text) != wanted {
			if in.args[4] == "" {
				return nil
			}
			var err error
			if text, _, err = h.curl(in.args[4]); err != nil {
				in.logf("%s", err)
				return nil
			}
		}
	}
	if checksum(text) != wanted {
		in.Say("checksum", checksum(text))
		return nil
	}
	h.write(file, text)
	in.Say("placed", "")
	return nil
}

func (h *Host) tidyImages(in *invocation) error {
	for _, archive := range h.under(path.Dir(in.args[0]) + "/k3s-airgap-images-") {
		if archive != in.args[0] {
			h.write(archive, "")
		}
	}
	return nil
}

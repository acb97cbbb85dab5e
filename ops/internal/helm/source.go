package helm

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/fields"
	"github.com/k3deck/k3deck/ops/internal/localfile"
)

// Source says where a chart comes from.
type Source struct {
	// Chart is a name in Repository. Without one, it is a path or an archive's address.
	Chart string
	// Repository is an http, https or oci address, or a folder of archives.
	Repository string
	// Version is exact, a range, or empty.
	Version string
	access
	// dir is where relative paths start.
	dir string
}

// access is how a repository is logged in to.
type access struct {
	username, password         string
	caFile, certFile, keyFile  string
	passCredentials, plainHTTP bool
}

func decodeSource(e *fields.Reader, dir string) Source {
	s := Source{Chart: e.Text("chart"), Repository: e.Text("repository"), Version: strings.TrimSpace(e.Text("version")), dir: dir}
	if strings.HasPrefix(s.Chart, "oci://") && s.Repository == "" {
		s.Repository, s.Chart = path.Split(strings.TrimSuffix(s.Chart, "/"))
		if name, tag, tagged := strings.Cut(s.Chart, ":"); tagged {
			s.Chart, s.Version = name, cmp.Or(s.Version, tag)
			e.Require(s.Version == tag && !strings.Contains(name, "@"), "chart", "end it with the chart's name, and set version", "it has a digest, or a tag other than version")
		}
	}
	e.Require(s.Repository == "" || !strings.Contains(s.Chart, "/"), "chart", "write the chart's name alone", "beside a repository it cannot be a path")
	_, err := semver.NewConstraint(cmp.Or(s.Version, "*"))
	e.Require(err == nil, "version", "write one such as 1.2.3 or ^1.2, or leave it out to keep the installed one", "it is neither a version nor a range")
	s.decodeAccess(e, "repository")
	return s
}

// decodeAccess reads the keys that start with "repository_". addressKey is where a bad address was written.
func (s *Source) decodeAccess(e *fields.Reader, addressKey string) {
	s.username, s.password = e.Text("repository_username"), e.Text("repository_password")
	s.caFile = localfile.Resolve(e.Text("repository_ca_file"), s.dir)
	s.certFile, s.keyFile = localfile.Resolve(e.Text("repository_cert_file"), s.dir), localfile.Resolve(e.Text("repository_key_file"), s.dir)
	e.Flag("pass_credentials", &s.passCredentials)
	e.Flag("plain_http", &s.plainHTTP)
	e.Require(s.setRepository(s.Repository), addressKey, repositoryForms, "it is not the address of a repository")
}

const repositoryForms = "write an https://, http:// or oci:// address, or a folder of chart archives"

// setRepository moves a login out of the address, so that no message repeats it.
func (s *Source) setRepository(text string) (valid bool) {
	if s.Repository = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(text), "/index.yaml"), "/"); !strings.Contains(text, "://") {
		return true
	}
	address, err := url.Parse(s.Repository)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" && address.Scheme != "oci" {
		return false
	}
	if password, _ := address.User.Password(); address.User != nil {
		s.username, s.password, address.User = cmp.Or(s.username, address.User.Username()), cmp.Or(s.password, password), nil
		s.Repository = address.String()
	}
	return true
}

// Secrets lists what must never be shown.
func (s Source) Secrets() []string {
	secrets := []string{s.password}
	if address, err := url.Parse(cmp.Or(s.Repository, s.Chart)); err == nil {
		secrets = append(secrets, address.RawQuery) // a signed address has its token there
	}
	return secrets
}

// At returns the source at another version.
func (s Source) At(version string) Source {
	s.Version = version
	return s
}

// admits reports whether a version will do. With none set, any will.
func (s Source) admits(version string) bool {
	if s.Version == "" || s.Version == version {
		return true
	}
	wanted, err := semver.NewConstraint(s.Version)
	parsed, parseErr := semver.NewVersion(version)
	return err == nil && parseErr == nil && wanted.Check(parsed)
}

func (s Source) exact() bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(s.Version, "v"))
	return err == nil
}

var retired = map[string]string{
	"kubernetes-charts.storage.googleapis.com":           "https://charts.helm.sh/stable",
	"kubernetes-charts-incubator.storage.googleapis.com": "https://charts.helm.sh/incubator",
}

// retirement explains a repository that is gone, or is nil.
func (s Source) retirement() error {
	address, err := url.Parse(s.Repository)
	if err != nil || retired[address.Host] == "" {
		return nil
	}
	next := "its charts lie at " + retired[address.Host] + ", no longer kept up, so look for the chart's new home first"
	if s.Chart == "prometheus-operator" {
		next = "the chart is now kube-prometheus-stack, at https://prometheus-community.github.io/helm-charts"
	}
	return fmt.Errorf("the repository %s was retired in 2020; %s", s.Repository, next)
}

// DecodeRepository reads a variable that says where one chart is kept: an address, or a
// mapping of `url` and the repository keys of a release.
func DecodeRepository(variable inventory.Value, dir, chart, fallback string) (Source, error) {
	s := Source{Chart: chart, dir: dir}
	var err error
	if variable.IsMap() {
		e := fields.Of(variable, append([]string{"url"}, accessKeys...)...)
		s.Repository = cmp.Or(e.Text("url"), fallback)
		s.decodeAccess(e, "url")
		err = e.Err
	} else if s.Repository, err = variable.Text(); err == nil && !s.setRepository(cmp.Or(s.Repository, fallback)) {
		err = variable.Errorf(repositoryForms, "it is not the address of a repository")
	}
	return s, err
}

var accessKeys = []string{"repository_username", "repository_password", "repository_ca_file", "repository_cert_file", "repository_key_file", "pass_credentials", "plain_http"}

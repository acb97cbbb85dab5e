package registry

import (
	"net/url"
)

const (
	apiRoot       = "/v2"
	dockerHubHost = "registry-1.docker.io"
	anyRegistry   = "*"
)

// endpoint is a server that may have images.
type endpoint struct {
	// name is its host as people write it: docker.io, not registry-1.docker.io.
	name string
	// url is the root of its API.
	url      url.URL
	isMirror bool
	config   hostConfig
}

func (e endpoint) label() string {
	if e.isMirror {
		return "the mirror " + e.name
	}
	return e.name
}

// source is one place to look for an image.
type source struct {
	endpoint
	// registry is the one in the image's name.
	registry string
	// repository is the image's path at this endpoint.
	repository string
}

// sources lists the mirrors of an image in order, and then its own registry.
func (m Mirrors) sources(ref Ref) []source {
	registry, path := ref.split()
	mirror, listed := m.byRegistry[registry]
	if !listed {
		mirror = m.byRegistry[anyRegistry]
	}
	var sources []source
	for _, address := range mirror.endpoints {
		sources = append(sources, source{m.endpoint(address, true), registry, mirror.rewrite(path)})
	}
	own := url.URL{Scheme: "https", Host: apiHost(registry), Path: apiRoot}
	if last := len(sources) - 1; last >= 0 && sources[last].url == own {
		// As in k3s, the registry keeps the rewrites if it is listed last.
		sources[last].isMirror = false
		return sources
	}
	return append(sources, source{m.endpoint(own, false), registry, path})
}

func (m Mirrors) endpoint(address url.URL, isMirror bool) endpoint {
	e := endpoint{name: address.Host, url: address, isMirror: isMirror}
	if e.name == dockerHubHost {
		e.name = dockerHub
	}
	// The fallback gives TLS settings only: a password is for one host.
	e.config.tls = m.configs[anyRegistry].tls
	for _, key := range []string{e.name, address.Host} {
		if config, ok := m.configs[key]; ok {
			e.config = config
		}
	}
	return e
}

func apiHost(registry string) string {
	if registry == dockerHub {
		return dockerHubHost
	}
	return registry
}

// rewrite applies the first rule that changes the name.
func (m mirror) rewrite(path string) string {
	for _, rule := range m.rewrites {
		if rewritten := rule.pattern.ReplaceAllString(path, rule.replacement); rewritten != path {
			return rewritten
		}
	}
	return path
}

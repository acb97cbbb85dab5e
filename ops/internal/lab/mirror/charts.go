//go:build lab

package main

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/ops/internal/charts"
)

const chartUser, chartPassword = "lab", "lab-chart-password"

// serveChartFile is a classic chart repository: index.yaml and NAME-VERSION.tgz.
func serveChartFile(w http.ResponseWriter, r *http.Request) {
	file := r.PathValue("file")
	stem, isArchive := strings.CutSuffix(file, ".tgz")
	name, version, _ := strings.Cut(stem, "-")
	content, exists := charts.Archive(name, version)
	if file == "index.yaml" {
		content = charts.Index()
	} else if !isArchive || !exists {
		http.NotFound(w, r)
		return
	}
	http.ServeContent(w, r, file, time.Time{}, bytes.NewReader(content))
}

func withPassword(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != chartUser || password != chartPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			http.Error(w, "wrong user or password", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

// addCharts adds each chart as charts/NAME:VERSION, with Helm's media types.
func (s *imageStore) addCharts() error {
	var index struct{ Entries map[string][]object }
	if err := yaml.Unmarshal(charts.Index(), &index); err != nil {
		return err
	}
	for name, entries := range index.Entries {
		for _, metadata := range entries {
			version, _ := metadata["version"].(string)
			archive, _ := charts.Archive(name, version)
			delete(metadata, "urls")
			delete(metadata, "digest")
			s.tag("charts/"+name+":"+version, s.addManifest(
				s.add("application/vnd.cncf.helm.config.v1+json", marshal(metadata)),
				s.add("application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive)))
		}
	}
	return nil
}

//go:build lab

// Command mirror runs on the lab's bastion and plays the internet: the k3s
// release site, its channel server, image registries, chart repositories, the
// AWX operators' source, Flux's releases and a Git host.
//
//	mirror images BUSYBOX                 write the air-gap archive to standard output
//	mirror serve BUSYBOX DIR OLD NEW      serve DIR on port 8080, the images on port 5000, and charts on both
//	mirror git DIR CERT KEY               serve the repositories in DIR over HTTPS on port 8443
//	mirror stamp SOURCE TARGET FROM TO    copy a Kubernetes program with another version in it
package main

import (
	"errors"
	"log"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) == 5 && args[0] == "stamp" {
		return stamp(args[1], args[2], args[3], args[4])
	}
	if len(args) == 4 && args[0] == "git" {
		return http.ListenAndServeTLS(":8443", args[2], args[3], gitServer{args[1]})
	}
	pack := len(args) == 2 && args[0] == "images"
	serve := len(args) == 5 && args[0] == "serve"
	if !pack && !serve {
		return errors.New("usage: mirror images BUSYBOX | mirror serve BUSYBOX DIR OLD NEW | mirror git DIR CERT KEY | mirror stamp SOURCE TARGET FROM TO")
	}
	images, err := buildImages(args[1])
	if err != nil {
		return err
	}
	if pack {
		return images.writeArchive(os.Stdout)
	}
	if err := errors.Join(images.addCilium(filepath.Join(args[2], "cilium")), images.addAWX(filepath.Join(args[2], "awx")),
		images.addFlux(filepath.Join(args[2], "flux")), images.addCharts()); err != nil {
		return err
	}
	failed := make(chan error)
	go func() { failed <- http.ListenAndServe(":5000", logged(images)) }()
	go func() { failed <- http.ListenAndServe(":8080", logged(releases(args[2], args[3], args[4]))) }()
	return <-failed
}

// releases serves the files in dir, the charts, and channels that point at the two versions.
func releases(dir, older, newer string) http.Handler {
	channels := map[string]string{"stable": older, "latest": newer, minor(older): older, minor(newer): newer}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServer(http.Dir(dir)))
	mux.HandleFunc("GET /charts/{file}", serveChartFile)
	mux.HandleFunc("GET /private-charts/{file}", withPassword(serveChartFile))
	mux.HandleFunc("GET /operators/{operator}/{file}", serveOperatorSource)
	mux.HandleFunc("GET /flux-releases/{version}/{file}", serveFluxAsset)
	mux.HandleFunc("GET /channels/{name}", func(w http.ResponseWriter, r *http.Request) {
		version, ok := channels[r.PathValue("name")]
		if !ok {
			http.NotFound(w, r)
			return
		}
		http.Redirect(w, r, "http://"+r.Host+"/tag/"+url.QueryEscape(version), http.StatusFound)
	})
	// The release page, for clients that follow a channel's redirect.
	mux.HandleFunc("GET /tag/{version}", func(http.ResponseWriter, *http.Request) {})
	return mux
}

// minor turns v1.33.4+k3s1 into v1.33.
func minor(version string) string {
	return version[:strings.LastIndex(version, ".")]
}

// logged lets a test see in the journal who downloaded what.
func logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		log.Println(r.RemoteAddr, r.Method, r.RequestURI)
		next.ServeHTTP(w, r)
	})
}

package fluxstandin

import (
	"encoding/gob"
	"errors"
	"net/http"
	"net/url"
	"path"
	"sync"
)

var errNoArtifact = errors.New("file not found")

// Artifacts is source-controller's storage: the newest files of each repository. The zero value is ready.
type Artifacts struct {
	// byFolder holds an artifact for each GitRepository.
	byFolder sync.Map
}

type artifact struct {
	path  string
	files map[string]string
}

func (a *Artifacts) store(name string, files map[string]string) {
	a.byFolder.Store(path.Dir(name), artifact{name, files})
}

// Read is a Controller's Download within one process.
func (a *Artifacts) Read(address string) (map[string]string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	if stored, found := a.byFolder.Load(path.Dir(parsed.Path)); found && stored.(artifact).path == parsed.Path {
		return stored.(artifact).files, nil
	}
	return nil, errNoArtifact
}

// ServeHTTP answers Download, on ArtifactPort.
func (a *Artifacts) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	files, err := a.Read(request.URL.String())
	if err != nil {
		http.NotFound(w, request)
		return
	}
	_ = gob.NewEncoder(w).Encode(files) // the client notices
}

// Download is a Controller's Download from another process.
func Download(client *http.Client, address string) (files map[string]string, err error) {
	response, err := client.Get(address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errNoArtifact
	}
	err = gob.NewDecoder(response.Body).Decode(&files)
	return files, err
}

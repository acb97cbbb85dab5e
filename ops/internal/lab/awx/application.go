//go:build lab

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

const (
	dataDir = "/var/lib/pgsql/data"
	// versionPath stands in for `awx-manage --version`.
	versionPath    = "/standin/version"
	migrationsPath = "/migrations_notran/"
	// migrationTime lets a ping meet the redirect.
	migrationTime = time.Second
)

var (
	version = os.Getenv(awxstandin.VersionVariable)
	client  = http.Client{Timeout: 3 * time.Second}

	errNotMigrated = errors.New("the database has not been migrated to " + version)
)

// runDatabase speaks HTTP, and keeps a file on its volume for each version that it was migrated to.
func runDatabase() error {
	http.Handle("GET /", http.FileServer(http.Dir(dataDir)))
	http.HandleFunc("PUT /{version}", func(w http.ResponseWriter, r *http.Request) {
		if err := os.WriteFile(filepath.Join(dataDir, filepath.Base(r.PathValue("version"))), nil, 0o600); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return http.ListenAndServe(":5432", nil)
}

// askDatabase reads or writes the file of this image's version.
func askDatabase(method string) error {
	request, requestErr := http.NewRequest(method, "http://"+servicesAddress+"/"+version, nil)
	namespace, err := podapi.Namespace()
	if err := errors.Join(requestErr, err); err != nil {
		return err
	}
	request.Host = os.Getenv("DATABASE_HOST") + "." + namespace
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case response.StatusCode == http.StatusNotFound:
		return errNotMigrated
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the database: %s: %s", response.Status, text)
	}
	return err
}

func migrate() error {
	time.Sleep(migrationTime)
	return podapi.Retry(time.Minute, func() error { return askDatabase(http.MethodPut) })
}

func awaitMigration() error {
	return podapi.Retry(time.Hour, func() error { return askDatabase(http.MethodGet) })
}

func runWeb() error {
	http.HandleFunc("GET /api/v2/ping/", ping)
	http.HandleFunc("GET "+versionPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, version) })
	http.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!DOCTYPE html><title>AWX</title>") })
	return http.ListenAndServe(fmt.Sprint(":", awxstandin.WebPort), nil)
}

func ping(w http.ResponseWriter, r *http.Request) {
	if err := askDatabase(http.MethodGet); errors.Is(err, errNotMigrated) {
		http.Redirect(w, r, migrationsPath, http.StatusFound)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	const node, uuid = "awx-task", "00000000-0000-4000-8000-000000000000"
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{ // only a caller that has gone can fail this
		"ha": false, "version": version, "active_node": os.Getenv("HOSTNAME"), "install_uuid": uuid,
		"instances":       []object{{"node": node, "node_type": "control", "uuid": uuid, "heartbeat": time.Now().UTC(), "capacity": 10, "version": version}},
		"instance_groups": []object{{"name": "controlplane", "capacity": 10, "instances": []string{node}}},
	})
}

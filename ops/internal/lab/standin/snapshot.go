//go:build lab

package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A snapshot is a zip archive of etcd's own snapshot and the bootstrap record.
const (
	snapshotData   = "etcd.db"
	snapshotRecord = "bootstrap.json"
)

// snapshotRequest is what `k3s etcd-snapshot` asks of the running server, which does the work.
type snapshotRequest struct {
	Verb, Dir string
	Names     []string
	Compress  bool
}

type snapshotFile struct {
	Name, Path string
	Size       int64
	Created    time.Time
}

func runSnapshot(args []string) error {
	if len(args) == 0 || !slices.Contains([]string{"save", "ls", "list", "delete"}, args[0]) {
		return errors.New("usage: k3s etcd-snapshot save|ls|delete [FLAGS] [NAME...]")
	}
	cfg, err := loadConfig("etcd-snapshot", args[1:], os.Getenv)
	if err != nil {
		return err
	}
	request := snapshotRequest{
		Verb: args[0], Names: cfg.operands,
		Dir:      cmp.Or(cfg.get("dir"), cfg.get("etcd-snapshot-dir")),
		Compress: cfg.enabled("snapshot-compress") || cfg.enabled("etcd-snapshot-compress"),
	}
	switch {
	case request.Verb == "delete" && len(request.Names) == 0:
		return errors.New("no snapshots given for removal")
	case request.Verb != "delete" && len(request.Names) > 0:
		return errors.New("this command does not take any arguments")
	case request.Verb == "save":
		request.Names = []string{cmp.Or(cfg.get("name"), "on-demand")}
	}
	files, err := askForSnapshots(cfg, request)
	if err != nil {
		return err
	}
	if done, ok := map[string]string{"save": "saved", "delete": "deleted"}[request.Verb]; ok {
		for _, file := range files {
			infof("Snapshot %s %s.", file.Name, done)
		}
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	_, _ = fmt.Fprintln(table, "Name\tLocation\tSize\tCreated")
	for _, file := range files {
		_, _ = fmt.Fprintf(table, "%s\tfile://%s\t%d\t%s\n", file.Name, file.Path, file.Size, file.Created.Format(time.RFC3339))
	}
	return table.Flush()
}

func askForSnapshots(cfg *config, request snapshotRequest) ([]snapshotFile, error) {
	text := cfg.get("etcd-token")
	if text == "" {
		saved, err := os.ReadFile(filepath.Join(cfg.get("data-dir"), "server/token"))
		if err != nil {
			return nil, err
		}
		text = strings.TrimSpace(string(saved))
	}
	tok, err := parseToken(text)
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	supervisor, _, err := dialSupervisor(ctx, cfg.get("etcd-server"), tok, keyPair{})
	if err != nil {
		return nil, err
	}
	var files []snapshotFile
	err = supervisor.call(ctx, http.MethodPost, snapshotPath, request, &files)
	return files, err
}

// serveSnapshot answers with the files that it saved, deleted or found.
func (s *server) serveSnapshot(r *http.Request) (any, error) {
	if _, err := s.serveBootstrap(r); err != nil {
		return nil, err
	}
	var request snapshotRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	dir := cmp.Or(request.Dir, s.cfg.get("etcd-snapshot-dir"), s.path("server/db/snapshots"))
	var files []snapshotFile
	for _, name := range request.Names {
		var err error
		switch {
		case name != filepath.Base(name):
			err = fmt.Errorf("invalid snapshot name %q", name)
		case request.Verb == "save":
			name, err = s.saveSnapshot(r.Context(), dir, name, request.Compress || s.cfg.enabled("etcd-snapshot-compress"))
		case request.Verb == "delete":
			err = os.Remove(filepath.Join(dir, name))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, snapshotFile{Name: name})
	}
	if files != nil {
		return files, nil
	}
	return listSnapshots(dir)
}

func listSnapshots(dir string) ([]snapshotFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []snapshotFile
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		files = append(files, snapshotFile{info.Name(), filepath.Join(dir, info.Name()), info.Size(), info.ModTime()})
	}
	return files, nil
}

func (s *server) saveSnapshot(ctx context.Context, dir, prefix string, compress bool) (string, error) {
	name, method := fmt.Sprintf("%s-%s-%d", prefix, s.nodeName, time.Now().Unix()), zip.Store
	if compress {
		name, method = name+".zip", zip.Deflate
	}
	data, dataErr := s.dumpEtcd(ctx)
	record, recordErr := os.ReadFile(s.path(bootstrapFile))
	if err := errors.Join(dataErr, recordErr); err != nil {
		return "", err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for entry, content := range map[string][]byte{snapshotData: data, snapshotRecord: record} {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: entry, Method: method})
		if err != nil {
			return "", err
		}
		if _, err := w.Write(content); err != nil {
			return "", err
		}
	}
	if err := archive.Close(); err != nil {
		return "", err
	}
	return name, writeFile(filepath.Join(dir, name), packed.Bytes(), 0o600)
}

// dumpEtcd returns etcd's database, followed by the checksum that etcdctl verifies.
func (s *server) dumpEtcd(ctx context.Context) ([]byte, error) {
	body, err := s.etcd.open(ctx, http.MethodPost, "/v3/maintenance/snapshot", object{})
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	var data []byte
	for chunks := json.NewDecoder(body); ; {
		var chunk struct {
			Result struct{ Blob []byte }
			Error  object
		}
		switch err := chunks.Decode(&chunk); {
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, err
		case chunk.Error != nil:
			return nil, fmt.Errorf("etcd snapshot: %v", chunk.Error)
		}
		data = append(data, chunk.Result.Blob...)
	}
}

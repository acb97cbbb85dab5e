package sim

import (
	"archive/tar"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// A datastore's file holds the newest version that has opened it.
const (
	etcdFile     = "/server/db/etcd/member"
	sqliteFile   = "/server/db/state.db"
	snapshotsDir = stateDir + "/snapshots/"
)

func (h *Host) dataFile() string {
	for _, file := range []string{etcdFile, sqliteFile} {
		if file = h.command().dataDir() + file; h.files[file] != "" {
			return file
		}
	}
	return ""
}

// openData is strict: data that a newer minor has opened is lost to the older.
func (h *Host) openData(version string) error {
	const minor = len("v1.33")
	if file := h.dataFile(); file != "" {
		if opened := h.files[file]; len(opened) >= minor && opened[:minor] > version[:minor] {
			return errors.New("the datastore was written by a newer minor version")
		}
		h.write(file, version)
	}
	if version == BadAfterData {
		return errors.New("segmentation fault")
	}
	return nil
}

// dump is what a snapshot holds. Of the objects, only the workloads are kept.
type dump struct {
	Version   string
	Workloads []*Workload
}

func (h *Host) dump() string {
	return string(must(json.Marshal(dump{h.files[h.dataFile()], h.k3s.cluster.workloads})))
}

// load makes the host its cluster's only member, with the dump's data.
func (h *Host) load(text string) bool {
	var d dump
	c := h.k3s.cluster
	if json.Unmarshal([]byte(text), &d) != nil || h.dataFile() != "" {
		return false
	}
	if slices.ContainsFunc(c.members, func(m *Host) bool { return m.k3s.state != "" && !m.down }) {
		h.fleet.violations = append(h.fleet.violations, "a restore began while a server ran")
	}
	h.write(h.command().dataDir()+map[bool]string{true: etcdFile, false: sqliteFile}[c.etcd], d.Version)
	c.members, c.workloads = []*Host{h}, d.Workloads
	for _, pod := range c.podList() {
		c.remove(podsResource, pod)
	}
	return true
}

func (h *Host) snapshot(in *invocation) error {
	name, args := in.args[1], in.args[2:]
	dir, unsealed := snapshotsDir+name+"/", snapshotsDir+"."+name+"/"
	switch in.args[0] {
	case "begin":
		if h.files[dir+"meta"] != "" {
			return fmt.Errorf("there is a snapshot %s already; choose another name", name)
		}
		h.removeAll(snapshotsDir + ".")
	case "etcd":
		if !h.serving() {
			return errors.New("k3s could not save a snapshot; its last lines are above")
		}
		h.write(unsealed+"etcd", h.dump())
	case "seal":
		file := h.under(unsealed)[0]
		text := h.files[file]
		h.move(file, dir+path.Base(file))
		h.write(dir+"token", h.files[args[0]+"/server/token"])
		h.write(dir+"meta", fmt.Sprintf("%screated %d\nfile %s\nsize %d\nsha256 %s\n", args[1], h.now().Unix(), path.Base(file), len(text), checksum(text)))
	case "check":
		if in.show(h, dir+"token", dir+"meta"); h.files[dir+args[0]] != "" {
			in.Say("sha256", checksum(h.files[dir+args[0]]))
		}
	case "read":
		in.WriteString(base64.StdEncoding.EncodeToString([]byte(h.files[dir+args[0]])) + "\n")
	case "unpack":
		upload := strings.TrimSuffix(dir, "/") + ".tar"
		archive := tar.NewReader(strings.NewReader(h.files[upload]))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			h.write(dir+header.Name, string(must(io.ReadAll(archive))))
		}
		h.write(upload, "")
	}
	return nil
}

func (h *Host) halt(in *invocation) error {
	switch args := in.args[1:]; in.args[0] {
	case "stop":
		if h.changing {
			return errors.New("a change is at work on this host; plan again when it has ended")
		}
		h.write(stateDir+"/restoring", "1 "+args[0]+"\n")
		h.k3s.enabled, h.k3s.leaving, h.ciliumLinks = false, true, false
		h.stop()
		h.move(args[4], args[2])
	case "aside":
		for _, file := range h.under(args[0] + "/server/db/") {
			h.move(file, strings.Replace(file, "/server/db/", "/server/db-before-"+args[1]+"/", 1))
		}
	case "done":
		h.write(stateDir+"/restoring", "")
	}
	return nil
}

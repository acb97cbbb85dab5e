package sim

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// job is a detached job of job.sh. It goes on when the connection is lost.
type job struct {
	*Host
	dir   string
	limit time.Duration
}

func (j job) param(name string) string { return j.files[j.dir+"/param/"+name] }

func (h *Host) change(in *invocation) error {
	seconds, _ := strconv.Atoi(in.args[3])
	j := job{h, stateDir + "/backup/" + in.args[1], time.Duration(seconds) * time.Second}
	if h.changing {
		return errors.New("another change is at work on this host; plan again when it has ended")
	}
	apply := in.args[0] == "apply"
	if apply {
		if err := j.stage(in.args[5:]); err != nil {
			return err
		}
	}
	h.removeAll(j.dir+"/result", j.dir+"/log")
	in.Say("now", h.now().Unix())
	if h.changing = true; !apply {
		j.goBack()
		return nil
	}
	h.stop()
	h.write(j.dir+"/stopped", h.files[h.dataFile()])
	if !j.forward() {
		j.goBack()
		return nil
	}
	j.startThen(func(up bool) {
		if up {
			j.end("applied")
		} else {
			j.goBack()
		}
	})
	return nil
}

func (j job) stage(args []string) error {
	end := slices.Index(args, "--")
	for _, param := range args[:end] {
		name, value, _ := strings.Cut(param, "=")
		if j.write(j.dir+"/param/"+name, value); name == "staged" && j.files[value] == "" {
			return fmt.Errorf("the staged binary %s is gone; plan again", value)
		}
	}
	if err := j.checkFiles(args[end+1:]); err != nil {
		return err
	}
	var paths []string
	for file := range slices.Chunk(args[end+1:], 4) {
		j.write(j.dir+"/old"+file[0], j.files[file[0]])
		j.write(j.dir+"/new"+file[0], file[3])
		paths = append(paths, file[0])
	}
	j.write(j.dir+"/paths", strings.Join(paths, "\n"))
	return nil
}

func (h *Host) move(from, to string) {
	if text := h.files[from]; text != "" {
		h.write(to, text)
		h.write(from, "")
	}
}

func (j job) previous() string { return path.Dir(j.param("binary")) + "/.k3deck-previous" }

func (j job) swapFiles(side string) {
	for file := range strings.FieldsSeq(j.files[j.dir+"/paths"]) {
		j.write(file, j.files[j.dir+"/"+side+file])
	}
}

func (j job) forward() bool {
	switch binary, data := j.param("binary"), j.param("data"); j.param("kind") {
	case "files":
		j.swapFiles("new")
	case "binary":
		if j.files[binary] != j.files[j.param("staged")] {
			j.write(j.previous(), j.files[binary])
		}
		j.move(j.param("staged"), binary)
		j.move(j.param("images"), data+"/agent/images/"+path.Base(j.param("images")))
	case "sqlite":
		j.write(j.param("file"), j.dump())
	case "certs":
		j.write(data+"/agent/client-kubelet.crt", "")
	case "restore-etcd", "restore-sqlite":
		return j.load(j.files[j.param("file")])
	case "restart":
	default:
		return false
	}
	return true
}

func (j job) goBack() {
	j.write(j.dir+"/log", strings.Join(j.k3s.journal, "\n"))
	switch kind, back := j.param("kind"), j.param("back"); {
	case strings.HasPrefix(kind, "restore"), back == "never", back == "if-unopened" && j.files[j.dataFile()] != j.files[j.dir+"/stopped"]:
		j.end("stuck")
		return
	case kind == "binary":
		j.move(j.previous(), j.param("binary"))
	case kind == "files":
		j.swapFiles("old")
	}
	j.stop()
	j.startThen(func(up bool) { j.end(map[bool]string{true: "undone", false: "broken"}[up]) })
}

func (j job) end(result string) {
	j.changing = false
	j.write(j.dir+"/result", result)
}

func (j job) startThen(then func(up bool)) {
	j.start()
	deadline, boot := time.Now().Add(j.limit), j.boots
	var look func()
	look = func() {
		if up := j.k3s.state == "active"; j.boots != boot {
			return // a reboot has ended the job
		} else if up || j.k3s.restarts >= 2 || time.Now().After(deadline) {
			then(up)
			return
		}
		j.fleet.afterReal(100*time.Millisecond, look)
	}
	look()
}

func (h *Host) sayVersion(in *invocation) error {
	in.Say("version", h.version(in.args[0]))
	return nil
}

func (h *Host) certificates(in *invocation) error {
	in.show(h, slices.DeleteFunc(h.under(in.args[0]+"/"), func(file string) bool { return !strings.HasSuffix(file, ".crt") })...)
	return nil
}

func (h *Host) reboot(in *invocation) error {
	in.Say("boot", h.boots)
	if in.Say("now", h.now().Unix()); in.args[0] == "now" {
		h.fleet.later(time.Second, h.powerCycle)
	}
	return nil
}

// PowerCycle reboots the host at once, whatever it is doing.
func (h *Host) PowerCycle() {
	h.locked(func() {
		h.k3s.leaving = true
		h.powerCycle()
	})
}

func (h *Host) powerCycle() {
	h.stop()
	h.boots++
	h.down, h.changing, h.ciliumLinks = true, false, false
	h.removeAll("/run/")
	h.reportNode()
	h.fleet.later(h.hardware.BootTime, func() {
		if h.down = false; h.k3s.enabled && h.unitName() != "" {
			h.start()
		}
	})
}

// Boots counts the host's reboots.
func (h *Host) Boots() (boots int) {
	h.locked(func() { boots = h.boots })
	return boots
}

package sim

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/revlist"
)

const uploadPack, receivePack = "git-upload-pack", "git-receive-pack"

// gitServices has what each offers, and what Requests calls a visit that only reads the refs.
var gitServices = map[string]struct{ capabilities, visit string }{
	uploadPack:  {"multi_ack side-band-64k ofs-delta shallow no-progress object-format=sha1 agent=git/simulated", "list"},
	receivePack: {"report-status side-band-64k ofs-delta object-format=sha1 agent=git/simulated", "check-push"},
}

// writePackets takes an empty line for a flush.
func writePackets(to *bytes.Buffer, lines ...string) {
	must(to, pktline.NewEncoder(to).EncodeString(lines...))
}

// advertise lists the branches. The caller holds the lock.
func (r *Repository) advertise(service string) []byte {
	r.requests = append(r.requests, gitServices[service].visit)
	var lines []string
	for _, branch := range slices.Sorted(maps.Keys(r.branches)) {
		lines = append(lines, r.branches[branch].String()+" refs/heads/"+branch+"\n")
	}
	if len(lines) == 0 {
		lines = []string{plumbing.ZeroHash.String() + " capabilities^{}\n"}
	}
	lines[0] = strings.Replace(lines[0], "\n", "\x00"+gitServices[service].capabilities+"\n", 1)
	var refs bytes.Buffer
	writePackets(&refs, append(lines, "")...)
	return refs.Bytes()
}

// answer serves what follows the advertisement. The caller does not hold the lock.
func (r *Repository) answer(service string, from io.Reader, to io.Writer) error {
	request := bufio.NewReader(from)
	if start, err := request.Peek(len(pktline.FlushPkt)); err != nil {
		return errors.New("fatal: the remote end hung up unexpectedly")
	} else if bytes.Equal(start, pktline.FlushPkt) {
		return nil
	}
	serve := r.uploadPack
	if service == receivePack {
		serve = r.receivePack
	}
	var answer bytes.Buffer
	if err := serve(request, &answer); err != nil {
		return fmt.Errorf("fatal: %w", err)
	}
	_, err := answer.WriteTo(to)
	return err
}

// begin checks what the client has chosen, and notes what its visit has turned out to be.
func (r *Repository) begin(service, purpose string, chosen *capability.List) error {
	for _, name := range chosen.All() {
		if !slices.ContainsFunc(strings.Fields(gitServices[service].capabilities), func(offered string) bool { return strings.Split(offered, "=")[0] == name.String() }) {
			return fmt.Errorf("the capability %s was not offered", name)
		}
	}
	for i, request := range slices.Backward(r.requests) {
		if request == gitServices[service].visit {
			r.requests[i] = purpose
			break
		}
	}
	return nil
}

// writeData sends data, and a message for the user if the client has asked for bands.
func writeData(to *bytes.Buffer, chosen *capability.List, message string, data []byte) {
	if !chosen.Supports(capability.Sideband64k) {
		to.Write(data)
		return
	}
	if message != "" {
		writePackets(to, string(sideband.ProgressMessage.WithPayload([]byte(message+"\n"))))
	}
	for chunk := range slices.Chunk(data, 8192) {
		writePackets(to, string(sideband.PackData.WithPayload(chunk)))
	}
	writePackets(to, "")
}

// uploadPack serves a client that has no commits yet.
func (r *Repository) uploadPack(from io.Reader, to *bytes.Buffer) error {
	request := packp.NewUploadRequest()
	if err := request.Decode(from); err != nil {
		return err
	} else if err := request.Validate(); err != nil {
		return err
	} else if last := pktline.NewScanner(from); !last.Scan() || string(last.Bytes()) != "done\n" {
		return errors.New("expected done")
	}
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	depth, _ := request.Depth.(packp.DepthCommits)
	if err := r.begin(uploadPack, map[bool]string{true: "clone", false: "fetch"}[depth == 0], request.Capabilities); err != nil {
		return err
	}
	var commits, trees []plumbing.Hash
	for _, want := range request.Wants {
		history := r.history(want)
		if len(history) == 0 {
			return fmt.Errorf("not our ref %s", want)
		} else if depth > 0 && len(history) > int(depth) {
			history = history[:depth]
			writePackets(to, "shallow "+history[depth-1].Hash.String())
		}
		for _, commit := range history {
			commits, trees = append(commits, commit.Hash), append(trees, commit.TreeHash)
		}
	}
	if depth > 0 {
		writePackets(to, "")
	}
	writePackets(to, "NAK\n")
	var pack bytes.Buffer
	must(packfile.NewEncoder(&pack, r.objects, false).Encode(append(commits, must(revlist.Objects(r.objects, trees, nil))...), 0))
	writeData(to, request.Capabilities, "", pack.Bytes())
	return nil
}

func (r *Repository) receivePack(from io.Reader, to *bytes.Buffer) error {
	request := packp.NewReferenceUpdateRequest()
	if err := request.Decode(from); err != nil {
		return err
	}
	pack, err := io.ReadAll(request.Packfile)
	if err != nil {
		return err
	}
	var hook func()
	if r.locked(func() { hook = r.beforePush }); hook != nil {
		hook()
	}
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	if err := r.begin(receivePack, "push", request.Capabilities); err != nil {
		return err
	}
	status, said := &packp.ReportStatus{UnpackStatus: "ok"}, ""
	if err := packfile.UpdateObjectStorage(r.objects, bytes.NewReader(pack)); err != nil && !errors.Is(err, packfile.ErrEmptyPackfile) {
		status.UnpackStatus = err.Error()
	}
	for _, command := range request.Commands {
		verdict, message := "unpacker error", ""
		if status.UnpackStatus == "ok" {
			verdict, message = r.update(command)
		}
		status.CommandStatuses, said = append(status.CommandStatuses, &packp.CommandStatus{ReferenceName: command.Name, Status: verdict}), cmp.Or(said, message)
	}
	var report bytes.Buffer
	if request.Capabilities.Supports(capability.ReportStatus) {
		must(status, status.Encode(&report))
	}
	writeData(to, request.Capabilities, said, report.Bytes())
	return nil
}

// update moves a branch forward, or says why not. message is the hook's.
func (r *Repository) update(command *packp.Command) (verdict, message string) {
	branch, isBranch := strings.CutPrefix(command.Name.String(), "refs/heads/")
	history := r.history(command.New)
	_, incomplete := revlist.Objects(r.objects, []plumbing.Hash{command.New}, nil)
	switch {
	case !isBranch || command.Name.Validate() != nil:
		return "funny refname", ""
	case !command.New.IsZero() && (len(history) == 0 || incomplete != nil):
		return "missing necessary objects", ""
	case !command.Old.IsZero() && !slices.ContainsFunc(history, func(commit *gitobject.Commit) bool { return commit.Hash == command.Old }):
		r.fleet.violations = append(r.fleet.violations, "a push to "+branch+" was no fast-forward")
		return "non-fast-forward", ""
	case r.protected[branch] != "":
		return "pre-receive hook declined", r.protected[branch]
	case r.branches[branch] != command.Old:
		return "failed to update ref", fmt.Sprintf("error: cannot lock ref '%s': is at %s but expected %s", command.Name, r.branches[branch], command.Old)
	}
	r.branches[branch] = command.New
	return "ok", ""
}

package hostkeys

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

const (
	authorityMarker = "@cert-authority"
	revokedMarker   = "@revoked"
)

// entry is one line of a known_hosts file.
type entry struct {
	path       string
	line       int
	marker     string
	patterns   []string
	salt, hash []byte // in place of patterns, when the name is hashed
	key        ssh.PublicKey
}

// parseEntry reports false for a line that OpenSSH would skip.
func parseEntry(line string) (entry, bool) {
	var e entry
	fields := strings.Fields(line)
	if len(fields) > 0 && (fields[0] == authorityMarker || fields[0] == revokedMarker) {
		e.marker, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' {
		return e, false
	}
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return e, false
	}
	if e.key, err = ssh.ParsePublicKey(blob); err != nil {
		return e, false
	}
	hashed, isHashed := strings.CutPrefix(fields[0], "|1|")
	if !isHashed {
		e.patterns = strings.Split(strings.ToLower(fields[0]), ",")
		return e, true
	}
	salt, hash, _ := strings.Cut(hashed, "|")
	if e.salt, err = base64.StdEncoding.DecodeString(salt); err == nil {
		e.hash, err = base64.StdEncoding.DecodeString(hash)
	}
	return e, err == nil
}

func (e *entry) covers(name string) bool {
	if e.patterns != nil {
		return sshconfig.MatchList(e.patterns, name)
	}
	mac := hmac.New(sha1.New, e.salt)
	mac.Write([]byte(name))
	return hmac.Equal(mac.Sum(nil), e.hash)
}

// file is a known_hosts file as it was last read.
type file struct {
	path    string
	info    fs.FileInfo
	text    string
	entries []entry
}

// refresh reads the file again if it has changed, so that `ssh-keygen -R`
// takes effect while k3deck runs.
func (f *file) refresh() error {
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		*f = file{path: f.path}
		return nil
	}
	if err == nil && f.info != nil && os.SameFile(info, f.info) && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime()) {
		return nil
	}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return fmt.Errorf("cannot read the known host keys: %w; make the file readable, or set UserKnownHostsFile", err)
	}
	// A fleet's first contact adds a line for each node, so parse only what is new.
	text := strings.TrimPrefix(string(data), "\uFEFF")
	if !strings.HasSuffix(f.text, "\n") || !strings.HasPrefix(text, f.text) {
		f.text, f.entries = "", nil
	}
	number := strings.Count(f.text, "\n")
	for line := range strings.Lines(text[len(f.text):]) {
		number++
		if e, ok := parseEntry(line); ok {
			e.path, e.line = f.path, number
			f.entries = append(f.entries, e)
		}
	}
	f.info, f.text = info, text
	return nil
}

// add appends in one write, as ssh does. Replacing the file would lose a line
// that another program adds meanwhile.
func (f *file) add(line string) error {
	if f.text != "" && !strings.HasSuffix(f.text, "\n") {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(line)
	return errors.Join(err, out.Close())
}

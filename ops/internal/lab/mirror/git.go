//go:build lab

package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// gitUsers has the secret of each. It serves as a password and as a bearer token.
var gitUsers = map[string]string{"operator": "lab-git-writes", "reader": "lab-git-reads"}

// gitServer puts a log-in before the real git-http-backend. Only the user operator may push.
type gitServer struct{ dir string }

func (s gitServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user := gitUser(r)
	if user == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "wrong user, password or token", http.StatusUnauthorized)
		return
	}
	service := r.URL.Query().Get("service")
	if cmp.Or(service, path.Base(r.URL.Path)) == "git-receive-pack" && user != "operator" {
		http.Error(w, "this user may only read", http.StatusForbidden)
		return
	}
	// CGI needs the length first, and git sends a large push in chunks.
	body, err := io.ReadAll(r.Body)
	if err == nil && service != "" {
		err = s.record(user, service)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := cgi.Handler{Path: "/usr/lib/git-core/git-http-backend", Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + user}}
	backend.ServeHTTP(w, r)
}

func gitUser(r *http.Request) string {
	name, password, _ := r.BasicAuth()
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	for user, secret := range gitUsers {
		if isBearer && token == secret || name == user && password == secret {
			return user
		}
	}
	return ""
}

// record writes the line that the gate writes for SSH.
func (s gitServer) record(user, service string) error {
	file, err := os.OpenFile(filepath.Join(s.dir, "requests"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, user, service)
	return errors.Join(err, file.Close())
}

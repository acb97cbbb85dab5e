package fluxstandin

import (
	"cmp"
	"encoding/base64"
	"strings"
	"time"
)

func (c *Controller) fetchRepository(o *object) outcome {
	url, ref := textAt(o.Object, "spec", "url"), func(name string) string { return textAt(o.Object, "spec", "ref", name) }
	branch, named := strings.CutPrefix(ref("name"), "refs/heads/")
	if ref("commit") != "" || !named && cmp.Or(ref("name"), ref("semver"), ref("tag")) != "" {
		return failed("GitOperationFailed", "this stand-in for Flux follows only branches").stalls()
	}
	branch = cmp.Or(branch, ref("branch"), "master")
	var login map[string][]byte
	if name := textAt(o.Object, "spec", "secretRef", "name"); name != "" {
		secret, err := c.API.Get(secrets, o.GetNamespace(), name)
		if err != nil {
			return failed("AuthenticationFailed", "failed to get secret '%s/%s': %v", o.GetNamespace(), name, err).retried()
		}
		login = map[string][]byte{}
		data, _ := secret.Object["data"].(fields)
		for key := range data {
			login[key], _ = base64.StdEncoding.DecodeString(textAt(data, key)) // as the API has encoded it
		}
	}
	for _, key := range []string{"identity", "known_hosts"} {
		if strings.HasPrefix(url, "ssh://") && len(login[key]) == 0 {
			return failed("AuthenticationFailed", "failed to configure authentication options: invalid 'ssh' auth option: '%s' is required", key).retried()
		}
	}
	commit, files, err := c.Fetch(url, branch, login)
	if err != nil {
		return failed("GitOperationFailed", "failed to checkout and determine revision: unable to clone '%s': %v", url, err).retried()
	}
	revision := cmp.Or(ref("name"), branch) + "@sha1:" + commit
	status := c.withArtifact(o, revision, commit+".tar.gz")
	c.Artifacts.store("/"+textAt(status, "artifact", "path"), files)
	return succeeded("Succeeded", status, "stored artifact for revision '%s'", revision)
}

// withArtifact is a source's status, with all the fields that Flux's own CRDs require.
func (c *Controller) withArtifact(o *object, revision, file string) fields {
	path, updated := strings.Join([]string{strings.ToLower(o.GetKind()), o.GetNamespace(), o.GetName(), file}, "/"), timestamp(time.Now())
	if revisionOf(o) == revision {
		updated = cmp.Or(textAt(o.Object, "status", "artifact", "lastUpdateTime"), updated)
	}
	return fields{"artifact": fields{"revision": revision, "digest": digestOf(revision), "lastUpdateTime": updated, "path": path,
		"url": "http://" + c.argument("--storage-adv-addr") + "/" + path}}
}

// sourceRevision is empty if the source is missing.
func (c *Controller) sourceRevision(o *object) string {
	source, err := c.sourceOf(o)
	if err != nil {
		return ""
	}
	return "at " + revisionOf(source)
}

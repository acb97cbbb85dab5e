package flux

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/git"
)

// The controllers tell why a fetch has failed only in words.
var (
	saysHostKey     = regexp.MustCompile(`knownhosts|host key`)
	saysRefused     = regexp.MustCompile(`(?i)unable to authenticate|authentication required|authorization failed|permission denied`)
	saysCertificate = regexp.MustCompile(`x509:|certificate`)
	saysMissing     = regexp.MustCompile(`(?i)repository not found|couldn't find remote ref|reference not found`)
	saysNetwork     = regexp.MustCompile(`(?i)no such host|lookup |timeout|timed out|deadline exceeded|connection refused|unreachable|no route`)
	longHash        = regexp.MustCompile(`(sha\d+:[0-9a-f]{8})[0-9a-f]+`)
)

func shortRevision(revision string) string { return longHash.ReplaceAllString(revision, "$1") }

// mayPass reports a failure that a cluster which has only just come up often has for a while.
func mayPass(o *object) bool {
	return o.condition("Stalled").Status != "True" && (saysNetwork.MatchString(o.message()) || lacksArtifact(o))
}

// lacksArtifact reports an object that could not get its files from source-controller. A missing path has the same reason.
func lacksArtifact(o *object) bool {
	return o.condition("Ready").Reason == "ArtifactFailed" && !strings.Contains(o.message(), "path not found")
}

// adviceFor is the next step for an object that is not ready.
func (c Cluster) adviceFor(o *object) string {
	switch message := o.message(); {
	case o.GetKind() == gitRepository.name && saysHostKey.MatchString(message):
		return "the cluster is shown another host key than this machine; check the host's keys, add them all to your known_hosts, and apply again"
	case o.GetKind() == gitRepository.name && saysRefused.MatchString(message):
		return "let the key or the password in the Secret " + secretName(o) + " read the repository"
	case o.GetKind() == gitRepository.name && saysCertificate.MatchString(message):
		return "give Flux the Git host's authority; for the bootstrap, that is flux.ca_file"
	case o.GetKind() == gitRepository.name && saysMissing.MatchString(message):
		return "check the address and the branch, and that Flux's log-in may see them"
	case lacksArtifact(o):
		return "check that pods reach each other and the cluster's DNS, and that the source is ready"
	case o.GroupVersionKind().Group == sourceGroup && saysNetwork.MatchString(message):
		return "check the cluster's DNS, and that pods can reach that host; they know nothing of your ssh_config or proxy"
	}
	return fmt.Sprintf("mend that in Git; Flux keeps trying, and `%s` shows how it goes", c.Command("flux status"))
}

// explainGit returns the key of the variable that a failure of k3deck's own Git client is about, and the next step.
// That is empty where the error has one already.
func explainGit(place Place, err error) (key, fix string) {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, git.ErrNoBranch):
		return "branch", "set flux.branch to one of them, or create the branch"
	case errors.Is(err, git.ErrNoRepository):
		return "url", "check flux.url and your rights, or create the repository; an empty one will do"
	case errors.Is(err, git.ErrPushRefused):
		return "url", fmt.Sprintf("log in as somebody who may push to %s, with %s, or lift the branch's protection for this run; a rule on authors needs flux.author_email", place.Branch,
			map[bool]string{true: "flux.push_key_file", false: "flux.push_password"}[place.URL.IsSSH()])
	case errors.Is(err, git.ErrTooLarge):
		return "url", "keep the clusters' files in a repository of their own"
	case place.URL.IsSSH():
		return "url", ""
	case errors.Is(err, git.ErrLoginRefused):
		return "password", "check the user name, and that the password or token is right and has not expired"
	case untrusted:
		return "ca_file", "set flux.ca_file to the authority that signed the Git host's certificate"
	}
	return "url", "check flux.url and the network"
}

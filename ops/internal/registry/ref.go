package registry

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	dockerHub     = "docker.io"
	maxNameLength = 255
	maxTagLength  = 128

	hostLabel = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	pathPart  = `[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*`
)

var (
	hostPattern = regexp.MustCompile(`^(` + hostLabel + `(\.` + hostLabel + `)*|\[[a-fA-F0-9:]+\])(:[0-9]+)?$`)
	pathPattern = regexp.MustCompile(`^` + pathPart + `(/` + pathPart + `)*$`)
	tagPattern  = regexp.MustCompile(`^\w[\w.-]*$`)
	idPattern   = regexp.MustCompile(`^(sha256:)?[a-f0-9]{64}$`)
)

// Ref is an image reference as it was written: Repository is not normalised,
// and Tag and Digest may be empty.
type Ref struct{ Repository, Tag, Digest string }

// Parse accepts what containerd can pull. Its error names the cause and does
// not repeat the text.
func Parse(text string) (Ref, error) {
	switch {
	case text == "":
		return Ref{}, errors.New("it is empty")
	case strings.ContainsFunc(text, unicode.IsSpace):
		return Ref{}, errors.New("it has spaces")
	case strings.Contains(text, "://"):
		return Ref{}, errors.New("it starts with a scheme")
	case idPattern.MatchString(text):
		return Ref{}, errors.New("it is a digest with no repository")
	}
	named, digest, hasDigest := strings.Cut(text, "@")
	lastPart := strings.LastIndex(named, "/") + 1
	base, tag, hasTag := strings.Cut(named[lastPart:], ":")
	ref := Ref{Repository: named[:lastPart] + base, Tag: tag, Digest: digest}

	err := ref.checkRepository()
	if err == nil && hasTag {
		err = checkTag(tag)
	}
	if err == nil && hasDigest {
		err = checkDigest(digest)
	}
	if err != nil {
		return Ref{}, err
	}
	return ref, nil
}

func (r Ref) checkRepository() error {
	host, path := r.split()
	switch {
	case r.Repository == "":
		return errors.New("it has no repository")
	case !hostPattern.MatchString(host):
		return errors.New("the registry is not a host with an optional port")
	case path != strings.ToLower(path):
		return errors.New("the repository has upper case letters")
	case !pathPattern.MatchString(path):
		return errors.New("the repository has an empty part or a character that is not allowed")
	case len(host+"/"+path) > maxNameLength:
		return fmt.Errorf("the repository is longer than %d characters", maxNameLength)
	}
	return nil
}

func checkTag(tag string) error {
	switch {
	case tag == "":
		return errors.New("it has an empty tag")
	case strings.HasPrefix(tag, "sha256:") || strings.Contains(tag, ":sha256:"):
		return errors.New("the digest follows a colon instead of @")
	case strings.Contains(tag, ":"):
		return errors.New("it has two tags")
	case !tagPattern.MatchString(tag):
		return errors.New("the tag has a character that is not allowed there")
	case len(tag) > maxTagLength:
		return fmt.Errorf("the tag is longer than %d characters", maxTagLength)
	}
	return nil
}

func checkDigest(digest string) error {
	name, sum, _ := strings.Cut(digest, ":")
	algorithm, known := algorithms[name]
	if !known {
		return errors.New("the digest does not start with sha256")
	}
	want := 2 * algorithm.Size()
	rest := strings.TrimLeft(sum, "0123456789abcdefABCDEF")
	digits := sum[:len(sum)-len(rest)]
	switch {
	case len(digits) > want:
		return fmt.Errorf("it has a long digest, %d digits instead of %d", len(digits), want)
	case len(digits) == want && strings.HasPrefix(rest, "@"):
		return errors.New("it has two digests")
	case len(digits) == want && rest != "":
		return errors.New("it has text after the digest")
	case rest != "":
		return errors.New("the digest is not hexadecimal")
	case len(digits) < want:
		return fmt.Errorf("it has a short digest, %d digits instead of %d", len(digits), want)
	case digits != strings.ToLower(digits):
		return errors.New("the digest has upper case letters")
	}
	return nil
}

func (r Ref) String() string {
	text := r.Repository
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}

// Registry is the host in the name, or docker.io if there is none.
func (r Ref) Registry() string {
	host, _ := r.split()
	return host
}

// SameRepository sees through the short forms of Docker Hub's names.
func (r Ref) SameRepository(other Ref) bool {
	host, path := r.split()
	otherHost, otherPath := other.split()
	return strings.EqualFold(host, otherHost) && path == otherPath
}

// split normalises the repository as containerd does.
func (r Ref) split() (host, path string) {
	host, path, hasSlash := strings.Cut(r.Repository, "/")
	isHost := strings.ContainsAny(host, ".:") || host == "localhost" || host != strings.ToLower(host)
	if !hasSlash || !isHost {
		host, path = dockerHub, r.Repository
	}
	if host == "index.docker.io" {
		host = dockerHub
	}
	if host == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return host, path
}

// version is what a node asks for: beside a digest, the tag is ignored.
func (r Ref) version() string { return cmp.Or(r.Digest, r.Tag, "latest") }

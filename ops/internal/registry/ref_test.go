package registry_test

import (
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/registry"
)

var someDigest = "sha256:" + strings.Repeat("ab", 32)

func TestParse(t *testing.T) {
	for text, want := range map[string][4]string{
		"redis":                                  {"docker.io", "redis", "", ""},
		"redis:7":                                {"docker.io", "redis", "7", ""},
		"localhost:5000":                         {"docker.io", "localhost", "5000", ""},
		"team/a__b.c--d:V1.0_x-y":                {"docker.io", "team/a__b.c--d", "V1.0_x-y", ""},
		"index.docker.io/redis@" + someDigest:    {"docker.io", "index.docker.io/redis", "", someDigest},
		"quay.io/ansible/awx:24.6@" + someDigest: {"quay.io", "quay.io/ansible/awx", "24.6", someDigest},
		"localhost/a":                            {"localhost", "localhost/a", "", ""},
		"Registry/a":                             {"Registry", "Registry/a", "", ""},
		"host:5000/a/b/c":                        {"host:5000", "host:5000/a/b/c", "", ""},
		"[fd00::1]:5000/a:1":                     {"[fd00::1]:5000", "[fd00::1]:5000/a", "1", ""},
	} {
		ref, err := registry.Parse(text)
		if got := [4]string{ref.Registry(), ref.Repository, ref.Tag, ref.Digest}; err != nil || got != want || ref.String() != text {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "empty",
		"redis:":                                 "empty tag",
		"redis:@" + someDigest:                   "empty tag",
		"redis@" + someDigest + ":7":             "text after the digest",
		"redis@" + someDigest + "@" + someDigest: "two digests",
		"redis:7:latest":                         "two tags",
		"redis:7:" + someDigest:                  "colon instead of @",
		"redis:" + someDigest:                    "colon instead of @",
		"quay.io/Ansible/awx":                    "upper case",
		"Redis":                                  "upper case",
		"redis@sha256:" + strings.Repeat("AB", 32): "upper case",
		"redis@sha256:abc":                         "short digest, 3 digits",
		"redis@" + someDigest + "0":                "long digest",
		"redis@sha256:xyz":                         "not hexadecimal",
		"redis@":                                   "does not start with sha256",
		"redis@md5:abc":                            "does not start with sha256",
		"redis: 7":                                 "spaces",
		"redis:7\n":                                "spaces",
		"https://quay.io/a":                        "scheme",
		someDigest:                                 "no repository",
		":7":                                       "no repository",
		"redis:-7":                                 "tag has a character",
		"redis:7?a=b":                              "tag has a character",
		"redis:" + strings.Repeat("7", 129):        "longer than 128",
		strings.Repeat("a", 250):                   "longer than 255",
		"quay.io//a":                               "empty part",
		"quay.io/a/../b":                           "not allowed",
		"quay.io:port/a":                           "not a host",
	} {
		if ref, err := registry.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, ref, err, want)
		}
	}
}

func TestSameRepository(t *testing.T) {
	for other, want := range map[string]bool{
		"redis:6": true, "library/redis": true, "docker.io/redis": true, "index.docker.io/library/redis": true,
		"quay.io/redis": false, "team/redis": false, "quay.io/library/redis": false,
	} {
		if got := parse(t, "redis:7").SameRepository(parse(t, other)); got != want {
			t.Errorf("redis and %s: got %v", other, got)
		}
	}
}

package k3s

import (
	"fmt"
	"strings"
	"testing"
)

func TestRoutes(t *testing.T) {
	versions := func(text string) (all []string) {
		for word := range strings.FieldsSeq(text) {
			all = append(all, "v1."+word+map[bool]string{false: "+k3s1"}[strings.Contains(word, "+")])
		}
		return all
	}
	newest := func(minor int) (string, error) { return fmt.Sprintf("v1.%d.13+k3s1", minor), nil }
	for _, c := range []struct {
		servers, agents, target string
		etcd                    bool
		want                    string // a star marks a hop for the servers alone
	}{
		{"33.4", "33.4", "33.5", true, "33.5"},
		{"33.4", "", "34.3", false, "34.3"},
		{"30.2", "", "33.4", false, "31.13 32.13 33.4"},
		{"33.4", "31.1", "34.3", false, "32.13 33.4 34.3"},
		{"34.3 33.4 33.4", "33.4", "35.1", false, "34.3 35.1"},
		{"33.4", "", "34.3", true, "33.10* 34.3"},
		{"33.7+k3s1", "", "34.3", true, "33.10* 34.3"},
		{"33.7+k3s3", "", "34.3", true, "34.3"},
		{"33.4", "", "33.11", true, "33.10* 33.11"},
		{"32.5", "", "34.3", true, "33.10 34.3"},
		{"31.5", "", "34.3", true, "32.13 33.13 34.3"},
		{"36.1", "", "37.0", true, "36.2* 37.0"},
		{"35.1", "", "37.0", true, "36.13 37.0"},
	} {
		hops, err := route(versions(c.servers), versions(c.agents), versions(c.target)[0], c.etcd, newest)
		var got []string
		for _, h := range hops {
			got = append(got, strings.TrimSuffix(h.version[3:], "+k3s1")+map[bool]string{true: "*"}[h.serversOnly])
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

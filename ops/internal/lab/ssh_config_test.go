//go:build lab

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

// Nothing is dialled: ssh -G only prints what it would use.
func TestSSHConfigAgreesWithOpenSSH(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../remote/sshconfig/testdata")); err != nil {
		t.Fatal(err)
	}
	// ssh starts a relative Include at the real home folder, whatever $HOME says.
	sample := strings.NewReplacer("conf.d/", dir+"/conf.d/", "missing/", dir+"/missing/", "Include conditional", "Include "+dir+"/conditional").
		Replace(readText(t, filepath.Join(dir, "config")))
	configs := map[string]string{
		"sample":           sample,
		"first value wins": "Host *\n User early\nHost web-1\n User late\n Port 2201\n IdentityFile /b\nHost *\n Port 2202\n IdentityFile /a\n",
		"negation":         "Host * !web-? !db1\n ProxyJump gate\nHost !plain\n Port 1\nMatch !originalhost web-*,db2 user ops\n Port 2203\n",
		"syntax":           "hOsT=\"web-1\" db1\r\n\tUSER = \"ops\"\r\n  port\t2204 # why\r\n IdentityFile '/a b'\r\n",
		"host name":        "Host web-*\n HostName %h.Example.com\nMatch host *.example.com\n User renamed\nHost *.example.com\n Port 2205\n",
		"final":            "Match final host 192.0.2.9\n User final\nHost db1\n HostName 192.0.2.9\nHost 192.0.2.9\n Port 2206\n",
		"proxies":          "Host web-1\n ProxyCommand none\nHost db1\n ProxyCommand nc %h %p\nHost *\n ProxyJump a@one:2,two\n",
		"exec":             "Match exec \"test %r@%h:%p = ops@db1:22\"\n ConnectTimeout 4\nMatch !exec false localuser *\n HostKeyAlias pinned\n",
	}
	arguments := []string{"plain", "early", "bastion", "web-1", "web-9", "Upper", "db1 -l ops", "db2 -l dba -p 7", "alias-only", "probed",
		"web-1 -l admin -J other", "db1 -o User=first -o User=second -o IdentitiesOnly=yes"}
	for name, text := range configs {
		project{dir: dir}.write(t, "config", text)
		config, err := sshconfig.Load(filepath.Join(dir, "config"))
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range arguments {
			answer := tool(t, nil, append([]string{"ssh", "-G", "-F", filepath.Join(dir, "config")}, strings.Fields(line)...)...)
			for keyword, got := range resolvedSettings(t, config, line) {
				if want := answerFor(answer, keyword); !slices.Equal(got, want) {
					t.Errorf("%s, ssh -G %s: %s is %q, want %q", name, line, keyword, got, want)
				}
			}
		}
	}
}

func resolvedSettings(t *testing.T, config *sshconfig.Config, arguments string) map[string][]string {
	t.Helper()
	line, err := sshconfig.ParseCommandLine(arguments, sshconfig.Source{Errorf: func(_, format string, args ...any) error { return fmt.Errorf(format, args...) }})
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Resolve(line.Operands[0], line.Options)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string][]string{
		"hostname": {settings.HostName()}, "user": {settings.User()}, "port": {fmt.Sprint(settings.Port())},
		"proxyjump": nil, "proxycommand": nil, "identityfile": nil, "certificatefile": nil,
		"identitiesonly": nil, "connecttimeout": nil, "stricthostkeychecking": nil,
	}
	for _, keyword := range []string{"proxy", "identityfile", "certificatefile", "identitiesonly", "connecttimeout", "stricthostkeychecking"} {
		for _, option := range settings.All(keyword) {
			if option.Args[0] != "none" {
				values[option.Keyword] = append(values[option.Keyword], strings.Join(option.Args, " "))
			}
		}
	}
	return values
}

// answerFor returns a keyword's values in the output of ssh -G, without its defaults.
func answerFor(answer, keyword string) (values []string) {
	defaults := []string{"identitiesonly no\n", "connecttimeout none\n", "stricthostkeychecking ask\n"}
	for line := range strings.Lines(answer) {
		value, found := strings.CutPrefix(line, keyword+" ")
		if found && !slices.Contains(defaults, line) && !strings.HasPrefix(line, "identityfile ~/.ssh/id_") {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

package seal

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"

	sealed "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	"github.com/bitnami/sealed-secrets/pkg/kubeseal"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/k3deck/k3deck/ops/internal/finding"
)

const (
	marked = "MARKED-c1ear-text"
	head   = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  namespace: shop\n"
	values = "stringData:\n  password: " + marked + "\n"
)

var (
	markedBase64 = base64.StdEncoding.EncodeToString([]byte(marked))
	testKey      = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 1024)) })
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectHidden(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "MARKED") || strings.Contains(text, markedBase64[:12]) {
		t.Errorf("clear text in:\n%.2000s", text)
	}
}

func sealText(t *testing.T, input string, options Options) (objects []*sealed.SealedSecret, findings finding.List) {
	t.Helper()
	secrets, err := Read("in", []byte(input), options, &findings)
	if err != nil {
		t.Fatal(err)
	}
	manifest := string(must(secrets.Seal(&testKey().PublicKey, false)))
	expectHidden(t, fmt.Sprint(manifest, findings, secrets.Report()))
	for _, document := range strings.Split(manifest, "---\n")[1:] {
		objects = append(objects, &sealed.SealedSecret{})
		if err := yaml.UnmarshalStrict([]byte(document), objects[len(objects)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return objects, findings
}

func open(object *sealed.SealedSecret) (*corev1.Secret, error) {
	return object.Unseal(scheme.Codecs, map[string]*rsa.PrivateKey{"": testKey()})
}

func TestAScopeDecidesWhereItOpens(t *testing.T) {
	const annotated = "  annotations: {sealedsecrets.bitnami.com/%s: %s}\n"
	opens := map[string]string{"strict": "shop/db", "namespace-wide": "shop/db shop/other", "cluster-wide": "shop/db shop/other other/db"}
	for _, test := range []struct{ flag, annotations, want string }{
		{"", "", "strict"},
		{"namespace-wide", "", "namespace-wide"},
		{"cluster-wide", "", "cluster-wide"},
		{"", fmt.Sprintf(annotated, "namespace-wide", `"true"`), "namespace-wide"},
		{"", fmt.Sprintf(annotated, "cluster-wide", "True"), "cluster-wide"},
		{"", fmt.Sprintf(annotated, "cluster-wide", "false"), "strict"},
		{"strict", fmt.Sprintf(annotated, "cluster-wide", "true"), "strict"},
	} {
		objects, _ := sealText(t, head+test.annotations+values, Options{Scope: test.flag})
		var opened []string
		for _, id := range []string{"shop/db", "shop/other", "other/db"} {
			objects[0].Namespace, objects[0].Name, _ = strings.Cut(id, "/")
			if secret, err := open(objects[0]); err == nil && string(secret.Data["password"]) == marked {
				opened = append(opened, id)
			}
		}
		if got := strings.Join(opened, " "); got != opens[test.want] {
			t.Errorf("%+v opens as %q", test, got)
		}
	}
}

func TestTheResultIsKubeseals(t *testing.T) {
	input := head + "  uid: 0c1d\n  resourceVersion: '7'\n  creationTimestamp: '2026-01-02T03:04:05Z'\n  finalizers: [example.com/keep]\n  labels: {tier: back}\n" +
		"  annotations: {note: a <b> & ü, kubectl.kubernetes.io/last-applied-configuration: '{}'}\n  ownerReferences: [{kind: Job, name: a}]\n" +
		"type: example.com/own\nimmutable: true\ndata: {binary: AP8=, '1': ''}\n" + values + "---\nkind: Secret\nmetadata: {name: two, namespace: shop, creationTimestamp: null}\n" + values
	ciphertext := regexp.MustCompile(`A[\w+/]{150,}=*`)
	noCluster := clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: "shop"}})
	for _, scope := range []sealed.SealingScope{sealed.StrictScope, sealed.NamespaceWideScope, sealed.ClusterWideScope} {
		for _, format := range []string{"yaml", "json"} {
			var theirs bytes.Buffer
			if err := kubeseal.Seal(noCluster, format, strings.NewReader(input), &theirs, scheme.Codecs, &testKey().PublicKey, scope, false, "", ""); err != nil {
				t.Fatal(err)
			}
			ours := must(must(Read("in", []byte(input), Options{Scope: scope.String()}, &finding.List{})).Seal(&testKey().PublicKey, format == "json"))
			if got, want := ciphertext.ReplaceAll(ours, nil), ciphertext.ReplaceAll(theirs.Bytes(), nil); !bytes.Equal(got, want) {
				t.Errorf("got:\n%s\nkubeseal gives:\n%s", got, want)
			}
		}
	}
}

func TestEveryFormOfInput(t *testing.T) {
	object := func(name string) string {
		return `{"kind": "Secret", "metadata": {"name": "` + name + `"},` + "\n" + ` "data": {"a": "YQ=="}}`
	}
	const one, two = `shop/db map["a":"a"]`, `shop/db map["a":"a"] shop/two map["a":"a"]`
	for input, want := range map[string]string{
		object("db"):                        one,
		object("db") + "\n" + object("two"): two,
		"---\n" + object("db") + "\n---\n# nothing\n---\n" + object("two"):                                             two,
		`{"kind": "List", "metadata": {"resourceVersion": ""}, "items": [` + object("db") + "," + object("two") + "]}": two,
		"kind: SecretList\nitems:\n- metadata: {name: db}\n  data: {a: YQ==}":                                          one,
		"\ufeff" + strings.ReplaceAll(head+"stringData:\n  a: a\n", "\n", "\r\n"):                                      one,
		head + "stringData: {a: a}\ndata: {a: Yg==}":                                                                   one,
		head + "data:\n  a: |\n    AP\n    8=\n":                                                                       `shop/db map["a":"\x00\xff"]`,
		head + "stringData:\n  a: 0123\n  b: yes\n  c: 1.10\n  d: ''\n  e: |\n    x\n  f: '!x'\n  g: !!str 1e3\n":      `shop/db map["a":"0123" "b":"yes" "c":"1.10" "d":"" "e":"x\n" "f":"!x" "g":"1e3"]`,
	} {
		objects, _ := sealText(t, input, Options{Namespace: "shop"})
		var got []string
		for _, object := range objects {
			secret := must(open(object))
			got = append(got, fmt.Sprintf("%s/%s %q", secret.Namespace, secret.Name, secret.Data))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngives %s, want %s", input, got, want)
		}
	}
	if objects, _ := sealText(t, object("db"), Options{Scope: "cluster-wide"}); objects[0].Namespace != "" {
		t.Errorf("a cluster-wide Secret got the namespace %q", objects[0].Namespace)
	}
}

func TestTheTemplateRepeatsNoValue(t *testing.T) {
	objects, findings := sealText(t, head+`  managedFields: [{manager: `+marked+`}]
  generateName: `+marked+`
  finalizers: [example.com/`+marked+`]
  labels: {copy: `+marked+`, `+marked+`: a, pin: "42", app: db, shard: "420"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"stringData": {"password": "MARKED-earlier"}}'
    objectset.rio.cattle.io/applied: H4sIMARKED
    kapp.k14s.io/original: MARKED-earlier
    url: postgres://me:`+marked+`@db
    encoded: x `+markedBase64+`
    escaped: https://db/?password=MARKED+%26+more
    quoted: '{"a": "MARKED \"quoted\""}'
    line: MARKED second line
    sealedsecrets.bitnami.com/managed: "true"
`+values+`  pin: 42
  database: db
  tls: true
  spaced: MARKED & more
  quotes: MARKED "quoted"
  lines: "first\nMARKED second line\n"
`, Options{})
	template := objects[0].Spec.Template
	if got, want := []any{template.Labels, template.Annotations, len(findings)},
		[]any{map[string]string{"app": "db", "shard": "420"}, map[string]string{"sealedsecrets.bitnami.com/managed": "true"}, 8}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v, with %+v", got, want, findings)
	}
	if f := findings[0]; f.Place() != "in:9" || !strings.Contains(f.Message, "the label copy is left out") {
		t.Errorf("the first finding is %+v", f)
	}
}

func TestBadInputIsPlacedAndNeverQuoted(t *testing.T) {
	manyKeys := func(name string, n int) string {
		text := "---\nkind: Secret\nmetadata: {name: " + name + ", namespace: shop}\nstringData: {"
		for i := range n {
			text += fmt.Sprintf("k%d: a, ", i)
		}
		return text + "}\n"
	}
	var tooManyValues string
	for i := range 1 + maxValues/maxEntries {
		tooManyValues += manyKeys(fmt.Sprint("db", i), maxEntries)
	}
	const value = head + "stringData:\n  password: "
	for input, want := range map[string]string{
		"":                             "in: there is nothing to seal; give a Secret",
		"kind: List\nitems: []":        "in: there is nothing to seal",
		"kind: List\nitems: " + marked: "in:2: items is not a list",
		"PASSWORD=" + marked:           "in:1: this is not a Kubernetes object",
		"{\n  // a note\n  \"kind\": \"Secret\"\n}": "in:2: the line is a comment",
		tooManyValues:     "in:22: the input has more than 10000 values",
		"kind: ConfigMap": "in:1: the kind is ConfigMap, not Secret",
		"kind: " + marked: "in:1: the kind is not Secret",
		head + values + "---\nkind: SealedSecret":                   "in:9: this is sealed already",
		"kind: Secret\napiVersion: " + marked:                       "in:2: this is not the apiVersion",
		head:                                                        "in:1: the Secret has no values",
		head + "sops: {version: 3}":                                 "in:6: the Secret is encrypted by SOPS",
		head + "stringdata: {a: " + marked + "}":                    "in:6: the Secret has an unknown field; did you mean stringData?",
		head + values + marked + ": a":                              "in:8: the Secret has an unknown field; check its indentation",
		head + "  namespce: a\n" + values:                           "in:6: metadata has an unknown field; did you mean namespace?",
		head + "immutable: " + marked:                               "in:6: immutable is not a boolean",
		head + "data:\n  password: " + marked:                       "in:7: data.password is not base64; encode it",
		head + "data:\n  password:" + marked:                        "in:7: data is not a mapping",
		head + "stringData: {" + marked + "}":                       "in:6: a key of stringData has no value",
		head + "stringData: {a:" + marked + "}":                     "in:6: a key of stringData is not valid",
		value + "#" + marked:                                        "in:7: a key of stringData has no value",
		value + "&" + marked:                                        "in:7: a key of stringData has no value",
		value + "!" + marked:                                        "in:7: the line holds a YAML tag",
		value + "!" + marked + " rest":                              "in:7: the line holds a YAML tag",
		value + "*" + marked:                                        "in:7: an alias names no anchor",
		value + "@" + marked:                                        "in:7: a value starts with a character that YAML reserves",
		value + `"` + marked:                                        "in:7: a quote opened here is never closed",
		value + marked + ": " + marked:                              "in:7: this key is indented deeper",
		value + "[" + marked + "]":                                  "in:7: stringData.password is a mapping or a list",
		value + "{" + marked + ": 1, " + marked + ": 2}":            "in:7: this key is already set on line 7",
		value + strings.Repeat("a", 1<<20+1):                        "in:1: the Secret holds 1048577 bytes",
		"kind: Secret\n" + values:                                   "in:1: the Secret has no name",
		"kind: Secret\nmetadata: {name: " + marked + "}\n" + values: "in:2: the Secret's name is not valid",
		"kind: Secret\nmetadata: {name: db}\n" + values:             "in:2: the Secret has no namespace, and the scope strict seals it for one; set metadata.namespace",
		"kind: Secret\nmetadata: {name: db, namespace: " + marked + "}\n" + values:       "in:2: the Secret's namespace is not valid",
		head + "  labels: {a: b c}\n" + values:                                           "in:6: the value of the label a is not valid",
		head + "  annotations: {MARKED other: a}\n" + values:                             "in:6: the annotation's name is not valid",
		head + "  annotations: {a: " + strings.Repeat("a", 1<<18) + "}\n" + values:       "in:6: the annotations are larger",
		head + "  annotations: {sealedsecrets.bitnami.com/cluster-wide: yes}\n" + values: "in:6: sealedsecrets.bitnami.com/cluster-wide is neither true nor false",
		head + values + "---\n" + head + values:                                          "in:12: a Secret of this name and namespace is on line 4 already",
		manyKeys("db", maxEntries+1):                                                     "in:4: stringData has more than 2000 keys",
	} {
		_, err := Read("in", []byte(input), Options{}, &finding.List{})
		if expectHidden(t, fmt.Sprint(err)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.200s\ngives %v, want %s", input, err, want)
		}
	}
	for options, want := range map[Options]string{
		{Namespace: "other"}: "in:5: the Secret is in the namespace shop, but other was asked for",
		{Namespace: "Shop"}:  `"Shop" cannot be the name of a namespace`,
		{Scope: "wide"}:      `"wide" is not a scope`,
	} {
		if _, err := Read("in", []byte(head+values), options, &finding.List{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v gives %v, want %s", options, err, want)
		}
	}
}

func TestNoPunctuationAroundAValueGetsItQuoted(t *testing.T) {
	signs := append(strings.Split("!\"#%&'*,-:>?@[\\]`{|}\t\n\x00\xff", ""), "", "|\n", "? ", "- ", ": ", "!<", "!!binary ", "\n%TAG ", "\n---\n", "<<: ")
	for _, before := range signs {
		for _, after := range signs {
			// The tilde keeps it from being a valid key or name, which the result would show too.
			_, err := Read("in", []byte(head+"stringData:\n  password: "+before+"MARKED~"+after), Options{}, &finding.List{})
			expectHidden(t, fmt.Sprint(err))
		}
	}
}

package helm

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/k3deck/k3deck/ops/internal/secret"
)

// expectValues takes the values as JSON, or a part of the error.
func (p project) expectValues(keys, want string) {
	p.t.Helper()
	w, err := p.decode("chart: web, " + keys)
	if got, _ := json.Marshal(w.Values); err == nil && string(got) != want {
		p.t.Errorf("%s: got %s, want %s", keys, got, want)
	} else if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame")) {
		p.t.Errorf("%s: got %q, want %q and no secret", keys, err, want)
	}
}

func TestValuesFilesAsPeopleSaveThem(t *testing.T) {
	const clean, values = "db:\n  password: sesame\n  town: Köln\n", `{"db":{"password":"sesame","town":"Köln"}}`
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	p := newProject(t)
	for text, want := range map[string]string{
		clean: values,
		wide:  values,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"): values,
		"---\ndb: {town: Bonn}\n---\n" + clean:             values,
		"# nothing yet\n":                                  "{}",
		"a: 1\u00a0km":                                     "{\"a\":\"1\u00a0km\"}",
		strings.ReplaceAll(clean, "  ", "\u00a0\u00a0"):    "no-break space",
		strings.Replace(clean, ": ", ":\u00a0", 1):         "line 2 has a no-break space",
		strings.ReplaceAll(clean, "  ", "\t"):              "line 2",
		strings.ReplaceAll(clean, "ö", "\xf6"):             "UTF-8",
		"```yaml\n" + clean + "```\n":                      "cannot start any token",
		"password: {{ sesame }}":                           "no templates",
		"- sesame":                                         "not a YAML mapping",
		"$ANSIBLE_VAULT;1.1;AES256\n3132\n":                "encrypted",
	} {
		p.write("values.yaml", text)
		p.expectValues("values_files: values.yaml", want)
	}
}

func TestSetTakesAValueAsText(t *testing.T) {
	p := newProject(t)
	for keys, want := range map[string]string{
		`set: {a: 'x,y=z\', b: '{c}', c: ''}`:                      `{"a":"x,y=z\\","b":"{c}","c":""}`,
		`set: {tag: 1.10, pin: '007', port: '80', 'off': 'false'}`: `{"off":false,"pin":"007","port":80,"tag":"1.10"}`,
		`set_string: {a: true, b: 80}`:                             `{"a":"true","b":"80"}`,
		`set: {'a\.b.c[1]': x, d: [1, {e: f}]}`:                    `{"a.b":{"c":[null,"x"]},"d":[1,{"e":"f"}]}`,
		`values: "a: {b: 1}", set: {a.c: 2}`:                       `{"a":{"b":1,"c":2}}`,
		`values: {a: 1}, set: {a.b: sesame}`:                       "cannot be set",
	} {
		p.expectValues(keys, want)
	}
}

func TestValuesAreMaskedByName(t *testing.T) {
	values, err := parseValues([]byte(`{adminPassword: abc, api_key: 1234, secrets: {mine: abc}, env: [{name: SMTP_PASS, value: abc}, {name: HOST, value: mail}],
      existingSecret: db, tlsSecret: web, usePassword: true, bypass: all, key: role}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `v: + adminPassword: ******** + api_key: ******** + bypass: all + env: + - name: SMTP_PASS + value: ******** + - name: HOST + value: mail ` +
		`+ existingSecret: db + key: role + secrets: + mine: ******** + tlsSecret: web + usePassword: true`
	if got := strings.Join(strings.Fields(DiffValues("v", nil, values, &secret.Masker{})), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSecretsInTablesAndInWholeFiles(t *testing.T) {
	values := Values{
		"secretEnv": map[string]any{"STRIPE": "sk_live_0123456789", "USER": "postgres"},
		"config":    "host: db.example.com\n  password: \"in-a-file\"\napi_token = in-an-ini\nexistingSecret: only-a-name\n",
	}
	if got := slices.Sorted(slices.Values(values.Secrets())); !slices.Equal(got, []string{"in-a-file", "in-an-ini", "sk_live_0123456789"}) {
		t.Errorf("the secrets are %q", got)
	}
}

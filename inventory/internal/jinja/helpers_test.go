package jinja

import (
	"os"
	"path/filepath"
	"testing"
)

// lazy renders a value when it is asked for, as an inventory does.
type lazy struct {
	dict *Dict
	env  *Env
}

func (l lazy) Keys() ([]string, error) { return l.dict.Keys() }

func (l lazy) Get(key string) (any, bool, error) {
	value, found, err := l.dict.Get(key)
	switch raw := value.(type) {
	case string:
		value, err = Render(raw, *l.env)
	case *Dict:
		value = lazy{raw, l.env}
	}
	return value, found, err
}

func readTestdata(name string) (string, error) {
	root, err := os.OpenRoot("testdata")
	if err != nil {
		return "", err
	}
	data, err := root.ReadFile(filepath.FromSlash(name))
	return string(data), firstFailure(err, root.Close())
}

func mustRead(t testing.TB, name string) string {
	t.Helper()
	text, err := readTestdata(name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// sampleEnv is what record.py gives to Ansible.
func sampleEnv(t testing.TB) Env {
	t.Helper()
	vars, err := Render("{{ text | from_yaml }}", envOf("text", mustRead(t, "vars.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	environment := map[string]string{"SAMPLE_SET": "from env", "SAMPLE_EMPTY": "", "HOME": "/home/sample"}
	env := &Env{ReadFile: readTestdata, Getenv: func(name string) (string, bool) {
		value, found := environment[name]
		return value, found
	}}
	env.Vars = lazy{vars.(*Dict), env}
	return *env
}

// envOf takes names and values in turn.
func envOf(pairs ...any) Env {
	vars := NewDict()
	for i := 0; i < len(pairs); i += 2 {
		vars.Set(pairs[i].(string), pairs[i+1])
	}
	return Env{Vars: vars}
}

// repr is Python's repr(), which shows a value's type.
func repr(value any) string {
	if text, ok := value.(string); ok {
		return quotePython(text)
	}
	return Print(value)
}

package jinja

import (
	"encoding/json"
	"strings"
	"testing"
)

type answer struct {
	Template, Value, Error string
	unsupported            bool
}

// recordedAnswers pairs the templates with what ansible-core made of them.
func recordedAnswers(t testing.TB) []answer {
	t.Helper()
	var answers []answer
	recorded := strings.Split(strings.TrimSpace(mustRead(t, "answers.jsonl")), "\n")[1:]
	for line := range strings.SplitSeq(mustRead(t, "templates.txt"), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		var a answer
		line, a.unsupported = strings.CutPrefix(line, "unsupported: ")
		if len(answers) == len(recorded) || json.Unmarshal([]byte(recorded[len(answers)]), &a) != nil ||
			a.Template != strings.ReplaceAll(line, "⏎", "\n") {
			t.Fatalf("no answer for %s; run testdata/record.py", line)
		}
		answers = append(answers, a)
	}
	if len(answers) != len(recorded) {
		t.Fatal("there are more answers than templates; run testdata/record.py")
	}
	return answers
}

func outcome(template string, env Env) (answer, error) {
	value, err := Render(template, env)
	switch {
	case err == nil:
		return answer{Template: template, Value: repr(value)}, nil
	case isUndefined(err):
		return answer{Template: template, Error: "undefined"}, err
	}
	return answer{Template: template, Error: "failed"}, err
}

func TestAgreesWithAnsible(t *testing.T) {
	env := sampleEnv(t)
	for _, want := range recordedAnswers(t) {
		got, err := outcome(want.Template, env)
		if want.unsupported {
			if got.Error != "failed" || want.Error != "" {
				t.Errorf("%q: want a refusal of what Ansible accepts; got %s%s, Ansible %s%s",
					want.Template, got.Value, got.Error, want.Value, want.Error)
			}
		} else if got != want {
			t.Errorf("%q\n got %s%s (%v)\nwant %s%s", want.Template, got.Value, got.Error, err, want.Value, want.Error)
		}
	}
}

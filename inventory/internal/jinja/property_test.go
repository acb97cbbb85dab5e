package jinja

import (
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf8"
)

func check(t *testing.T, property any) {
	t.Helper()
	if err := quick.Check(property, &quick.Config{MaxCount: 100, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func gives(template string, want any, vars ...any) bool {
	got, err := Render(template, envOf(vars...))
	return err == nil && repr(got) == repr(want)
}

func TestDivisionAddsUp(t *testing.T) {
	check(t, func(a int32, b int8) bool {
		return b == 0 || gives("{{ a // b * b + a % b == a and (a % b) * b >= 0 }}", true, "a", int64(a), "b", int64(b))
	})
}

func TestValuesAreNeverEvaluated(t *testing.T) {
	check(t, func(text string) bool {
		text += "{{ missing }}"
		return gives("{{ s }}", text, "s", text) && gives("<{{ s }}>", "<"+text+">", "s", text)
	})
}

func TestEncodingsRoundTrip(t *testing.T) {
	check(t, func(texts []string, n int64, f float64) bool {
		value := []any{listOf(texts), n, f}
		text := strings.Join(texts, "")
		return gives("{{ v | to_json | from_json }}", value, "v", value) &&
			gives("{{ s | b64encode | b64decode }}", text, "s", text)
	})
}

func TestPrintedValuesReadBack(t *testing.T) {
	check(t, func(text string, n int32, f float64) bool {
		value := []any{text + "\\'\"\n", int64(n), f, nil, true}
		return gives("{% set v = "+Print(value)+" %}{{ v }}", value)
	})
}

func TestSlicesAndSplitsRejoin(t *testing.T) {
	check(t, func(words []string, at int8) bool {
		text := strings.Join(words, ",")
		return gives("{{ [s[:i] ~ s[i:], s[::-1] | reverse, s.split(',', i) | join(','), s.rsplit(',', i) | join(',')] }}",
			[]any{text, text, text, text}, "s", text, "i", int64(at))
	})
}

func TestSortAndUniqueAgreeWithGo(t *testing.T) {
	check(t, func(numbers []int8) bool {
		list := func(numbers []int8) (out []any) {
			for _, n := range numbers {
				out = append(out, int64(n))
			}
			return out
		}
		want := list(slices.Compact(slices.Sorted(slices.Values(numbers))))
		return gives("{{ v | unique | sort }}", want, "v", list(numbers)) &&
			gives("{{ v | union(v) | sort }}", want, "v", list(numbers))
	})
}

func isPlain(value any) bool {
	switch value := value.(type) {
	case nil, bool, int64, float64:
		return true
	case string:
		return utf8.ValidString(value)
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !isPlain(item) })
	case *Dict:
		return !slices.ContainsFunc(value.keys, func(key string) bool { return !isPlain(value.values[key]) })
	}
	return false
}

func FuzzRender(f *testing.F) {
	for _, a := range recordedAnswers(f) {
		f.Add(a.Template)
	}
	env := sampleEnv(f)
	f.Fuzz(func(t *testing.T, template string) {
		value, err := Render(template, env)
		if err == nil && IsTemplate(template) && !isPlain(value) {
			t.Errorf("got %#v", value)
		}
	})
}

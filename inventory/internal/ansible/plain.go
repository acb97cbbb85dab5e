package ansible

import (
	"fmt"
	"math"
	"slices"

	"github.com/k3deck/k3deck/inventory/internal/jinja"
)

// Show returns a variable as plain Go values that encoding/json can write.
// With spent nil it is as it was written. Otherwise its templates are evaluated
// and their cost is added to spent, which the variables of one host share.
func (s Scope) Show(name string, data Data, spent *int, showSecrets bool) (any, error) {
	return shower{s, spent != nil, spent, showSecrets}.show(data, namesSecret(name))
}

type shower struct {
	scope       Scope
	resolve     bool
	spent       *int
	showSecrets bool
}

func (s shower) show(data Data, isSecret bool) (any, error) {
	if s.resolve {
		var err error
		if data, err = s.evaluate(data); err != nil {
			return nil, err
		}
	}
	switch {
	case data.IsList():
		return s.list(data, isSecret)
	case data.IsMap():
		return s.mapping(data, isSecret)
	case s.showSecrets || data.IsNull():
		return data.jsonScalar(), nil
	case data.secret || data.isEncrypted():
		return mask, nil
	case isSecret && data.isMaskable() && (s.resolve || !loneVariable.MatchString(data.Literal())):
		return mask, nil
	}
	value := data.jsonScalar()
	if text, ok := value.(string); ok {
		return maskText(text), nil
	}
	return value, nil
}

func (s shower) evaluate(data Data) (Data, error) {
	if !data.final && !jinja.IsTemplate(data.Literal()) {
		return s.scope.Evaluate(data)
	}
	if *s.spent <= maxHostValues {
		var e evaluation
		value, err := e.evaluate(s.scope, data)
		if *s.spent += e.values + 1 + len(value.Literal())/bytesPerValue; err != nil || *s.spent <= maxHostValues {
			return value, err
		}
	}
	return data, &Error{Position: data.at, Fix: "simplify them, or look at one variable with k3deck inventory explain", Cause: jinja.ErrLimit,
		Message: fmt.Sprintf("takes the templates of this host past %d values", maxHostValues)}
}

func (s shower) list(data Data, isSecret bool) (any, error) {
	items := data.Items()
	list := make([]any, len(items))
	for i, item := range items {
		var err error
		if list[i], err = s.show(item, isSecret || i > 0 && isSecretFlag(items[i-1])); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (s shower) mapping(data Data, isSecret bool) (any, error) {
	mapping := map[string]any{}
	entries := data.Entries()
	// Kubernetes writes an environment as {name: K3S_TOKEN, value: …}.
	isSecretPair := slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Key == "name" && looksSecret(entry.Value.Literal()) })
	for _, entry := range entries {
		if s.resolve && s.scope.IsOmitted(entry.Value) {
			continue
		}
		// In registries.yaml, a single value under auth is the encoded password.
		hide := isSecret || looksSecret(entry.Key) || entry.Key == "value" && isSecretPair || entry.Key == "auth" && entry.Value.isMaskable()
		var err error
		if mapping[entry.Key], err = s.show(entry.Value, hide); err != nil {
			return nil, err
		}
	}
	return mapping, nil
}

// jsonScalar keeps as text the numbers that Go or JSON cannot hold.
func (d Data) jsonScalar() any {
	value, err := d.Scalar()
	if number, ok := value.(float64); err != nil || ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return d.Literal()
	}
	return value
}

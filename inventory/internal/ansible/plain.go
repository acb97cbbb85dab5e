package ansible

import "math"

// Show returns a variable as plain Go values that encoding/json can write.
// With resolve its templates are evaluated; without, it is as it was written.
func (s Scope) Show(name string, data Data, resolve, showSecrets bool) (any, error) {
	return shower{s, resolve, showSecrets}.show(data, namesSecret(name))
}

type shower struct {
	scope       Scope
	resolve     bool
	showSecrets bool
}

func (s shower) show(data Data, isSecret bool) (any, error) {
	if s.resolve {
		var err error
		if data, err = s.scope.Evaluate(data); err != nil {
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
	for _, entry := range data.Entries() {
		if s.resolve && s.scope.IsOmitted(entry.Value) {
			continue
		}
		var err error
		if mapping[entry.Key], err = s.show(entry.Value, isSecret || looksSecret(entry.Key)); err != nil {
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

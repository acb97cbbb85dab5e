package jinja

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
)

var errZeroDivision = errors.New("division by zero")

func sign(operator string, value any) (any, error) {
	factor := int64(1)
	if operator == "-" {
		factor = -1
	}
	if f, ok := value.(float64); ok {
		return f * float64(factor), nil
	}
	if n, ok := integer(value); ok {
		return integerArithmetic("*", n, factor)
	}
	return nil, mismatch("a number after "+operator, value)
}

func (e *evaluator) operate(operator string, left, right any) (any, error) {
	if operator == "~" {
		return e.join(slices.DeleteFunc([]any{left, right}, is[noElse]), "")
	}
	if format, ok := left.(string); ok && operator == "%" {
		return e.percentFormat(format, right)
	}
	if err := firstFailure(left, right); err != nil {
		// Python's sequences reject the operand before it can count as undefined.
		if _, list := sequence(left); list || is[string](left) && operator == "*" {
			err = firm(err)
		}
		return nil, err
	}
	a, leftInteger := integer(left)
	b, rightInteger := integer(right)
	x, leftNumber := number(left)
	y, rightNumber := number(right)
	switch {
	case leftInteger && rightInteger:
		if err := e.spend(4 * stepCost); err != nil {
			return nil, err
		}
		return integerArithmetic(operator, a, b)
	case leftNumber && rightNumber:
		return floatArithmetic(operator, x, y)
	case operator == "*" && rightInteger:
		return e.repeat(left, b)
	case operator == "*" && leftInteger:
		return e.repeat(right, a)
	case operator != "+":
	case is[string](left) && is[string](right):
		return e.join([]any{left, right}, "")
	case is[tuple](left) && is[tuple](right):
		items, err := e.concat(left.(tuple), right.(tuple))
		return tuple(items), err
	case is[[]any](anyOrder(left)) && is[[]any](anyOrder(right)):
		items, err := e.concat(anyOrder(left).([]any), anyOrder(right).([]any))
		if is[unordered](right) {
			left = right
		}
		return orderedLike(left, items), err
	}
	return nil, fmt.Errorf("%s does not apply to %s and %s", operator, typeName(left), typeName(right))
}

func (e *evaluator) concat(left, right []any) ([]any, error) {
	if err := e.spend((len(left) + len(right)) * stepCost); err != nil {
		return nil, err
	}
	return append(append([]any{}, left...), right...), nil
}

func (e *evaluator) repeat(value any, times int64) (any, error) {
	count := int(min(max(times, 0), maxWork))
	switch value := value.(type) {
	case string:
		if err := e.reserve(len(value) * count); err != nil {
			return nil, err
		}
		return strings.Repeat(value, count), nil
	case []any:
		if err := e.spend(len(value) * count * stepCost); err != nil {
			return nil, err
		}
		return slices.Repeat(value, count), nil
	}
	return nil, mismatch("text or a list to repeat", value)
}

// integerArithmetic works as Python does, without bounds, and then checks the size.
func integerArithmetic(operator string, a, b int64) (any, error) {
	if b == 0 && (operator == "/" || operator == "//" || operator == "%") {
		return nil, errZeroDivision
	}
	x, y := big.NewInt(a), big.NewInt(b)
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "/":
		if max(x.BitLen(), y.BitLen()) > 53 {
			return nil, unsupported("dividing integers beyond 53 bits with /")
		}
		return float64(a) / float64(b), nil
	case "//", "%":
		_, rest := x.QuoRem(x, y, new(big.Int))
		if rest.Sign()*y.Sign() < 0 { // Python rounds down, not towards zero
			x.Sub(x, big.NewInt(1))
			rest.Add(rest, y)
		}
		if operator == "%" {
			x = rest
		}
	case "**":
		if b < 0 {
			return nil, unsupported("** with a negative exponent")
		}
		if b > 64 {
			return nil, errOverflow
		}
		x.Exp(x, y, nil)
	}
	if !x.IsInt64() {
		return nil, errOverflow
	}
	return x.Int64(), nil
}

func floatArithmetic(operator string, x, y float64) (any, error) {
	switch operator {
	case "+":
		return finite(x + y)
	case "-":
		return finite(x - y)
	case "*":
		return finite(x * y)
	case "**": // the last digit depends on the C library
		return nil, unsupported("** with decimal numbers")
	}
	if y == 0 {
		return nil, errZeroDivision
	}
	if operator == "/" {
		return finite(x / y)
	}
	if math.Abs(x/y) > 1<<53 {
		return nil, unsupported(operator + " with a quotient beyond 53 bits")
	}
	rest := math.Mod(x, y)
	quotient := (x - rest) / y
	if rest != 0 && (rest < 0) != (y < 0) {
		rest += y
		quotient--
	}
	if operator == "%" {
		return finite(math.Copysign(rest, y))
	}
	whole := math.Floor(quotient)
	if quotient-whole > 0.5 {
		whole++
	}
	return finite(math.Copysign(whole, x/y))
}

var errNotFinite = unsupported("an infinite number or NaN")

func finite(f float64) (any, error) {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return nil, errNotFinite
	}
	return f, nil
}

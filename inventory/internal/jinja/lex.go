package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind int

const (
	tokenEnd     tokenKind = iota
	tokenText              // what stands outside the tags
	tokenSymbol            // an operator, or a tag's delimiter
	tokenName              // keywords too
	tokenLiteral           // a string or a number
)

type token struct {
	kind  tokenKind
	text  string
	value any
}

var (
	tagStart = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart = regexp.MustCompile(`^\s*raw\s*(-?)%\}`)
	rawEnd   = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?)%\}`)

	nameToken    = regexp.MustCompile(`^[A-Za-z_]\w*`)
	floatToken   = regexp.MustCompile(`^\d(_?\d)*((\.\d(_?\d)*)?[eE][-+]?\d(_?\d)*|\.\d(_?\d)*)`)
	integerToken = regexp.MustCompile(`^(?i:0b(_?[01])+|0o(_?[0-7])+|0x(_?[\da-f])+|[1-9](_?\d)*|0(_?0)*)`)
	symbolToken  = regexp.MustCompile(`^(//|\*\*|[=!<>]=|[-+*/%~<>=.,:|()\[\]{}])`)

	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

type lexer struct {
	rest   string
	tokens []token
}

func lex(source string) ([]token, error) {
	l := &lexer{rest: strings.TrimSuffix(lineEnds.Replace(source), "\n")}
	for len(l.tokens) <= maxTokens {
		at := tagStart.FindStringIndex(l.rest)
		if at == nil {
			l.text(l.rest, "")
			return l.tokens, nil
		}
		opening, sign := l.rest[at[0]:at[0]+2], l.rest[at[0]+2:at[1]]
		l.text(l.rest[:at[0]], sign)
		l.rest = l.rest[at[1]:]
		var err error
		switch {
		case opening == "{#":
			err = l.comment()
		case opening == "{{":
			err = l.tag("{{", "}}")
		case rawStart.MatchString(l.rest):
			err = l.raw()
		default:
			err = l.tag("{%", "%}")
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errTooMany
}

// text adds the text before a tag that opens with the given sign.
func (l *lexer) text(text, sign string) {
	if sign == "-" {
		text = strings.TrimRightFunc(text, isSpace)
	}
	if text != "" {
		l.tokens = append(l.tokens, token{kind: tokenText, text: text})
	}
}

// trim drops what a closing sign asks for. Without a sign, that is the one
// newline of Ansible's trim_blocks.
func (l *lexer) trim(sign string) {
	switch sign {
	case "-":
		l.rest = strings.TrimLeftFunc(l.rest, isSpace)
	case "":
		l.rest = strings.TrimPrefix(l.rest, "\n")
	}
}

func (l *lexer) comment() error {
	body, rest, closed := strings.Cut(l.rest, "#}")
	if !closed {
		return syntaxError("a {# comment is not closed")
	}
	l.rest = rest
	if strings.HasSuffix(body, "-") {
		l.trim("-")
	} else if !strings.HasSuffix(body, "+") {
		l.trim("")
	}
	return nil
}

func (l *lexer) raw() error {
	start := rawStart.FindStringSubmatch(l.rest)
	l.rest = l.rest[len(start[0]):]
	if start[1] == "-" {
		l.trim("-")
	}
	at := rawEnd.FindStringSubmatchIndex(l.rest)
	if at == nil {
		return syntaxError("{% raw %} has no {% endraw %}")
	}
	l.text(l.rest[:at[0]], l.rest[at[2]:at[3]])
	sign := l.rest[at[4]:at[5]]
	l.rest = l.rest[at[1]:]
	l.trim(sign)
	return nil
}

func (l *lexer) skip(prefix string) (found bool) {
	l.rest, found = strings.CutPrefix(l.rest, prefix)
	return found
}

func (l *lexer) closeTag(closing string) bool {
	switch {
	case l.skip("-" + closing):
		l.trim("-")
	case closing == "}}":
		return l.skip(closing)
	case l.skip(closing):
		l.trim("")
	default:
		return l.skip("+" + closing)
	}
	return true
}

func (l *lexer) tag(opening, closing string) error {
	l.tokens = append(l.tokens, token{kind: tokenSymbol, text: opening})
	braces := 0
	for len(l.tokens) <= maxTokens {
		l.rest = strings.TrimLeftFunc(l.rest, isSpace)
		if braces == 0 && l.closeTag(closing) {
			l.tokens = append(l.tokens, token{kind: tokenSymbol, text: closing})
			return nil
		}
		if l.rest == "" {
			return syntaxError(opening + " has no " + closing)
		}
		// Ansible keeps backslashes as written in {{ }}, but not in {% %}.
		next, err := l.token(opening == "{%")
		if err != nil {
			return err
		}
		switch next.text {
		case "{":
			braces++
		case "}":
			braces--
		}
		l.tokens = append(l.tokens, next)
		l.rest = l.rest[len(next.text):]
	}
	return errTooMany
}

func (l *lexer) token(escapes bool) (token, error) {
	if l.rest[0] == '\'' || l.rest[0] == '"' {
		return l.quoted(escapes)
	}
	if text := nameToken.FindString(l.rest); text != "" {
		return token{kind: tokenName, text: text}, nil
	}
	if text := symbolToken.FindString(l.rest); text != "" {
		return token{kind: tokenSymbol, text: text}, nil
	}
	// In list.0.1 the numbers are two indexes.
	afterDot := l.tokens[len(l.tokens)-1].text == "."
	var value any
	var err error
	text := floatToken.FindString(l.rest)
	if text != "" && !afterDot {
		value, err = strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	} else if text = integerToken.FindString(l.rest); text != "" {
		value, err = strconv.ParseInt(text, 0, 64)
	} else {
		return token{}, syntaxError("a character that cannot stand in an expression")
	}
	if err != nil {
		return token{}, errOverflow
	}
	return token{kind: tokenLiteral, text: text, value: value}, nil
}

func (l *lexer) quoted(escapes bool) (token, error) {
	for i := 1; i < len(l.rest); i++ {
		switch l.rest[i] {
		case '\\':
			i++
		case l.rest[0]:
			var err error
			value := l.rest[1:i]
			if escapes {
				value, err = unescape(value)
			}
			return token{kind: tokenLiteral, text: l.rest[:i+1], value: value}, err
		}
	}
	return token{}, syntaxError("a quote is not closed")
}

var escape = regexp.MustCompile(`(?s)\\([0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

var simpleEscapes = map[byte]string{
	'\\': `\`, 'a': "\a", 'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v",
}

// unescape reads the backslash escapes of a Python string.
func unescape(text string) (out string, err error) {
	out = escape.ReplaceAllStringFunc(text, func(match string) string {
		first := match[1]
		digits, base := match[1:], 8
		switch {
		case simpleEscapes[first] != "":
			return simpleEscapes[first]
		case first == '\n':
			return ""
		case first == '\'' || first == '"':
			return match[1:]
		case first == 'x' || first == 'u' || first == 'U':
			digits, base = match[2:], 16
		case first != 'N' && first < utf8.RuneSelf && (first < '0' || first > '7'):
			return match
		}
		code, bad := strconv.ParseInt(digits, base, 32)
		if bad != nil || !utf8.ValidRune(rune(code)) {
			err = unsupported("a named, incomplete or non-ASCII backslash escape")
		}
		return string(rune(code))
	})
	return out, err
}

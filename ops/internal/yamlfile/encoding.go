package yamlfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// encoding translates between a file's bytes and its text.
type encoding struct {
	wide binary.ByteOrder // of UTF-16; nil for UTF-8
	bom  int              // the length of the byte-order mark
}

func encodingOf(raw []byte) encoding {
	switch {
	case bytes.HasPrefix(raw, []byte("\xef\xbb\xbf")):
		return encoding{nil, 3}
	case bytes.HasPrefix(raw, []byte("\xff\xfe")):
		return encoding{binary.LittleEndian, 2}
	case bytes.HasPrefix(raw, []byte("\xfe\xff")):
		return encoding{binary.BigEndian, 2}
	case len(raw) >= 2 && raw[0] != 0 && raw[1] == 0:
		return encoding{binary.LittleEndian, 0}
	case len(raw) >= 2 && raw[0] == 0 && raw[1] != 0:
		return encoding{binary.BigEndian, 0}
	}
	return encoding{}
}

// char returns the first character of raw, or U+FFFD for bytes that are none.
func (e encoding) char(raw []byte) (r rune, size int) {
	if e.wide == nil {
		return utf8.DecodeRune(raw)
	}
	if len(raw) < 2 {
		return utf8.RuneError, len(raw)
	}
	if r = rune(e.wide.Uint16(raw)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(raw) >= 4 {
		if r = utf16.DecodeRune(r, rune(e.wide.Uint16(raw[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

// next is char, but any line end is one LF.
func (e encoding) next(raw []byte) (r rune, size int) {
	if r, size = e.char(raw); r != '\r' {
		return r, size
	}
	if following, more := e.char(raw[size:]); following == '\n' {
		size += more
	}
	return '\n', size
}

// decode returns the text, and whether some bytes were no characters.
func (e encoding) decode(raw []byte) (text string, lossy bool) {
	var out strings.Builder
	out.Grow(len(raw))
	for rest := raw[e.bom:]; len(rest) > 0; {
		r, size := e.next(rest)
		lossy = lossy || r == utf8.RuneError && size < utf8.RuneLen(r)
		out.WriteRune(r)
		rest = rest[size:]
	}
	return out.String(), lossy
}

func (e encoding) encode(text string) []byte {
	if e.wide == nil {
		return []byte(text)
	}
	units := utf16.Encode([]rune(text))
	raw := make([]byte, 2*len(units))
	for i, unit := range units {
		e.wide.PutUint16(raw[2*i:], unit)
	}
	return raw
}

// splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

// spliced returns the file's bytes after splices, which are in the order of the text.
func (f *File) spliced(splices []splice) []byte {
	raw := f.Raw
	for _, s := range slices.Backward(splices) {
		lines := strings.Split(s.text, "\n")
		encoded := make([][]byte, len(lines))
		for i, line := range lines {
			encoded[i] = f.encoding.encode(line)
		}
		raw = slices.Concat(raw[:f.rawOffset(s.from)], bytes.Join(encoded, f.lineEndNear(s.from)), raw[f.rawOffset(s.to):])
	}
	return raw
}

func (f *File) rawOffset(offset int) int {
	at := f.encoding.bom
	for range f.text[:offset] {
		_, size := f.encoding.next(f.Raw[at:])
		at += size
	}
	return at
}

// lineEndNear returns the bytes that end the line at offset, or else the line before.
func (f *File) lineEndNear(offset int) []byte {
	end := f.lineEnd(offset)
	if end == len(f.text) {
		end = f.lineStart(offset) - 1
	}
	if end < 0 {
		return f.encoding.encode("\n")
	}
	return f.Raw[f.rawOffset(end):f.rawOffset(end+1)]
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// adaptJSON rewrites what JSON allows and the YAML parser does not: \/,
// surrogate pairs and tabs outside the brackets. Every value keeps its column.
func adaptJSON(text string) (adapted string, isJSON bool) {
	if start := strings.TrimSpace(text); start == "" || start[0] != '{' && start[0] != '[' || !json.Valid([]byte(text)) {
		return text, false
	}
	return jsonString.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(quoted string) string {
		var value string
		if !strings.Contains(quoted, `\`) || json.Unmarshal([]byte(quoted), &value) != nil {
			return quoted
		}
		simpler := strconv.Quote(value)
		if spare := utf8.RuneCountInString(quoted) - utf8.RuneCountInString(simpler); spare >= 0 {
			return simpler + strings.Repeat(" ", spare)
		}
		return quoted
	}), true
}

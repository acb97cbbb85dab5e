package ansible

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// DisplayPath returns path relative to workDir when it lies below it.
func DisplayPath(workDir, path string) string {
	if relative, err := filepath.Rel(workDir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// unreadable explains a failed file system call without repeating the path.
func unreadable(name string, err error) error {
	at := Position{File: name}
	if errors.Is(err, fs.ErrNotExist) {
		return at.Errorf("check the path, and the target if it is a link", "no such file or directory")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return at.Errorf("check the path and its permissions", "cannot be read: %v", err)
}

func readBytes(path, name string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(name, err)
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(raw) > maxFileBytes {
		return nil, Position{File: name}.Errorf("split it into several files", "the file is larger than %d MiB", maxFileBytes>>20)
	}
	return raw, nil
}

// decodeText returns raw as UTF-8 with LF line ends and no byte-order mark.
// Bytes of an unknown encoding become U+FFFD, and lossy says so: they are
// harmless in a comment, but a value must not be guessed.
func decodeText(raw []byte) (text []byte, lossy bool) {
	text = raw
	if wide := wideEncoding(raw); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(raw); err == nil {
			text = decoded
		}
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !utf8.Valid(text) {
		text, lossy = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError))), true
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return text, lossy
}

// wideEncoding recognises UTF-16 and UTF-32 by a byte-order mark, or UTF-16
// by the zero bytes around a first ASCII character.
func wideEncoding(raw []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(raw, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), len(raw) >= 4 && raw[0] != 0 && raw[1] == 0 && raw[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), len(raw) >= 4 && raw[0] == 0 && raw[1] != 0 && raw[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

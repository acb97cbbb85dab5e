package secret

import "testing"

func TestClean(t *testing.T) {
	var masker Masker
	masker.Add("p@ss word", "p@ss", "abc", "first line\nsecond line")
	for text, want := range map[string]string{
		"p@ss word, p@ss":              "********, ********",
		"p%40ss+word cEBzcyB3b3Jk":     "******** ********",
		"p@\x1b[0mss":                  "********",
		"got second line":              "got ********",
		"abc is too short to mask":     "abc is too short to mask",
		"mysql://root:unknown@db/k3s":  "mysql://root:********@db/k3s",
		"https://example.com:8443/a b": "https://example.com:8443/a b",
		"K10" + "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef::server:x y": "******** y",
		"a -----BEGIN EC PRIVATE KEY-----\nMHc\n-----END EC PRIVATE KEY----- b":                "a ******** b",
		"\x1b]0;title\x07a\rb\tc\u202ed\u009b\xff\n日本":                                         "ab cd\uFFFD\n日本",
	} {
		if got := masker.Clean(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

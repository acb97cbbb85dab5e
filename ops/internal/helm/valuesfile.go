package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// A release is stored in one Secret, which holds 1 MiB after compression.
const maxValuesFile = 8 << 20

func readValues(path string) (Values, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w); a relative path starts at the playbook directory", path, errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxValuesFile+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxValuesFile:
		return nil, fmt.Errorf("it is larger than %d MiB, more than a release can hold", maxValuesFile>>20)
	case encrypted.Match(data):
		return nil, errors.New("it is encrypted, and values files are read as they are; put its secrets in variables, and use those under values")
	}
	return parseValues(data)
}

var (
	encrypted = regexp.MustCompile(`\$ANSIBLE_VAULT;|ENC\[AES256_GCM,`)
	yamlFault = regexp.MustCompile(`yaml: (line \d+: .*|found character .*|.*(UTF-8|control characters).*)`)
)

const noBreakSpace = "\u00a0"

// lineWithNoBreakSpace finds one that indents, or follows a key. It is 0 if there is none.
func lineWithNoBreakSpace(data []byte) int {
	return 1 + slices.IndexFunc(strings.Split(string(data), "\n"), func(line string) bool {
		return strings.HasPrefix(strings.TrimLeft(line, " "), noBreakSpace) || strings.Contains(line, ":"+noBreakSpace)
	})
}

func parseValues(data []byte) (Values, error) {
	values, err := loader.LoadValues(bytes.NewReader(data))
	// To YAML it is a letter, so keys that it indents would silently land at the top.
	if slices.ContainsFunc(Values(values).Paths(), func(path string) bool { return strings.Contains("."+path, "."+noBreakSpace) }) {
		return nil, errors.New("a key is indented with a no-break space, as text from a web page may be; replace those with plain spaces")
	}
	if err == nil {
		return values, nil
	}
	if line := lineWithNoBreakSpace(data); line > 0 {
		return nil, fmt.Errorf("it is not valid YAML, and line %d has a no-break space, as text from a web page does; replace those with plain spaces", line)
	}
	if fault := yamlFault.FindStringSubmatch(err.Error()); fault != nil { // other messages may quote a value
		return nil, fmt.Errorf("it is not valid YAML (%s); correct it, and save it as UTF-8", fault[1])
	}
	return nil, errors.New("it is not a YAML mapping of values; write KEY: VALUE lines, and no templates")
}

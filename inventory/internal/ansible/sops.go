package ansible

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

const sopsMarker = "ENC[AES256_GCM,"

// readableKey names what stays readable in output although SOPS encrypted it.
var readableKey = regexp.MustCompile(`(?i)(^|[_-])(host|hostname|address|endpoint|port|user|version)$`)

// sopsFile decrypts when a value is first read. SOPS leaves keys in clear
// text, so an inventory loads without the user's key.
type sopsFile struct {
	values func() (map[*yaml.Node]*yaml.Node, error) // encrypted → decrypted
}

// withSOPS takes the sops block out of a document that has one.
func (r *Reader) withSOPS(path string, document Data) Data {
	if !document.IsMap() {
		return document
	}
	content := document.node.Content
	for i := 0; i < len(content); i += 2 {
		if content[i].Value != "sops" || document.child(content[i+1], 0).entry("mac").IsNull() {
			continue
		}
		document.node.Content = slices.Delete(content, i, i+2)
		encrypted := document
		document.sops = &sopsFile{sync.OnceValues(func() (map[*yaml.Node]*yaml.Node, error) { return r.runSOPS(path, encrypted) })}
		break
	}
	return document
}

func (r *Reader) runSOPS(path string, encrypted Data) (map[*yaml.Node]*yaml.Node, error) {
	if r.KeepEncrypted {
		return nil, errKeptEncrypted
	}
	format := "yaml"
	if strings.HasSuffix(path, ".json") {
		format = "json"
	}
	// JSON leaves no doubt about types, where SOPS and Ansible read YAML differently.
	output, messages, err := r.run("sops", "--decrypt", "--input-type", format, "--output-type", "json", path)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, Position{}.Errorf("install sops", "is encrypted with SOPS, and no sops program is on PATH")
	}
	fix := "run sops --decrypt " + r.display(path) + " to see why"
	if err != nil {
		if strings.Contains(string(messages), "data key") {
			return nil, Position{}.Errorf("make your key available, as with SOPS_AGE_KEY_FILE, or "+fix, "is encrypted with SOPS, and sops has no key for it")
		}
		return nil, Position{}.Errorf(fix, "is encrypted with SOPS, and sops failed: %v", err)
	}
	decrypted, err := parseDocument(output, path)
	if err != nil {
		return nil, Position{}.Errorf(fix, "is encrypted with SOPS, and what sops printed cannot be read")
	}
	values := map[*yaml.Node]*yaml.Node{}
	r.pairSOPS(values, "", encrypted, decrypted)
	return values, nil
}

func (r *Reader) pairSOPS(values map[*yaml.Node]*yaml.Node, key string, encrypted, decrypted Data) {
	if decrypted.node == nil {
		return
	}
	if isSOPSValue(encrypted) {
		values[encrypted.node] = decrypted.node
		if looksSecret(key) && decrypted.isMaskable() || decrypted.scalarType() == "!!str" && !readableKey.MatchString(key) {
			r.tell(decrypted.Literal())
		}
	}
	plain := map[string]Data{}
	for _, entry := range decrypted.Entries() {
		plain[entry.Key] = entry.Value
	}
	for _, entry := range encrypted.Entries() {
		r.pairSOPS(values, entry.Key, entry.Value, plain[entry.Key])
	}
	if items, plainItems := encrypted.Items(), decrypted.Items(); len(items) == len(plainItems) {
		for i, item := range items {
			r.pairSOPS(values, key, item, plainItems[i])
		}
	}
}

func isSOPSValue(d Data) bool { return !d.final && strings.HasPrefix(d.Literal(), sopsMarker) }

// isSOPSComment recognises a comment inside a list, which SOPS turns into an item.
func isSOPSComment(node *yaml.Node) bool {
	return strings.HasPrefix(node.Value, sopsMarker) && strings.HasSuffix(node.Value, ",type:comment]")
}

// openSOPS returns d, decrypted if SOPS encrypted it.
func (d Data) openSOPS() (Data, error) {
	if !isSOPSValue(d) {
		return d, nil
	}
	if d.sops == nil {
		return d, d.at.Errorf("encrypt the whole file with sops; a value cannot be copied out of another", "is encrypted with SOPS, but its file has no sops block")
	}
	values, err := d.sops.values()
	if err != nil {
		return d, placed(err, d.at)
	}
	if values[d.node] == nil {
		return d, d.at.Errorf("check the file with sops --decrypt", "is encrypted with SOPS, and sops did not return it")
	}
	d.node, d.secret = values[d.node], true
	return d, nil
}

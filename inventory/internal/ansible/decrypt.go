package ansible

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/k3deck/k3deck/inventory/internal/vault"
)

// decrypt opens a vault. Its messages read on from subject.
func (r *Reader) decrypt(text string, at Position, subject string) ([]byte, error) {
	plain, err := r.decrypted.get(text, func() ([]byte, error) {
		envelope, err := vault.Parse([]byte(text))
		if err != nil {
			return nil, err
		}
		password, err := r.password.get(struct{}{}, r.FindPassword)
		if err != nil {
			return nil, err
		}
		return envelope.Open(password)
	})
	const encrypted = "%sis encrypted with Ansible Vault, "
	switch {
	case err == nil:
		return plain, nil
	case errors.Is(err, vault.ErrFormat):
		return nil, at.Errorf("encrypt it again with ansible-vault", encrypted+"but its first line is not that of format 1.1 or 1.2", subject)
	case errors.Is(err, vault.ErrDamaged):
		return nil, at.Errorf("restore it from version control, or encrypt it again", encrypted+"but its text is cut short or damaged", subject)
	case errors.Is(err, vault.ErrPassword):
		return nil, at.Errorf("give the password that it was encrypted with", encrypted+"and the vault password does not decrypt it", subject)
	}
	fault := &Error{Position: at, Message: subject + "is encrypted with Ansible Vault, and no password was given: " + err.Error(), Fix: passwordFix, Cause: err}
	if inner, ok := errors.AsType[*Error](err); ok {
		fault.Message, fault.Fix = subject+"is encrypted with Ansible Vault, and "+inner.Message, inner.Fix
	}
	return nil, fault
}

const passwordFix = "pass --vault-password-file FILE, or set ANSIBLE_VAULT_PASSWORD_FILE"

var errKeptEncrypted = errors.New("nothing is decrypted here")

// FindPassword reads the file, or asks.
func (r *Reader) FindPassword() (password string, err error) {
	switch {
	case r.KeepEncrypted:
		err = errKeptEncrypted
	case r.PasswordFile != "":
		password, err = r.readPasswordFile()
	case r.AskPassword != nil:
		password, err = r.AskPassword()
		password = strings.TrimSpace(password)
	default:
		err = Position{}.Errorf(passwordFix, "no password was given")
	}
	if err == nil && password == "" {
		err = Position{}.Errorf(passwordFix+", with the password in it", "the vault password is empty")
	}
	r.tell(password)
	return password, err
}

func (r *Reader) readPasswordFile() (string, error) {
	name := r.display(r.PasswordFile)
	raw, err := r.read(r.PasswordFile)
	// On a mounted Windows disk every file is executable, so the content decides too.
	if info, statErr := os.Stat(r.PasswordFile); statErr == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && (err != nil || isProgram(raw)) {
		return r.runPasswordScript(name)
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		return "", Position{}.Errorf(inner.Fix, "its password file %s: %s", name, inner.Message)
	}
	if bytes.HasPrefix(raw, []byte("#!/")) {
		return "", Position{}.Errorf("run chmod +x on it", "its password file %s is a script that is not executable", name)
	}
	if text, lossy := decodeText(raw); !lossy {
		raw = text
	}
	return strings.Trim(string(raw), " \t\r\n\v\f"), nil
}

func isProgram(content []byte) bool {
	return bytes.HasPrefix(content, []byte("#!")) || bytes.IndexByte(content, 0) >= 0 && wideEncoding(content) == nil
}

func (r *Reader) runPasswordScript(name string) (string, error) {
	var arguments []string
	if strings.HasSuffix(strings.TrimSuffix(name, filepath.Ext(name)), "-client") {
		arguments = []string{"--vault-id", "default"} // Ansible's convention for such names
	}
	// What the script writes to standard error may hold the password.
	output, _, err := r.run(r.PasswordFile, arguments...)
	if err != nil {
		return "", Position{}.Errorf("run it by hand to see why", "its password script %s failed: %v", name, err)
	}
	return strings.Trim(string(output), "\r\n"), nil
}

// run waits long enough for a person to unlock a key store.
func (r *Reader) run(program string, arguments ...string) (stdout, stderr []byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), programTimeout)
	defer cancel()
	var output, messages bytes.Buffer
	command := exec.CommandContext(ctx, program, arguments...)
	command.Dir, command.Stdout, command.Stderr, command.WaitDelay = r.WorkDir, &output, &messages, time.Second
	switch err = command.Run(); {
	case ctx.Err() != nil:
		err = errors.New("no answer in " + programTimeout.String())
	case errors.Is(err, exec.ErrWaitDelay):
		err = nil // it succeeded, and left an agent running
	}
	return output.Bytes(), messages.Bytes(), err
}

func (r *Reader) tell(secret string) {
	if secret = strings.TrimSpace(secret); secret != "" && r.OnSecret != nil {
		r.OnSecret(secret)
	}
}

// tellSecrets reports what must be masked of a decrypted file. Host names and versions stay readable.
func (r *Reader) tellSecrets(data Data, isSecret bool) {
	for _, pair := range data.appendPairs(nil) {
		r.tellSecrets(pair.Value, isSecret || namesSecret(pair.Key))
	}
	items := data.Items()
	for i, item := range items {
		r.tellSecrets(item, isSecret || i > 0 && isSecretFlag(items[i-1]))
	}
	switch {
	case !data.isMaskable():
	case isSecret:
		r.tell(data.Literal())
	default:
		for _, secret := range embeddedSecrets(data.Literal()) {
			r.tell(secret)
		}
	}
}

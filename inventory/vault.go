package inventory

import (
	"errors"

	"github.com/k3deck/k3deck/inventory/internal/vault"
)

// ErrNoVaultPassword is VaultPassword's error when the options give no way to one.
var ErrNoVaultPassword = errors.New("no vault password was given")

// VaultPassword returns the password with which Load would open a vault. There need be no inventory.
func VaultPassword(options Options) (string, error) {
	reader, err := options.reader()
	if err != nil {
		return "", err
	}
	if reader.PasswordFile == "" && reader.AskPassword == nil {
		return "", ErrNoVaultPassword
	}
	password, err := reader.FindPassword()
	return password, publicError(err)
}

// OpenVault decrypts the first of the node's variables that is a vault, which shows whether the password is the inventory's.
func (n *Node) OpenVault() (found bool, err error) {
	for _, name := range n.Names() {
		if winner, _ := n.scope.Winner(name); winner.Data.IsVault() {
			_, err := n.Var(name).Text()
			return true, err
		}
	}
	return false, nil
}

// Encrypt returns text as an Ansible Vault of format 1.1, with a line end.
func Encrypt(text, password string) (string, error) { return vault.Seal([]byte(text), password) }

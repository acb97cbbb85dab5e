package sshhost

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/remote/sshconfig"
)

type algorithms struct {
	ciphers, keyExchanges, macs, hostKeys []string
}

// hostKeyOrder is OpenSSH's, so that the fingerprint shown is the one that ssh shows.
var hostKeyOrder = []string{
	ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
	ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

func chooseAlgorithms(settings *sshconfig.Settings) (algorithms, error) {
	var firstErr error
	choose := func(name string, usual, weak []string) []string {
		option, ok := settings.First(strings.ToLower(name))
		if !ok {
			return usual
		}
		chosen := applyAlgorithmList(option.Args[0], usual, slices.Concat(usual, weak))
		if len(chosen) == 0 {
			firstErr = cmp.Or(firstErr, option.Errorf("add "+usual[0], "%s leaves nothing that k3deck supports", name))
		}
		return chosen
	}
	usual, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	chosen := algorithms{
		ciphers:      choose("Ciphers", usual.Ciphers, weak.Ciphers),
		keyExchanges: choose("KexAlgorithms", append(usual.KeyExchanges, "curve25519-sha256@libssh.org"), weak.KeyExchanges),
		macs:         choose("MACs", usual.MACs, weak.MACs),
		hostKeys:     choose("HostKeyAlgorithms", hostKeyOrder, weak.HostKeys),
	}
	return chosen, firstErr
}

// applyAlgorithmList reads a list that replaces the usual one or, after +, -
// or ^, adds to it, takes from it or goes before it.
func applyAlgorithmList(list string, usual, known []string) []string {
	var named []string
	for pattern := range strings.SplitSeq(strings.TrimLeft(list, "+-^"), ",") {
		for _, name := range known {
			if sshconfig.MatchList([]string{pattern}, name) && !slices.Contains(named, name) {
				named = append(named, name)
			}
		}
	}
	switch {
	case strings.HasPrefix(list, "+"):
		return slices.Concat(usual, named)
	case strings.HasPrefix(list, "^"):
		return slices.Concat(named, usual)
	case strings.HasPrefix(list, "-"):
		return slices.DeleteFunc(slices.Clone(usual), func(name string) bool { return slices.Contains(named, name) })
	}
	return named
}

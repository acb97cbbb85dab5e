package report

import "time"

// Sealed is the result of sealing. It holds none of the values in clear text.
type Sealed struct {
	// Manifest has the SealedSecrets, as YAML or JSON.
	Manifest    string             `json:"manifest"`
	Secrets     []SealedSecret     `json:"secrets"`
	Certificate SealingCertificate `json:"certificate"`
	// File is where Manifest was written, if anywhere.
	File     string    `json:"file,omitempty"`
	Findings []Finding `json:"findings"`
}

// SealedSecret is one Secret that was sealed.
type SealedSecret struct {
	// Namespace may be empty if the scope is cluster-wide.
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Scope     string   `json:"scope"`
	Keys      []string `json:"keys"`
}

// ID is NAMESPACE/NAME, or the name alone.
func (s SealedSecret) ID() string {
	if s.Namespace == "" {
		return s.Name
	}
	return s.Namespace + "/" + s.Name
}

// SealingCertificate is the public half of a Sealed Secrets controller's key.
type SealingCertificate struct {
	// Source is a file, or a place in a cluster.
	Source string `json:"source"`
	// Fingerprint is that of the key, as the controller works it out.
	Fingerprint string    `json:"fingerprint"`
	Expires     time.Time `json:"expires"`
	PEM         string    `json:"pem"`
}

// FetchedCertificate is a certificate that was asked for by itself.
type FetchedCertificate struct {
	SealingCertificate
	// File is where PEM was written, if anywhere.
	File     string    `json:"file,omitempty"`
	Findings []Finding `json:"findings"`
}

package project

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/k3deck/k3deck/ops/internal/localfile"
	"github.com/k3deck/k3deck/ops/report"
)

const savedFormat = 1

// Saved is the file that keeps the answers for one project's folder. It holds no secret.
type Saved string

type savedAnswers struct {
	Format  int                `json:"format"`
	Answers report.InitAnswers `json:"answers"`
}

// SavedIn names that file.
func SavedIn(stateDir, projectDir string) Saved {
	return Saved(filepath.Join(stateDir, "init", fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(projectDir)))))
}

// Read gives no answers if there is no file.
func (s Saved) Read() (report.InitAnswers, error) {
	data, err := os.ReadFile(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return report.InitAnswers{}, nil
	}
	var saved savedAnswers
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && saved.Format != savedFormat {
		err = fmt.Errorf("it is in format %d, and this k3deck knows %d", saved.Format, savedFormat)
	}
	if err != nil {
		return report.InitAnswers{}, fmt.Errorf("cannot read the saved answers in %s: %w; the questions start afresh", s, err)
	}
	return saved.Answers, nil
}

// Write replaces them.
func (s Saved) Write(answers report.InitAnswers) error {
	data, err := json.MarshalIndent(savedAnswers{savedFormat, answers}, "", "  ")
	if err != nil {
		return err
	}
	return localfile.Write(string(s), append(data, '\n'))
}

// Forget removes them. Any that stay are only offered again.
func (s Saved) Forget() { _ = os.Remove(string(s)) }

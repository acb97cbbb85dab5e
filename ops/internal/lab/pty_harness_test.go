//go:build lab

package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
)

// terminalAnswers are xterm's, in the order in which programs ask.
var terminalAnswers = [][2]string{
	{"\x1b]10;?", "\x1b]10;rgb:ffff/ffff/ffff\x1b\\"},
	{"\x1b]11;?", "\x1b]11;rgb:0000/0000/0000\x1b\\"},
	{"\x1b[6n", "\x1b[1;1R"},
	{"\x1b[c", "\x1b[?62;22c"},
}

// ptyScreen is a program on a bare pty, and when it wrote what. tmux would add its own delays.
type ptyScreen struct {
	cmd   *exec.Cmd
	start time.Time
	grew  chan struct{}
	end   func()

	mu     sync.Mutex
	output []byte
	writes []ptyWrite
}

// ptyWrite says that the output was so long, so soon after the start.
type ptyWrite struct {
	length int
	after  time.Duration
}

func startOnPty(b testing.TB, cmd *exec.Cmd) *ptyScreen {
	b.Helper()
	s := &ptyScreen{cmd: cmd, start: time.Now(), grew: make(chan struct{}, 1)}
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 160, Rows: 50})
	if err != nil {
		b.Fatal(err)
	}
	s.end = sync.OnceFunc(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), master.Close() })
	b.Cleanup(s.end)
	go s.record(master)
	return s
}

func (s *ptyScreen) record(master *os.File) {
	buffer := make([]byte, 1<<16)
	for n, err := master.Read(buffer); err == nil; n, err = master.Read(buffer) {
		after := time.Since(s.start)
		for _, answer := range terminalAnswers {
			if bytes.Contains(buffer[:n], []byte(answer[0])) {
				_, _ = master.WriteString(answer[1]) // the next read fails too
			}
		}
		s.mu.Lock()
		s.output = append(s.output, buffer[:n]...)
		s.writes = append(s.writes, ptyWrite{len(s.output), after})
		s.mu.Unlock()
		select {
		case s.grew <- struct{}{}:
		default:
		}
	}
}

func (s *ptyScreen) bytesWritten() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.output)
}

// await returns the time of the first write after which all the text so far, without escape sequences, is as wanted.
func (s *ptyScreen) await(b testing.TB, what string, wanted func(text string) bool) time.Duration {
	b.Helper()
	deadline := time.After(patience)
	for seen := 0; ; {
		s.mu.Lock()
		output, writes := s.output, s.writes
		s.mu.Unlock()
		for ; seen < len(writes); seen++ {
			if wanted(ansi.Strip(string(output[:writes[seen].length]))) {
				return writes[seen].after
			}
		}
		select {
		case <-s.grew:
		case <-deadline:
			b.Fatalf("%s never showed %s:\n%s", s.cmd, what, ansi.Strip(string(output)))
		}
	}
}

// firstFrame counts anything visible on the alternate screen, a logo too.
func (s *ptyScreen) firstFrame(b testing.TB) time.Duration {
	b.Helper()
	after := s.await(b, "anything", func(text string) bool { return strings.TrimSpace(text) != "" })
	s.mu.Lock()
	defer s.mu.Unlock()
	if before, _, found := strings.Cut(string(s.output), ansi.SetModeAltScreenSaveCursor); !found || strings.TrimSpace(ansi.Strip(before)) != "" {
		b.Fatalf("%s began with no frame: %q", s.cmd, before)
	}
	return after
}

var readyRow = regexp.MustCompile(`(node\d)\W*Ready`)

// liveNodes waits for a row that says Ready for each of three nodes.
func (s *ptyScreen) liveNodes(b testing.TB) time.Duration {
	b.Helper()
	return s.await(b, "three Ready nodes", func(text string) bool {
		ready := map[string]bool{}
		for _, row := range readyRow.FindAllStringSubmatch(text, -1) {
			ready[row[1]] = true
		}
		return len(ready) == 3
	})
}

// procNumber is the nth field after a text, in a file of the process in /proc.
func (s *ptyScreen) procNumber(b testing.TB, file, after string, n int) float64 {
	b.Helper()
	_, rest, _ := strings.Cut(readText(b, fmt.Sprintf("/proc/%d/%s", s.cmd.Process.Pid, file)), after)
	fields := strings.Fields(rest)
	if len(fields) <= n {
		b.Fatalf("%s has ended, or its %s lacks %q", s.cmd, file, after)
	}
	number, err := strconv.ParseFloat(fields[n], 64)
	if err != nil {
		b.Fatal(err)
	}
	return number
}

func (s *ptyScreen) peakMebibytes(b testing.TB) float64 {
	return s.procNumber(b, "status", "VmHWM:", 0) / 1024
}

func (s *ptyScreen) cpuSeconds(b testing.TB) float64 {
	const user, system, ticksPerSecond = 11, 12, 100
	return (s.procNumber(b, "stat", ") ", user) + s.procNumber(b, "stat", ") ", system)) / ticksPerSecond
}

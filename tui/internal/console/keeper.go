package console

import (
	_ "embed"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
)

//go:embed keeper.sh
var keeperScript string

// startKeeper covers the deaths that no Go code sees: a panic in a goroutine of the engine
// or of a library, a fatal error of the runtime, SIGKILL. A shell waits on a pipe that only
// this process holds, and restores the terminal when it closes. Without a shell, there is no keeper.
func startKeeper(terminal *os.File) (dismiss func()) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer func() { _ = reader.Close() }()
	keeper := exec.Command("/bin/sh", "-c", keeperScript, "k3deck-keeper")
	keeper.Stdin, keeper.Stdout = reader, terminal
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the reach of ctrl+c and ctrl+z
	ready, err := keeper.StderrPipe()
	if err != nil || keeper.Start() != nil {
		_ = writer.Close()
		return func() {}
	}
	_, _ = io.Copy(io.Discard, ready)
	_ = debug.SetCrashOutput(writer, debug.CrashOptions{}) // without it, only the stack is lost
	return func() {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_ = keeper.Process.Kill()
		_ = keeper.Wait()
		_ = writer.Close()
	}
}

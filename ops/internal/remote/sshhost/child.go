package sshhost

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// exitGrace is how long a child may take to end after it is told to.
const exitGrace = 200 * time.Millisecond

// child is a shell command on this machine.
type child struct {
	stdin, stdout, stderr *os.File
	pid                   int
	exited                chan struct{}
	status                int // set before exited is closed
}

// startChild gives the command a session of its own, so that it cannot draw on
// the operator's terminal, and Ctrl-C there does not end it.
func startChild(command, dir string) (*child, error) {
	inRead, inWrite, inErr := os.Pipe()
	outRead, outWrite, outErr := os.Pipe()
	errRead, errWrite, errErr := os.Pipe()
	defer closeFiles(inRead, outWrite, errWrite)
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, inRead, outWrite, errWrite
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeFiles(inWrite, outRead, errRead)
		return nil, err
	}
	c := &child{stdin: inWrite, stdout: outRead, stderr: errRead, pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status says it all
		c.status = cmd.ProcessState.ExitCode()
		close(c.exited)
	}()
	return c, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // these are pipes, with nothing to flush
	}
}

func (c *child) closePipes() { closeFiles(c.stdin, c.stdout, c.stderr) }

// stop ends the command and whatever it started. Its stderr can still be read.
func (c *child) stop() {
	closeFiles(c.stdin, c.stdout)
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		if c.hasExited(0) {
			return
		}
		_ = syscall.Kill(-c.pid, signal) // it may have just ended
		c.hasExited(exitGrace)
	}
}

func (c *child) hasExited(within time.Duration) bool {
	select {
	case <-c.exited:
	case <-time.After(within):
	}
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

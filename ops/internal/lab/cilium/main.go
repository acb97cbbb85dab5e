//go:build lab

// Command cilium is the stand-in for the programs in Cilium's images. The name
// it is called by chooses its part, and its image sets its version.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

// Where the chart's readiness probes knock.
const (
	agentAddress     = "127.0.0.1:9879"
	operatorAddress  = "127.0.0.1:9234"
	preflightAddress = "127.0.0.1:9235"
)

type object = map[string]any

// version is the image's tag without its v, such as 1.18.2 or 1.19.2-crash.
var version = os.Getenv("CILIUM_VERSION")

func main() {
	log.SetFlags(0)
	// The kernel gives a container's first process no default action for a signal.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() {
		<-stop
		os.Exit(0)
	}()
	if err := run(filepath.Base(os.Args[0]), strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatalf("level=fatal msg=%q", err)
	}
}

func run(program, args string) error {
	switch {
	case program == "cilium-agent":
		return runAgent()
	case program == "cilium-operator-generic":
		return runOperator()
	case args == "preflight validate-cnp":
		return runPreflight()
	case args == "status -o json":
		return askAgent("/status")
	case args == "endpoint list -o json":
		return askAgent("/endpoints")
	}
	return errors.New("the stand-in knows only: status -o json, endpoint list -o json, preflight validate-cnp")
}

// connect goes to the address in the pod's environment.
func connect() (*podapi.API, error) {
	return podapi.Connect(net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")))
}

// runPreflight has no policies to check, but needs the API as the real check does.
func runPreflight() error {
	if _, err := connect(); err != nil {
		return err
	}
	return serveReady(preflightAddress, http.NewServeMux())
}

func serveReady(address string, mux *http.ServeMux) error {
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	log.Printf("level=info msg=Ready version=%s", version)
	return http.ListenAndServe(address, mux)
}

func askAgent(path string) error {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + agentAddress + path)
	if err != nil {
		return fmt.Errorf("is the agent running? %w", err)
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return errors.Join(err, response.Body.Close())
}

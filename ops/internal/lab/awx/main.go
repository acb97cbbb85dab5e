//go:build lab

// Command awx is the stand-in for the programs in every AWX image, and for the
// parts of k3s that AWX needs. Its first argument chooses its part.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/k3deck/k3deck/ops/internal/awxstandin"
	"github.com/k3deck/k3deck/ops/internal/lab/podapi"
)

// The lab has no DNS and no kube-proxy, so pods turn to node1, which must be a server.
const (
	firstNode       = "198.51.100.11"
	apiAddress      = podapi.FirstServer
	servicesAddress = firstNode + ":8053"
)

type object = map[string]any

type metadata struct {
	Name, Namespace, UID string
	Annotations          map[string]string
}

type list[Item any] struct{ Items []Item }

func main() {
	log.SetFlags(0)
	// The kernel gives a container's first process no default action for a signal.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() {
		if err := play(part()); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}()
	<-stop
}

// part also knows the two containers of the real operator's manifests, which have only flags.
func part() string {
	switch {
	case len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-"):
		return os.Args[1]
	case os.Getenv("WATCH_NAMESPACE") != "":
		return awxstandin.PartOperator
	}
	return awxstandin.PartIdle
}

func play(part string) error {
	switch part {
	case "basics":
		return runBasics()
	case awxstandin.PartOperator:
		return runOperator()
	case awxstandin.PartDatabase:
		return runDatabase()
	case awxstandin.PartMigrate:
		return migrate()
	case awxstandin.PartAwaitMigration:
		return awaitMigration()
	case awxstandin.PartWeb:
		return runWeb()
	case awxstandin.PartOnce:
		return nil
	case awxstandin.PartIdle:
		select {}
	}
	return fmt.Errorf("the stand-in has no part %q", part)
}

// repeat polls for ever, which is simpler than a watch.
func repeat(work func() error) {
	for range time.Tick(300 * time.Millisecond) {
		if err := work(); err != nil {
			log.Print(err)
		}
	}
}

package main

import "testing"

func TestInitOpensTheGuide(t *testing.T) {
	p := onTerminal(t, command(t, fast, "demo init"))
	p.await("Which machines?", "\x03")
	p.expectExit("0")
}

func TestNoInventoryLeadsToTheGuide(t *testing.T) {
	p := onTerminal(t, command(t, fast, ""))
	p.await("No inventory here", "I")
	p.await("Which machines?", "\x03")
	p.expectExit("0")
}

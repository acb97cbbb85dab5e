//go:build lab

package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
)

// stamp copies a Kubernetes program with another version in it, because its
// --version flag cannot change the patch number. The linker ends each string
// that it sets with a zero byte, so the new version may be one byte longer.
func stamp(source, target, from, to string) error {
	if len(to) > len(from)+1 {
		return fmt.Errorf("%s does not fit in the place of %s", to, from)
	}
	program, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	constants, variables := file.Section(".rodata"), file.Section(".data")
	if constants == nil || variables == nil {
		return fmt.Errorf("%s is not a Go program", source)
	}
	texts, headers := program[constants.Offset:][:constants.Size], program[variables.Offset:][:variables.Size]
	stamped := false
	// A string variable is an address and a length.
	for i := 0; i+16 <= len(headers); i += 8 {
		offset, length := binary.LittleEndian.Uint64(headers[i:])-constants.Addr, headers[i+8:]
		if binary.LittleEndian.Uint64(length) == uint64(len(from)) && offset < constants.Size && bytes.HasPrefix(texts[offset:], []byte(from+"\x00")) {
			copy(texts[offset:], to)
			binary.LittleEndian.PutUint64(length, uint64(len(to)))
			stamped = true
		}
	}
	if !stamped {
		return fmt.Errorf("%s has no variable that holds %s", source, from)
	}
	return os.WriteFile(target, program, 0o755)
}

package shell

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	maxOutput     = 16 << 20
	maxLineLength = 16 << 10
	maxNoise      = 8 << 10
	tailLines     = 20
)

// sections cuts one stream at its markers, however it is split into reads.
type sections struct {
	marker []byte
	// text receives what a call printed, and end its exit status.
	text func(call int, data []byte)
	end  func(call, status int)

	held    []byte // may be the beginning of a marker
	noise   []byte // the end of what came before the start
	started bool
	ended   int // how many calls have ended
}

func (s *sections) write(data []byte) {
	if len(s.held) > 0 {
		data = append(s.held, data...)
	}
	for {
		at := bytes.Index(data, s.marker)
		if at < 0 {
			at = len(data) - partialMarker(data, s.marker)
		}
		s.pass(data[:at])
		line, rest, whole := bytes.Cut(data[at:], []byte("\n"))
		if !whole {
			s.held = bytes.Clone(line[:min(len(line), maxLineLength)])
			return
		}
		data = rest
		word := string(line[len(s.marker):])
		if status, err := strconv.Atoi(word); err == nil && s.started {
			s.end(s.ended, status)
			s.ended++
		}
		s.started = s.started || word == startWord
	}
}

func (s *sections) pass(data []byte) {
	if s.started {
		s.text(s.ended, data)
		return
	}
	s.noise = append(s.noise, data...)
	s.noise = s.noise[max(0, len(s.noise)-maxNoise):]
}

// partialMarker returns how many bytes at the end of data begin the marker.
func partialMarker(data, marker []byte) int {
	for n := min(len(data), len(marker)-1); n > 0; n-- {
		if bytes.HasSuffix(data, marker[:n]) {
			return n
		}
	}
	return 0
}

// log turns a call's standard error into lines, and keeps the last of them.
type log struct {
	report  func(line string)
	partial []byte
	tail    []string
}

func (l *log) write(data []byte) {
	for len(data) > 0 {
		line, rest, whole := bytes.Cut(data, []byte("\n"))
		l.partial = append(l.partial, line[:min(len(line), maxLineLength-len(l.partial))]...)
		if whole {
			l.endLine()
		}
		data = rest
	}
}

func (l *log) endLine() {
	line := strings.TrimSuffix(string(l.partial), "\r")
	l.partial = l.partial[:0]
	if l.report != nil {
		l.report(line)
	}
	if strings.TrimSpace(line) != "" {
		l.tail = append(l.tail[max(0, len(l.tail)-tailLines+1):], line)
	}
}

func (l *log) flush() {
	if len(l.partial) > 0 {
		l.endLine()
	}
}

package main

import (
	"cmp"
	"fmt"
	"html"
	"strings"
	"time"
)

const (
	cellWidth, cellHeight = 9, 19
	margin                = 12
	ink, paper            = "#d8d8d8", "#14161a"
)

type frame struct {
	lines [][]cell
	hold  time.Duration
}

// draw sets the frames side by side, as a film that CSS moves on. A line that recurs is stored once.
func draw(frames []frame) string {
	const width, height = columns*cellWidth + 2*margin, rows*cellHeight + 2*margin
	var total, elapsed time.Duration
	for _, f := range frames {
		total += f.hold
	}
	var definitions, film, timing strings.Builder
	ids := map[string]int{}
	for n, f := range frames {
		fmt.Fprintf(&timing, "%.2f%%{transform:translateX(%dpx)}", 100*elapsed.Seconds()/total.Seconds(), -n*width)
		elapsed += f.hold
		fmt.Fprintf(&film, `<g transform="translate(%d %d)">`, n*width+margin, margin)
		for row, line := range f.lines {
			shapes := drawLine(line)
			if ids[shapes] == 0 {
				ids[shapes] = len(ids) + 1
				fmt.Fprintf(&definitions, "<g id=\"l%d\">%s</g>\n", ids[shapes], shapes)
			}
			fmt.Fprintf(&film, `<use href="#l%d" y="%d"/>`, ids[shapes], row*cellHeight)
		}
		film.WriteString("</g>\n")
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" fill="%s" xml:space="preserve">
<title>k3deck demo</title>
<style>
text{font:15px "DejaVu Sans Mono",Menlo,Consolas,monospace;white-space:pre}.b{font-weight:bold}path{fill:none}
#film{animation:play %.1fs step-end infinite}@keyframes play{%s}
@media (prefers-reduced-motion){#film{animation:none}}
</style>
<rect width="100%%" height="100%%" rx="8" fill="%s"/>
<defs>
%s</defs>
<g id="film">
%s</g>
</svg>
`, width, height, ink, total.Seconds(), &timing, paper, &definitions, &film)
}

// borders are drawn and not written, as fonts leave gaps between them. Each path starts at its cell's top left.
var borders = map[rune]string{
	'│': "m4.5 0v19",
	'╭': "m4.5 19v-5q0-4.5 4.5-4.5",
	'╮': "m4.5 19v-5q0-4.5-4.5-4.5",
	'╰': "m4.5 0v5q0 4.5 4.5 4.5",
	'╯': "m4.5 0v5q0 4.5-4.5 4.5",
}

func drawLine(line []cell) string {
	var shapes strings.Builder
	for start := 0; start < len(line); {
		var text []rune
		for end := start; end == start || end < len(line) && continues(line[end-1], line[end]); end++ {
			text = append(text, line[end].char)
		}
		shapes.WriteString(drawRun(text, line[start].style, start*cellWidth))
		start += len(text)
	}
	return shapes.String()
}

// continues keeps apart whatever is not ASCII, as its glyph may come from a font of another width.
func continues(before, next cell) bool {
	return before.style == next.style && (max(before.char, next.char) <= '~' || before.char == '─' && next.char == '─')
}

func drawRun(run []rune, s style, x int) (shapes string) {
	foreground, background := cmp.Or(s.foreground, ink), cmp.Or(s.background, paper)
	if s.reverse {
		foreground, background = background, foreground
	}
	if background != paper {
		shapes = fmt.Sprintf(`<rect x="%d" width="%d" height="%d" fill="%s"/>`, x, len(run)*cellWidth, cellHeight, background)
	}
	path := borders[run[0]]
	if run[0] == '─' {
		path = fmt.Sprintf("m0 9.5h%d", len(run)*cellWidth)
	}
	if path != "" {
		return shapes + fmt.Sprintf(`<path d="M%d 0%s" stroke="%s"/>`, x, path, foreground)
	}
	text := strings.TrimSpace(string(run))
	if text == "" {
		return shapes
	}
	attributes := fmt.Sprintf(`x="%d" y="14"`, x+strings.Index(string(run), text)*cellWidth)
	if len(run) > 1 {
		attributes += fmt.Sprintf(` textLength="%d"`, len(text)*cellWidth)
	}
	if foreground != ink {
		attributes += ` fill="` + foreground + `"`
	}
	if s.bold {
		attributes += ` class="b"`
	}
	return shapes + "<text " + attributes + ">" + html.EscapeString(text) + "</text>"
}

format: 1
name: default
description: For a dark or a light background

# Mid tones, legible on black and on white, so that the terminal is never
# asked for its background. Ordinary text keeps the terminal's own colour.
colors:
  accent: "#0087d7"
  good: "#00875f"
  warning: "#af8700"
  bad: "#d75f5f"
  muted: "#808080"

# Of the sixteen, yellow and cyan fade on white, and blue and bright-black on black.
colors16:
  accent: bright-blue
  good: green
  warning: magenta
  bad: bright-red
  muted: default

unicode:
  healthy: "●"
  warning: "▲"
  note: "•"
  pending: "○"
  running: "▸"
  done: "✓"
  failed: "✗"
  stopped: "■"
  waiting: "…"
  cursor: "›"
  mark: "*"
  separator: "·"
  ellipsis: "…"
  bar_full: "━"
  bar_empty: "─"
  horizontal: "─"
  focus: "═"
  vertical: "│"
  top_left: "╭"
  top_right: "╮"
  bottom_left: "╰"
  bottom_right: "╯"

ascii:
  healthy: "+"
  warning: "!"
  note: "*"
  pending: "o"
  running: ">"
  done: "+"
  failed: "x"
  stopped: "#"
  waiting: "~"
  cursor: ">"
  mark: "*"
  separator: "|"
  ellipsis: "~"
  bar_full: "="
  bar_empty: "-"
  horizontal: "-"
  focus: "="
  vertical: "|"
  top_left: "+"
  top_right: "+"
  bottom_left: "+"
  bottom_right: "+"

format: 1
description: For a dark background

colors:
  accent: "#5fafff"
  good: "#5fd787"
  warning: "#ffd75f"
  bad: "#ff8787"
  muted: "#949494"

colors16:
  accent: cyan
  good: bright-green
  warning: bright-yellow
  bad: bright-red
  muted: default

format: 1
description: The strongest colours, for a dark background

colors:
  accent: "#00ffff"
  good: "#00ff00"
  warning: "#ffff00"
  bad: "#ffafaf"
  muted: "#d0d0d0"

colors16:
  accent: bright-cyan
  good: bright-green
  warning: bright-yellow
  bad: bright-red
  muted: white

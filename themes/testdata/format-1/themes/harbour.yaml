format: 1
description: Dark, with a teal bar
extends: dark
banner: STAGING
colors:
  accent: "#00afaf"
  muted: default
  banner: cyan
colors16:
  accent: bright-cyan
unicode:
  cursor: "▶"
ascii:
  healthy: "@"

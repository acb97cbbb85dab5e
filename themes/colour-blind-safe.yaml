format: 1
description: No red against green, for a dark or a light background

# Blue against red, and a difference in lightness, survive every kind of colour blindness.
colors:
  accent: "#af00ff"
  good: "#5f87d7"
  warning: "#af875f"
  bad: "#ff0000"
  muted: "#808080"

colors16:
  accent: magenta
  good: bright-blue
  warning: default
  bad: bright-red
  muted: default

format: 1
description: The strongest colours, for a light background

colors:
  accent: "#0000af"
  good: "#005f00"
  warning: "#5f005f"
  bad: "#870000"
  muted: "#303030"

colors16:
  accent: blue
  good: black
  warning: magenta
  bad: red
  muted: black

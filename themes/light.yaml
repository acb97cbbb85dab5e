format: 1
description: For a light background

colors:
  accent: "#005faf"
  good: "#005f00"
  warning: "#875f00"
  bad: "#af0000"
  muted: "#626262"

colors16:
  accent: blue
  good: green
  warning: magenta
  bad: red
  muted: bright-black

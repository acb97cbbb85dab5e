format: 1
description: A red top line that says PRODUCTION, meant for k3deck_theme
banner: PRODUCTION

# The colours of the states are left alone, so that the user's own theme keeps them.
colors:
  accent: "#d700af"
  banner: "#ff0000"

colors16:
  accent: bright-magenta
  banner: bright-red

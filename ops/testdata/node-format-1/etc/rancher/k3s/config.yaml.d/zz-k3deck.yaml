# Written by k3deck (format 1). Change the inventory, not this file.
# cluster: dev
disable+:
  - "traefik"
token: "fixture-token"

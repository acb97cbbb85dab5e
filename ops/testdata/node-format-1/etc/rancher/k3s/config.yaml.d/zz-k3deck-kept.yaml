# Written by k3deck (format 1). Settings that this node had, and the inventory does not name.
disable+:
  - "servicelb"

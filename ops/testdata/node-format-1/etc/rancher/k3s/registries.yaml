# Written by k3deck (format 1). Change the inventory, not this file.
mirrors:
  docker.io:
    endpoint:
      - https://mirror.example.com

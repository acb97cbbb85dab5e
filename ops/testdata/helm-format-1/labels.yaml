k3deck.io/revision.v1: "1"
k3deck.io/lock.v1: servers
k3deck.io/chart.v1: 0cfa5ceef88301c6c43e7ba19f5800cd9cb39df84a893eb8ac4f4205

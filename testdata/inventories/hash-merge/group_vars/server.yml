config: {list: [2], deep: {b: 2}, cut: 0}

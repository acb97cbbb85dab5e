config: {cut: {b: 1}}

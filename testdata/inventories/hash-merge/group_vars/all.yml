config: {lost: 1}
config: {a: 1, list: [1], deep: {a: 1, b: 1}, cut: {a: 1}}
seen: "{{ config.deep }}"

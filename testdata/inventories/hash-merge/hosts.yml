server:
  hosts:
    s1: {config: {inline: 1}}
    s2:
  vars:
    config: {deep: {weakest: 1}}

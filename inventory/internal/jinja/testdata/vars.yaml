# The variables that the templates in templates.txt see.
n: 7
ratio: 1.5
flag: true
nothing: null
empty: ""
name: node-1.example.com
version: v1.31.4+k3s1
lines: "one\ntwo\n\nthree\n"
words: [traefik, servicelb, Metrics, traefik]
numbers: [3, 1, 2]
nested: [1, [2, [3, null]], "None"]
base: {cni: flannel, mtu: 1450, opts: {a: 1, tags: [x, z]}}
nodes:
  - {name: s1, role: server, cpu: 4}
  - {name: a1, role: agent, cpu: 8, gpu: true}
  - {name: a2, role: agent, cpu: 2}
groups: {server: [s1, s2], agent: [a1], spare: []}
hostvars:
  s1: {ansible_host: 192.0.2.1}
  s2: {ansible_host: 192.0.2.2}
  a1: {zone: east}
indirect: "{{ n + 1 }}"
broken: "{{ missing }}"
failing: "{{ 1 / 0 }}"
partly: {good: 1, bad: "{{ missing }}"}

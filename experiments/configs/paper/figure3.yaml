# Figure 3: the same attack through a global and a local proxy, judged by the real ISP. Needs --data.root.
extends: table1a.yaml
published: null
attack:
  victims: [libraw, opencv]
variants:
  global: {proxy.kind: global}
  local: {proxy.kind: local}

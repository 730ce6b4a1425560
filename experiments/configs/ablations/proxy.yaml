# Global against local proxies, for Algorithm 2 on the two black-box ISPs.
extends: ../local_proxy.yaml
classifier:
  finetune: none
attack:
  victims: [libraw, opencv]
variants:
  global: {proxy.kind: global}
  local: {proxy.kind: local}

apiVersion: kudo.dev/v1beta1
parameters:
  - {name: SERVERS}
  - {name: NOTE, default: none}

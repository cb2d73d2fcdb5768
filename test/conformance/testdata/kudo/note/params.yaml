apiVersion: kudo.dev/v1beta1
parameters:
  - name: VALUE
    default: none

apiVersion: v1
kind: ConfigMap
metadata:
  name: constant
data:
  value: always

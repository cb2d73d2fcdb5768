apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Name }}-zookeeper
  namespace: {{ .Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: {{ .Name }}-zookeeper

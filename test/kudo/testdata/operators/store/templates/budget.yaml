apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata:
  name: {{ .Name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: {{ .Name }}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Name }}
spec:
  selector:
    matchLabels: {app: "{{ .Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Name }}"}
      annotations: {value: "{{ .Params.VALUE }}"}
    spec:
      containers:
        - {name: main, image: busybox}

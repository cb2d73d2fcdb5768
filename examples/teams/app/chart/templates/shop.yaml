apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  API_KEY: {{ required "apiKey is required" .Values.apiKey | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: shop
          image: nginx:{{ .Chart.AppVersion }}
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
          env:
            - {name: SUBNET, value: {{ .Values.subnet | quote }}}
            - {name: SCHEMA, value: {{ .Values.schema | quote }}}

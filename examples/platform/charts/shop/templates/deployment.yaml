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
      annotations:
        checksum/secret: {{ .Values.db.checksum | quote }}
    spec:
      containers:
        - name: shop
          image: nginx:{{ .Chart.AppVersion }}
          env:
            - name: PGHOST
              value: {{ required "db.host is required" .Values.db.host | quote }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Values.db.secretName | quote }}, key: password}

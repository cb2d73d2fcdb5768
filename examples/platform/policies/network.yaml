apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: database-from-shop-only
spec:
  podSelector:
    matchLabels: {app: postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: shop}

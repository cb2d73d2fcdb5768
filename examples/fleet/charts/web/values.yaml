image: nginx:1.29
replicas: 1
# The ConfigMap that holds the pages.
configMap: ""
# A rollout that makes no progress for this long has failed.
progressDeadlineSeconds: 300

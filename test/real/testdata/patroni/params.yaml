apiVersion: kudo.dev/v1beta1
parameters:
  - name: ZOOKEEPER_URI
    description: ZooKeeper's servers, as host:port,host:port. A change restarts each database in turn.
    required: true

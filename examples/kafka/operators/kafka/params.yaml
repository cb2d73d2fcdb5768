apiVersion: kudo.dev/v1beta1
parameters:
  - name: ZOOKEEPER_URI
    description: ZooKeeper's servers, as host:port,host:port. A change restarts each broker in turn.
    required: true
  - name: BROKER_COUNT
    description: How many brokers.
    default: "3"
  - name: BROKER_PORT
    description: The port that clients and other brokers connect to.
    default: "9092"
  - name: RETENTION_HOURS
    description: How long messages are kept, unless their topic says otherwise.
    default: "168"
  - name: HEAP_MB
    description: Each broker's Java heap.
    default: "512"
  - name: DISK_SIZE
    description: Each broker's volume. A StatefulSet cannot change it.
    default: 10Gi
    immutable: true

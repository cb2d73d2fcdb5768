apiVersion: kudo.dev/v1beta1
parameters:
  - name: NODE_COUNT
    description: How many servers. Use an odd number. A change restarts none of those that stay.
    default: "3"
  - name: CLIENT_PORT
    description: The port that clients connect to.
    default: "2181"
  - name: HEAP_MB
    description: Each server's Java heap.
    default: "256"
  - name: DISK_SIZE
    description: Each server's volume. A StatefulSet cannot change it.
    default: 5Gi
    immutable: true

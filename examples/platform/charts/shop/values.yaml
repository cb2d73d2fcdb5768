replicas: 2
db:
  host: ""
  # The Secret whose key "password" is the database's password.
  secretName: ""
  # Any text that changes when the Secret does.
  checksum: ""

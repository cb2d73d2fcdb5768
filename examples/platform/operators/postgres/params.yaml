apiVersion: kudo.dev/v1beta1
parameters:
  - name: SECRET_NAME
    description: The Secret whose key "password" is the superuser's password.
    required: true
  - name: SECRET_CHECKSUM
    description: Any text that changes when the Secret does, to restart the server.
    default: ""

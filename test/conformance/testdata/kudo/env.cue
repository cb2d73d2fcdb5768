name: "conformance"

_edition: string @tag(edition)

nodes: subject: {
	kind:      "kudo"
	namespace: string @tag(namespace)
	cluster: {
		host:          string @tag(host)
		caCertificate: string @tag(ca)
		token:         "known-only-to-the-gateway"
	}
	operator: path:    "./note"
	parameters: VALUE: _edition
}

name: "conformance"

_edition: string @tag(edition)

nodes: subject: {
	kind:      "helm"
	namespace: string @tag(namespace)
	cluster: {
		host:          string @tag(host)
		caCertificate: string @tag(ca)
		token:         "known-only-to-the-gateway"
	}
	chart: "./chart"
	values: maps: {constant: "always", setting: _edition, "only-in-\(_edition)": "always"}
}

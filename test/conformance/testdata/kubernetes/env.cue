name: "conformance"

_edition: string @tag(edition)

nodes: subject: {
	kind:      "kubernetes"
	namespace: string @tag(namespace)
	cluster: {
		host:          string @tag(host)
		caCertificate: string @tag(ca)
		token:         "known-only-to-the-gateway"
	}
	files: ["constant.yaml"]
	objects: [for map, text in {setting: _edition, "only-in-\(_edition)": "always"} {
		apiVersion: "v1"
		kind:       "ConfigMap"
		metadata: name: map
		data: value:    text
	}]
}

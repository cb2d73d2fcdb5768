name: "conformance"

_bucket: string @tag(bucket)
state: url: "s3://\(_bucket)"

nodes: subject: {
	kind: "export"
	values: edition: string @tag(edition)
}

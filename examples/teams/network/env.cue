// The network team's environment. Other teams see only its export.
name: "network"

_bucket: *"platform-state" | string @tag(bucket)
state: url: "s3://\(_bucket)/teams"

nodes: {
	vpc: {
		kind:   "terraform"
		source: "./vpc"
		vars: cidr: "10.10.0.0/16"
	}

	shared: {
		kind: "export"
		values: {
			vpc_id: vpc.outputs.id
			subnet: vpc.outputs.subnet
		}
	}
}

name: "dev"

nodes: {
	network: {
		kind:   "terraform"
		source: "./network"
		vars: cidr: "10.0.0.0/16"
	}

	app: {
		kind:   "terraform"
		source: "./app"
		vars: {
			// This reference is the edge: app starts once network is applied.
			subnet:   network.outputs.subnet
			replicas: 2
		}
	}
}

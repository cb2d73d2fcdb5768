// The application team's environment: it reads the network team's export, migrates
// its database once someone has approved, and then deploys.
name: "app"

_bucket: *"platform-state" | string @tag(bucket)
state: url: "s3://\(_bucket)/teams"

// The kubeconfig context to deploy to. Choose another with -t context=NAME.
_context: *"sandbox" | string @tag(context)

secrets: apiKey: sops: {file: "secrets.enc.yaml", key: "payments.apiKey"}

_database: DATABASE: "shop.db"

nodes: {
	network: {
		kind: "import"
		from: {environment: "network", export: "shared"}
	}

	backup: {
		kind:   "command"
		before: "migrate"
		up: ["sqlite3", _database.DATABASE, ".backup \(_database.DATABASE).backup"]
	}

	migrate: {
		kind: "command"
		up: ["./migrate.sh"]
		files: ["migrations"]
		env:      _database
		approval: "always"
	}

	shop: {
		kind: "helm"
		cluster: context: _context
		namespace: "shop"
		chart: path: "./chart"
		values: {
			replicas: 2
			subnet:   network.outputs.subnet
			schema:   migrate.outputs.version
			apiKey:   secrets.apiKey.value
		}
	}
}

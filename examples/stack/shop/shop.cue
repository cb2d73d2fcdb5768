// Package shop defines the stack that every environment runs.
package shop

// #Stack is a database and the application that uses it, in one region.
#Stack: {
	environment: string
	region:      string
	version:     string
	replicas:    *1 | int & >=1

	nodes: database: {
		kind:   "terraform"
		source: "../modules/database"
		vars: name:   "\(environment)-\(region)"
		outputs: url: "postgres://\(outputs.host):\(outputs.port)/shop"
	}

	// Within a stack, nodes refer to each other by their own names, whatever an
	// environment calls them.
	nodes: app: {
		kind:   "terraform"
		source: "../modules/app"
		vars: {
			name:         "\(environment)-\(region)"
			image:        "shop:\(version)"
			instances:    replicas
			database_url: nodes.database.outputs.url
		}
	}
}

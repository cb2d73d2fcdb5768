// Two Terraform modules, the second fed by the first. They use no provider and
// make nothing outside their own state.
name: "hello"

nodes: {
	visitor: {
		kind:   "terraform"
		source: "./visitor"
		vars: name: "world"
	}

	// The reference to visitor is the edge. The badge is not known until visitor
	// has been applied.
	greeting: {
		kind:   "terraform"
		source: "./greeting"
		vars: to: "\(visitor.outputs.name) (badge \(visitor.outputs.badge))"
	}
}

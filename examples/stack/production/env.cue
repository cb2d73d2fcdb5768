// Production runs the stack in each region, behind one router.
package production

import "example.com/stack/shop"

name: "production"

_version: *"1.4.2" | string @tag(version)

regions: [Region=string]: shop.#Stack & {environment: name, region: Region, version: _version}
regions: {
	eu: replicas: 3
	us: replicas: 2
}

// Applications change one region at a time, and a failure stops the rest.
groups: rollout: limit: 1

for region, stack in regions for role, node in stack.nodes {
	nodes: "\(region)-\(role)": {
		node
		if role == "app" {group: "rollout"}
	}
}

nodes: router: {
	kind:   "terraform"
	source: "../modules/router"
	vars: backends: {for region, stack in regions {(region): stack.nodes.app.outputs.url}}
}

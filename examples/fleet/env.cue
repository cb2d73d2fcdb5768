// One stack on three clusters. A change reaches them one at a time, the canary
// first, and stops at the first cluster on which it is not healthy.
name: "fleet"

// What every cluster runs.
release: {
	image:    "nginx:1.29"
	greeting: "Hello"
}

// The clusters in the order of a rollout. Each is reached through the file
// NAME.kubeconfig, in the directory given with -t kubeconfigs=DIR.
clusters: [
	{name: "canary", replicas: 1, soak: "2m"},
	{name: "europe", replicas: 3},
	{name: "america", replicas: 3},
]
kubeconfigs: *"." | string @tag(kubeconfigs)

for c in clusters {
	nodes: "\(c.name)-page": {
		kind:  "kubernetes"
		group: "rollout"
		cluster: kubeconfig: "\(kubeconfigs)/\(c.name).kubeconfig"
		namespace: "web"
		objects: [{
			apiVersion: "v1"
			kind:       "ConfigMap"
			metadata: name:     "page"
			data: "index.html": "\(release.greeting) from \(c.name)\n"
		}]
	}

	let page = nodes["\(c.name)-page"].outputs
	nodes: "\(c.name)-web": {
		kind:      "helm"
		group:     "rollout"
		cluster:   page.cluster
		namespace: page.namespace
		name:      "web"
		chart: path: "./charts/web"
		values: {
			image:     release.image
			replicas:  c.replicas
			configMap: page.objects.ConfigMap["page"].metadata.name
		}
		checks: [{kubernetes: {apiVersion: "apps/v1", kind: "Deployment", name: "web", condition: "Available"}}]
		if c.soak != _|_ {
			soak: c.soak
		}
	}
}

// Both nodes of a cluster are members, so that a later cluster is not written at all.
groups: rollout: {
	limit: 1
	order: [for c in clusters for part in ["page", "web"] {"\(c.name)-\(part)"}]
}

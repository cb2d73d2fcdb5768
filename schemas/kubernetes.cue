package schemas

// Kubernetes objects, written in CUE or YAML and applied server-side.
#Kinds: kubernetes: {
	#Node
	kind:    "kubernetes"
	timeout: *"10m" | _

	// The cluster that holds the objects.
	cluster!: #Cluster
	// The namespace of objects that name none. It is created if it is missing.
	// The default is "default", whatever the kubeconfig's context says.
	namespace?: string
	// Objects written in CUE: a list or a struct of them, nested as you like.
	objects?: _
	// YAML or JSON files, directories of them, or directories with a kustomization.
	files?: [...string]
	// Fields that something else manages. They are set when an object is made, and then left alone.
	ignore?: [...#Ignore]

	outputs: {
		// The `cluster` input, for nodes that must come after this one.
		cluster: #Cluster
		// The default namespace.
		namespace: string
		// The live objects by kind and name, as in `objects.Service.web`. Outside
		// the node's namespace a name is "namespace/name". The node waits for a
		// field that the environment refers to.
		objects: {...}
	}
}

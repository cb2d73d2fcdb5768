package schemas

// KUDO 0.19.0 itself: its CRDs, controller and admission webhook. It is healthy
// when the webhook answers.
#Kinds: "kudo-controller": {
	#Node
	kind:    "kudo-controller"
	timeout: *"10m" | _

	// The cluster to install KUDO in.
	cluster!: #Cluster
	// The controller's namespace, which is created if it is missing.
	namespace: *"kudo-system" | string
	// The controller's image.
	image: *"kudobuilder/controller:v0.19.0" | string
	// An existing service account for the controller. By default "kudo-manager"
	// is created and bound to cluster-admin.
	serviceAccount?: string

	outputs: {
		// The same cluster, for `kudo` nodes, which then wait for KUDO.
		cluster: #Cluster
	}
}

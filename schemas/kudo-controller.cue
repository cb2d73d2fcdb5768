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
	// Run the controller as Pod Security's `restricted` level demands, and not as root. The
	// default is true for KUDO's own images on Kubernetes 1.22 or later, and otherwise false.
	restricted?: bool
	// Labels that the controller's machine must have. For KUDO's own images,
	// "kubernetes.io/arch" defaults to the image's architecture.
	nodeSelector?: [string]: string
	// Taints that the controller tolerates, written as in a pod.
	tolerations?: [...#Toleration]
	// The names of Secrets in `namespace` with which the image is pulled.
	imagePullSecrets?: [...string]

	outputs: {
		// The same cluster, for `kudo` nodes, which then wait for KUDO.
		cluster: #Cluster
	}
}

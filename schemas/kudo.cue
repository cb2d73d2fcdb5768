package schemas

// One Instance of a KUDO operator. It is healthy when its latest plan is COMPLETE
// and its StatefulSets and Deployments are ready.
#Kinds: kudo: {
	#Node
	kind:    "kudo"
	timeout: *"20m" | _

	// The cluster, usually a `kudo-controller` node's `outputs.cluster`.
	cluster!: #Cluster
	// The Instance's name. The default is the name that the node had when it was created.
	name?: string
	// The Instance's namespace, which is created if it is missing.
	namespace: *"default" | string
	// The operator package. Give one of `path`, `url` and `name`.
	operator!: {
		// A package directory or a .tgz file.
		path?: string
		// The address of a .tgz file.
		url?: string
		// The digest of the file at `url`, as "sha256:…".
		checksum?: string
		// An operator in `repo`.
		name?: string
		// Its operator version. The default is the newest at first use, which is then kept.
		version?: string
		// Its application's version, with the same default.
		appVersion?: string
		// The address of a repository. It also serves the operators on which a package depends by name.
		repo?: string
	}
	// Values for the operator's parameters: strings, numbers, booleans, lists or maps.
	parameters?: [string]: _
	// Labels for the Instance.
	labels?: [string]: string
	// Delete the Instance's PersistentVolumeClaims along with it.
	deleteVolumes: *false | bool

	outputs: {
		// Every parameter that has a value, defaults included, as the text that KUDO holds.
		parameters: [string]: string
		// The name of the OperatorVersion, such as "zookeeper-3.6.2-0.3.3".
		operatorVersion: string
		// "pod.service" for each StatefulSet replica, by StatefulSet and ordinal.
		hosts: [...string]
		// The names of the StatefulSets' pods, by ordinal, then of the Deployments' running pods.
		pods: [...string]
		// The Services, by name.
		services: [string]: {
			// The Service's name.
			name: string
			// "name.namespace.svc".
			host: string
			// "ClusterIP", "NodePort", "LoadBalancer" or "ExternalName".
			type: string
			// "None" for a headless Service.
			clusterIP: string
			// Port numbers by name. A port without a name is listed under its number.
			ports: [string]: int
			// The host names or addresses of its load balancer.
			loadBalancer: [...string]
		}
		// The StatefulSets, by name.
		statefulSets: [string]: {
			// The StatefulSet's name.
			name: string
			// How many pods it asks for.
			replicas: int
			// The Service that gives its pods their host names.
			serviceName: string
			// "pod.service" for each replica, by ordinal.
			hosts: [...string]
		}
		// The Deployments, by name.
		deployments: [string]: {
			// The Deployment's name.
			name: string
			// How many pods it asks for.
			replicas: int
		}
		// The ConfigMaps, by name.
		configMaps: [string]: {
			// The ConfigMap's name.
			name: string
			// Its entries. Those that may derive from a secret parameter are secret.
			data: [string]: string
		}
		// The PersistentVolumeClaims, by name, including any that a scale-down left.
		pvcs: [string]: {
			// The claim's name.
			name: string
			// The PersistentVolume to which it is bound.
			volume: string
			// The storage that it requests, such as "5Gi".
			size: string
		}
	}
}

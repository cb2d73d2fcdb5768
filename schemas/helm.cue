package schemas

// A Helm release. It is an ordinary one, which the `helm` command can list.
#Kinds: helm: {
	#Node
	kind:    "helm"
	timeout: *"10m" | _

	// The cluster that holds the release.
	cluster!: #Cluster
	// The release's name. The default is the name that the node had when it was created.
	name?: string
	// The release's namespace, which is created if it is missing. The default is
	// "default", whatever the kubeconfig's context says.
	namespace?: string
	// The chart: `path`, or `url`, or `repo` with `name`. A string stands for
	// `url` if it has a scheme, and otherwise for `path`.
	chart!: string | {
		// A chart's directory or archive.
		path?: string
		// An "oci://" reference, or the http(s) address of an archive.
		url?: string
		// The address of a chart repository, http(s) or "oci://".
		repo?: string
		// The chart's name in `repo`.
		name?: string
		// A version or a range, such as "^1.2". The default is the latest. What it
		// resolves to is pinned until you edit it.
		version?: string
		// The user name for the repository or registry.
		username?: string
		// The password for the repository or registry.
		password?: string
		// The only authority to trust, as PEM or base64 of PEM.
		caCertificate?: string
		// Speak http, not https, to an OCI registry.
		plainHTTP?: bool
	}
	// The chart's values. A null removes one of the chart's defaults.
	values?: {...}

	outputs: {
		// The `cluster` input, for nodes that must come after this one.
		cluster: #Cluster
		// The release's name.
		name: string
		// The release's namespace.
		namespace: string
		// The release's revision.
		revision: int
		// The chart that is installed.
		chart: {
			// The chart's name.
			name: string
			// The chart's version.
			version: string
			// The version of the application, which may be empty.
			appVersion: string
		}
		// The live objects by kind and name, as in `objects.Service.web`. Outside
		// the release's namespace a name is "namespace/name". The node waits for a
		// field that the environment refers to.
		objects: {...}
	}
}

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
	// Layers of values, merged in order as by `helm -f`: paths of YAML files, or
	// structs, which may hold outputs and secrets. Every number is a float.
	valuesFiles?: [...string | {...}]
	// The values on top of those. As with `--set`, an integer stays one. A null
	// removes one of the chart's defaults.
	values?: {...}
	// What becomes of the chart's crds/: missing ones are created, as by Helm and by
	// default; those that differ are upgraded too; or none is looked at.
	crds?: "create" | "upgrade" | "skip"
	// Return to the last healthy revision when an upgrade fails. The node still fails.
	rollback?: bool
	// Fields that something else manages. They are set when an object is made, and then left alone.
	ignore?: [...#Ignore]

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

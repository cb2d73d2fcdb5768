package helmfile

import (
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/migrate"
)

// A treatment says what becomes of the settings that have no field of their own in a node.
type treatment struct {
	settings string
	// advice ends the todo. Without it, reason ends a note.
	advice, reason string
}

func treatments() []treatment {
	return []treatment{
		{settings: "wait waitTemplate waitForJobs waitRetries deleteWait deleteTimeout trackMode trackTimeout trackLogs trackKinds skipKinds " +
			"trackResources kubedogQPS kubedogBurst trackFailOnError", reason: "a node always waits until it is healthy"},
		{settings: "historyMax", reason: "a node keeps ten revisions"},
		{settings: "cleanupOnFail", reason: "the next revision prunes what a failed one made"},
		{settings: "skipDeps skipRefresh suppressDiff suppressOutputLineRegex diffArgs disableValidation disableValidationOnInstall " +
			"disableAutoDetectedKubeVersionForDiff disableOpenAPIValidation apiVersions kubeVersion unitTests helmBinary kustomizeBinary " +
			"description syncReleaseLabels forceGoGetter", reason: "they do not change what is installed"},
		{settings: "hooks", advice: "No hook was run. The nearest equivalent is a `command` node, with `before` if it has to come first"},
		{
			settings: "jsonPatches strategicMergePatches transformers forceNamespace postRenderer postRendererArgs dependencies adopt",
			advice:   "The nearest equivalent is a chart of your own that wraps this one, or a `kubernetes` node with a kustomization",
		},
		{settings: "force forceConflicts recreatePods updateStrategy", advice: "A node never forces a change. The nearest equivalent is `up --rerun`"},
		{settings: "reuseValues", advice: "A node has only the values in its file, so add those that `helm get values` shows"},
		{settings: "verify verifyTemplate keyring", advice: "A node checks no provenance. It pins the chart's digest"},
		{settings: "takeOwnership", advice: "A node refuses objects that are not its release's, and says how to hand them over"},
		{settings: "args syncArgs", advice: "Helm's program is not run, so give the node the fields that these flags stand for"},
		{settings: "insecureSkipTLSVerify skipTLSVerify", advice: "The nearest equivalent is the chart's caCertificate"},
		{settings: "certFile keyFile managed registryConfig", advice: "The nearest equivalent is `helm registry login`, or the chart's username and password"},
	}
}

// reviewSettings accounts for each setting of a mapping that is not among those translated.
func (r *reader) reviewSettings(spec *node, translated string, nodes ...string) {
	all := treatments()
	for _, name := range spec.keys() {
		n := spec.get(name)
		if text, known := r.marks.sample(n.String()); n.isEmpty() || known && text == "false" || slices.Contains(strings.Fields(translated), name) {
			continue
		}
		found := treatment{advice: "The import does not know it, so check its spelling and what it did"}
		if i := slices.IndexFunc(all, func(t treatment) bool { return slices.Contains(strings.Fields(t.settings), name) }); i >= 0 {
			found = all[i]
		}
		places := []*node{n}
		if name == "hooks" {
			places = n.list()
		}
		for _, place := range places {
			if found.advice == "" {
				r.draft.NoteEach(place.at, "these settings were left out, since "+found.reason, name)
			} else {
				r.draft.Require(r.draft.Todo(place.at, name, "%s has no translation. %s", name, found.advice), nodes...)
			}
		}
	}
}

func (r *release) review() {
	r.reviewSettings(r.node, "name namespace chart directory version kubeContext labels condition installed installedTemplate needs "+
		"values valuesTemplate valuesPathPrefix secrets set setString setTemplate env missingFileHandler missingFileHandlerConfig "+
		"atomic timeout createNamespace plainHttp devel", r.nodeName)
	if !r.flag("createNamespace", true) {
		r.draft.Note(migrate.Position{File: r.state.file}, "createNamespace is false, but a node creates its namespace if that is missing")
	}
	if len(r.Labels) > 0 {
		r.draft.Note(migrate.Position{File: r.state.file}, "labels were left out. Select nodes by name with --target, which takes globs")
	}
}

func (r *reader) reviewState(s *state, hasReleases bool) {
	r.reviewSettings(s.node, "releases repositories helmfiles environments values bases templates defaultInherit helmDefaults "+
		"commonLabels namespace kubeContext chart missingFileHandler missingFileHandlerConfig lockFilePath")
	if hasReleases {
		r.reviewSettings(s.get("helmDefaults"), "kubeContext atomic timeout createNamespace skipCRDs plainHttp devel")
	}
}

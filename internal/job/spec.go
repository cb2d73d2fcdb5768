package job

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/internal/plan"
	"github.com/orchestrate/orchestrate/nodes"
)

// A spec is a node's `runner`.
type spec struct {
	Cluster        any                         `json:"cluster"`
	Namespace      string                      `json:"namespace"`
	Image          string                      `json:"image"`
	ServiceAccount string                      `json:"serviceAccount"`
	Resources      corev1.ResourceRequirements `json:"resources"`
	NodeSelector   map[string]string           `json:"nodeSelector"`
	Tolerations    []corev1.Toleration         `json:"tolerations"`
	User           *int64                      `json:"user"`
	StartTimeout   string                      `json:"startTimeout"`
}

const (
	defaultUser         = 65532
	defaultStartTimeout = "5m"
)

func field(labels ...string) nodes.Path { return data.Below(nodes.Path{plan.RunnerField}, labels...) }

func hasRunner(inputs nodes.Values) bool {
	_, found := inputs.Get(plan.RunnerField)
	return found || len(data.Fields(inputs, plan.RunnerField)) > 0 ||
		len(inputs.Unknown) > 0 && !inputs.IsKnown(plan.RunnerField)
}

func specOf(inputs nodes.Values) (s spec, err error) {
	fields, _ := inputs.Data[plan.RunnerField].(map[string]any)
	if err := (nodes.Values{Data: fields}).Decode(&s); err != nil {
		return s, nodes.Refuse(field("resources"), `runner.resources: a quantity is a number with a unit, such as "500m" or "1Gi"`)
	}
	s.StartTimeout = cmp.Or(s.StartTimeout, defaultStartTimeout)
	return s, nil
}

func (s spec) startTimeout() time.Duration {
	limit, _ := time.ParseDuration(s.StartTimeout) // Validate has.
	return limit
}

// Validate checks a node's `runner`, if it has one, offline.
func Validate(req *nodes.Request) error {
	if !hasRunner(req.Inputs) {
		return nil
	}
	if req.StateURL == "" {
		return nodes.Refuse(field(), "a runner needs shared state, since a pod cannot reach this machine's files; "+
			`set state: url: "s3://BUCKET/PREFIX", and run `+"`orchestrate state move` if there is local state")
	}
	s, err := specOf(req.Inputs)
	problems := []error{err, kube.ValidateAt(req.Inputs, field(kube.Field))}
	for _, name := range data.Fields(req.Inputs, plan.RunnerField) {
		if name != kube.Field && req.Inputs.IsSecret(field(name)...) {
			problems = append(problems, nodes.Refuse(field(name), "%s goes into the pod's spec, so it cannot be made from a secret", field(name)))
		}
	}
	if req.Inputs.IsKnown(field("namespace")...) && err == nil && len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		problems = append(problems, nodes.Refuse(field("namespace"), "%q cannot name a namespace; use lower-case letters, digits and '-'", s.Namespace))
	}
	if err == nil && s.startTimeout() <= 0 {
		problems = append(problems, nodes.Refuse(field("startTimeout"), `runner.startTimeout: %q is not a duration such as "10m"`, s.StartTimeout))
	}
	return errors.Join(problems...)
}

// These label a Job and its pod.
const (
	// environmentLabel has a digest of the environment's name and state URL.
	environmentLabel = "orchestrate/job-of"
	// lockLabel, on those of a command that holds the state's lock, tells that command from others.
	lockLabel = "orchestrate/under-lock"
)

const (
	container = "worker"
	workDir   = "/orchestrate"
	// gracePeriod lets Terraform finish the resources under way, and store its state.
	gracePeriod = 10 * time.Minute
	// A finished Job that nobody removed stays this long. One that may have written keeps its
	// outcome over a weekend.
	readerLifetime, writerLifetime = time.Minute, 7 * 24 * time.Hour
	// readerDeadline ends a Job of a killed plan whose pod never starts.
	readerDeadline = 24 * time.Hour
)

// A purpose says whose Job it is.
type purpose struct {
	environment, node, id string
	// labels has lockLabel if the Job may write.
	labels  map[string]string
	version string
}

// manifest holds nothing of the node but its name.
func (s spec) manifest(p purpose) *batchv1.Job {
	const longestID = 30
	seconds := func(d time.Duration) *int64 { return new(int64(d.Seconds())) }
	id := strings.Trim(strings.NewReplacer("_", "-", ".", "-").Replace(p.id[:min(len(p.id), longestID)]), "-")
	meta := metav1.ObjectMeta{Labels: p.labels, Annotations: map[string]string{
		kube.EnvironmentKey: p.environment, kube.NodeKey: p.node,
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true",
	}}
	job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), PodReplacementPolicy: new(batchv1.Failed),
		TTLSecondsAfterFinished: new(int32(writerLifetime.Seconds())),
		Template:                corev1.PodTemplateSpec{ObjectMeta: meta, Spec: s.pod(p.version)},
	}}
	job.Name, job.Namespace = "orchestrate-"+id+"-"+strings.ToLower(rand.Text()[:8]), s.Namespace
	job.Spec.Template.Spec.TerminationGracePeriodSeconds = seconds(gracePeriod)
	if p.labels[lockLabel] == "" {
		job.Spec.TTLSecondsAfterFinished, job.Spec.ActiveDeadlineSeconds = new(int32(readerLifetime.Seconds())), seconds(readerDeadline)
	}
	return job
}

// pod meets the Pod Security level "restricted", unless its user is root.
func (s spec) pod(version string) corev1.PodSpec {
	user := cmp.Or(s.User, new(int64(defaultUser)))
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: s.ServiceAccount, EnableServiceLinks: new(false),
		NodeSelector: s.NodeSelector, Tolerations: s.Tolerations,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsUser: user, RunAsGroup: user, FSGroup: user, RunAsNonRoot: new(*user != 0),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{{Name: "work", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		Containers: []corev1.Container{{
			Name: container, Image: s.Image, Command: []string{"orchestrate", "worker", "--release=" + version},
			WorkingDir: workDir, VolumeMounts: []corev1.VolumeMount{{Name: "work", MountPath: workDir}}, Resources: s.Resources,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

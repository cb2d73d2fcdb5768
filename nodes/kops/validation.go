package kops

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
)

// A validator runs `kops validate cluster`, and decides which of its problems count.
type validator struct {
	*node
	manifest *manifest
	// leaving are groups that are about to be deleted.
	leaving []string
}

func (n *node) validator(m *manifest) validator { return validator{node: n, manifest: m} }

// await returns once validation has passed often enough in a row.
func (v validator) await(ctx context.Context) error {
	needed, passes := v.in.Validation.Count, 0
	pending := "no result yet"
	for {
		var unhealthy *failure
		switch err := v.check(ctx); {
		case err == nil:
			passes++
			pending = fmt.Sprintf("passed %d of %d times in a row", passes, needed)
		case errors.As(err, &unhealthy):
			passes, pending = 0, unhealthy.reason
		case ctx.Err() == nil:
			return err
		}
		v.progress("validating: %s", pending)
		if passes >= needed {
			return nil
		}
		if err := v.pause(ctx); err != nil {
			return fmt.Errorf("validating the cluster (%s): %w", pending, err)
		}
	}
}

// check looks once. The error is a *failure if the cluster is unhealthy or
// out of reach, either of which may pass.
func (v validator) check(ctx context.Context) error {
	out, err := v.store().run(ctx, "validate cluster", v.apiFlags("--output=json")...)
	if err != nil && !failedWith(err, "cluster not yet healthy") {
		return err
	}
	problems, parseErr := parseValidation(out)
	if parseErr == nil && (err == nil) != (len(problems) == 0) {
		parseErr = errors.New("it disagrees with the exit status")
	}
	if parseErr != nil {
		return unrecognised("validate cluster", parseErr)
	}
	var messages []string
	for _, p := range v.counting(ctx, problems) {
		messages = append(messages, strings.Join(strings.Fields(p.Message), " "))
	}
	if len(messages) == 0 {
		return nil
	}
	const shown = 3
	if messages = data.Union(messages); len(messages) > shown {
		messages = append(messages[:shown], fmt.Sprintf("and %d more", len(messages)-shown))
	}
	return &failure{"validate cluster", strings.Join(messages, "; "), err}
}

var shortfall = regexp.MustCompile(`did not have enough nodes (\d+) vs (\d+)`)

// counting returns the problems that make the node unhealthy.
func (v validator) counting(ctx context.Context, problems []problem) []problem {
	var always, ofWorkers []problem
	unready, missing := map[string]bool{}, 0
	for _, p := range problems {
		group := p.InstanceGroup.Metadata.Name
		// Without a CNI no Node is ready, and few pods are.
		if slices.Contains(v.leaving, group) || v.req.Partial && (p.Type == "Node" || p.Type == "Pod") {
			continue
		}
		machine := p.Name
		if p.Type == "Pod" {
			var foreign bool
			if machine, foreign = v.lookUpPod(ctx, p.Name); foreign {
				continue
			}
		}
		switch sizes := shortfall.FindStringSubmatch(p.Message); {
		case group == "" || roleOf(v.manifest.groups[group]) != worker || machine == "" || p.Type == "InstanceGroup" && sizes == nil:
			always = append(always, p)
			continue
		case sizes != nil:
			has, _ := strconv.Atoi(sizes[1]) // The pattern admits only digits.
			wants, _ := strconv.Atoi(sizes[2])
			missing += wants - has
		default:
			unready[machine] = true
		}
		ofWorkers = append(ofWorkers, p)
	}
	if len(unready)+missing > v.in.Validation.MaxUnreadyNodes {
		return append(always, ofWorkers...)
	}
	return always
}

// lookUpPod returns the Node of a critical pod, and whether the pod is a dependent's.
// kops judges those too, but they must not hold back the node that would mend them.
// A pod that cannot be read is taken for the cluster's own.
func (v validator) lookUpPod(ctx context.Context, fullName string) (nodeName string, foreign bool) {
	client, err := v.kubeconfig().client()
	if err != nil {
		return "", false
	}
	namespace, name, _ := strings.Cut(fullName, "/")
	pod, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", false
	}
	workload, err := workloadOf(ctx, client, pod)
	if err != nil {
		return pod.Spec.NodeName, false
	}
	_, marked := kube.MarkedOwner(workload)
	return pod.Spec.NodeName, marked || kube.ReleaseOf(workload) != ""
}

// workloadOf follows an object's controllers as far as they are Kubernetes's own.
func workloadOf(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (object metav1.Object, err error) {
	apps, get := client.AppsV1(), metav1.GetOptions{}
	const longestChain = 2 // From a pod to its ReplicaSet to its Deployment.
	object = pod
	for range longestChain {
		switch owner := metav1.GetControllerOf(object); {
		case owner == nil:
		case owner.Kind == "ReplicaSet":
			object, err = apps.ReplicaSets(pod.Namespace).Get(ctx, owner.Name, get)
		case owner.Kind == "Deployment":
			object, err = apps.Deployments(pod.Namespace).Get(ctx, owner.Name, get)
		case owner.Kind == "DaemonSet":
			object, err = apps.DaemonSets(pod.Namespace).Get(ctx, owner.Name, get)
		case owner.Kind == "StatefulSet":
			object, err = apps.StatefulSets(pod.Namespace).Get(ctx, owner.Name, get)
		}
		if err != nil {
			return nil, err
		}
	}
	return object, nil
}

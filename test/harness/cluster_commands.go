package harness

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/sandbox"
	"github.com/orchestrate/orchestrate/test/tools"
)

const clusterUsage = `cluster start [-light | -kudo] [NAME]
       cluster stop-api | start-api | rebuild | stop-kudo | start-kudo [NAME]
       cluster pause-kudo | resume-kudo [-n NAMESPACE] [NAME]
       cluster mark | requests | writes [NAME]`

func cluster(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, clusterUsage)
	flags := flag.NewFlagSet("cluster", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	light, kudo, namespace := flags.Bool("light", false, ""), flags.Bool("kudo", false, ""), flags.String("n", "", "")
	usage(ts, flags.Parse(args[1:]) == nil && flags.NArg() <= 1, clusterUsage)
	verb, name := args[0], flags.Arg(0)
	if verb == "start" {
		startPrivate(ts, name, *light, *kudo)
		return
	}
	c := clusterOf(ts, name)
	switch verb {
	case "mark":
		requests, err := c.Requests()
		ts.Check(err)
		c.mark = len(requests)
	case "requests", "writes":
		c.printRequests(ts, verb == "writes")
	case "pause-kudo":
		ts.Check(c.PauseKUDO(cmp.Or(*namespace, c.namespace)))
	case "resume-kudo":
		ts.Check(c.ResumeKUDO(cmp.Or(*namespace, c.namespace)))
	default:
		c.disrupt(ts, verb)
	}
}

// disrupt carries out the verbs that would disturb other scripts.
func (c *scriptCluster) disrupt(ts *testscript.TestScript, verb string) {
	if c.shared {
		ts.Fatalf("cluster %s: the cluster is shared; use 'cluster start' for a private one", verb)
	}
	ctx := scriptOf(ts).t.Context()
	switch verb {
	case "stop-api":
		c.StopAPIServer()
	case "start-api":
		ts.Check(c.StartAPIServer(ctx))
	case "rebuild":
		ts.Check(c.Rebuild(ctx))
	case "stop-kudo":
		c.StopKUDO()
	case "start-kudo":
		c.StartKUDO()
	default:
		usage(ts, false, clusterUsage)
	}
}

// startPrivate starts a cluster for one script. Without a name it takes the
// place of the shared one.
func startPrivate(ts *testscript.TestScript, name string, light, kudo bool) {
	s := scriptOf(ts)
	if c := s.clusters[name]; c != nil && !c.shared {
		ts.Fatalf("that cluster is already running")
	}
	c := &scriptCluster{
		Cluster:    StartCluster(s.t, sandbox.Options{Light: light}),
		user:       "script",
		namespace:  "default",
		kubeconfig: filepath.Join(ts.Getenv("WORK"), strings.TrimPrefix(name+".kubeconfig", ".")),
	}
	s.clusters[name] = c
	ts.Check(c.WriteKubeconfig(c.kubeconfig, c.user, c.namespace))
	if name == "" {
		ts.Setenv("NAMESPACE", c.namespace)
	}
	if kudo {
		InstallKUDO(s.t, c.Cluster)
	}
}

// printRequests lists what the script has asked since the mark, other than with
// kubectl. In a private cluster that takes in any user that the script made up,
// but never KUDO's manager.
func (c *scriptCluster) printRequests(ts *testscript.TestScript, onlyWrites bool) {
	requests, err := c.Requests()
	ts.Check(err)
	out := ts.Stdout() // Even if nothing is printed, the last command's output must go.
	for _, r := range requests[c.mark:] {
		ours := r.User == c.user || !c.shared && r.User != "admin" && !strings.HasPrefix(r.UserAgent, "kudo-manager/")
		if ours && !strings.HasPrefix(r.UserAgent, "kubectl/") && (r.IsWrite() || !onlyWrites) {
			fmt.Fprintln(out, r)
		}
	}
}

// kubectlArgs points kubectl at the script's cluster, unless the arguments name
// a kubeconfig. $KUBECONFIG stays unset, so that the product has no ambient cluster.
func kubectlArgs(ts *testscript.TestScript, args []string) (program string, all []string) {
	s := scriptOf(ts)
	if s.kubectl == "" {
		s.kubectl = Tools(s.t, tools.Kubectl).Path("kubectl")
	}
	for _, arg := range args {
		if strings.HasPrefix(arg, "--kubeconfig") {
			return s.kubectl, args
		}
	}
	return s.kubectl, append([]string{"--kubeconfig=" + clusterOf(ts, "").kubeconfig}, args...)
}

// execute is ts.Exec, with kubectl treated as the script command treats it.
func execute(ts *testscript.TestScript, program string, args []string) error {
	if program == "kubectl" {
		program, args = kubectlArgs(ts, args)
	}
	return ts.Exec(program, args...)
}

func kubectl(ts *testscript.TestScript, neg bool, args []string) {
	err := execute(ts, "kubectl", args)
	if !neg {
		ts.Check(err)
	} else if err == nil {
		ts.Fatalf("unexpected success")
	}
}

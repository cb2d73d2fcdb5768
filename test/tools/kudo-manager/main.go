// Command kudo-manager runs KUDO's own controllers and admission webhook on a
// loopback port. The stock manager cannot be told where to listen: it takes
// ports 443 and 8080 on every interface.
//
// It is a module of its own because KUDO's controllers compile only against the
// Kubernetes libraries of their day.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/kudobuilder/kudo/pkg/apis"
	"github.com/kudobuilder/kudo/pkg/controller/instance"
	"github.com/kudobuilder/kudo/pkg/controller/operator"
	"github.com/kudobuilder/kudo/pkg/controller/operatorversion"
	"github.com/kudobuilder/kudo/pkg/kubernetes"
	admission "github.com/kudobuilder/kudo/pkg/webhook"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/client-go/discovery/cached/memory"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// webhookPath is where the stock manager serves the Instance webhook.
const webhookPath = "/admit-kudo-dev-v1beta1-instance"

func main() {
	// controller-runtime adds -kubeconfig.
	port := flag.Int("port", 0, "loopback port of the webhook")
	certDir := flag.String("cert-dir", "", "directory with tls.crt and tls.key")
	pauseDir := flag.String("pause-dir", "", "directory with a file named after each namespace to leave alone")
	flag.Parse()
	if err := run(*port, *certDir, *pauseDir); err != nil {
		log.Fatal(err)
	}
}

func run(port int, certDir, pauseDir string) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Host:               "127.0.0.1",
		Port:               port,
		CertDir:            certDir,
		MetricsBindAddress: "0",
	})
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	scheme := mgr.GetScheme()
	if err := errors.Join(apis.AddToScheme(scheme), crdv1.AddToScheme(scheme), crdv1beta1.AddToScheme(scheme)); err != nil {
		return err
	}
	if err := addControllers(mgr, pauseDir); err != nil {
		return fmt.Errorf("adding the controllers: %w", err)
	}
	handler, err := admission.NewInstanceAdmission(config, scheme)
	if err != nil {
		return fmt.Errorf("adding the webhook: %w", err)
	}
	mgr.GetWebhookServer().Register(webhookPath, &webhook.Admission{Handler: handler})
	return mgr.Start(ctrl.SetupSignalHandler())
}

func addControllers(mgr ctrl.Manager, pauseDir string) error {
	discovery, err := kubernetes.GetDiscoveryClient(mgr)
	if err != nil {
		return err
	}
	operators := &operator.Reconciler{Client: mgr.GetClient()}
	versions := &operatorversion.Reconciler{Client: mgr.GetClient()}
	instances := &instance.Reconciler{
		Client:    pausable{Client: mgr.GetClient(), dir: pauseDir},
		Config:    mgr.GetConfig(),
		Discovery: memory.NewMemCacheClient(discovery),
		Recorder:  mgr.GetEventRecorderFor("instance-controller"),
		Scheme:    mgr.GetScheme(),
	}
	return errors.Join(operators.SetupWithManager(mgr), versions.SetupWithManager(mgr), instances.SetupWithManager(mgr))
}

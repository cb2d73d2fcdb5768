package platform

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/rest"

	"github.com/orchestrate/orchestrate/test/harness"
)

// gateway puts a proxy in front of the script's cluster, and writes gateway.kubeconfig.
// It gives the answers that no API server does. While the file "fault" holds
//
//	ANSWER REGEXP
//
// a request whose method and path match gets one of these:
//
//	page    a 404 in plain text
//	status  a 404 with the Status of another object, as a multi-cluster proxy gives
//	empty   a 200 with an empty JSON object
func gateway(ts *testscript.TestScript, _ bool, _ []string) {
	config := harness.ClusterOf(ts, "").Config()
	address, err := url.Parse(config.Host)
	ts.Check(err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(config)
	ts.Check(err)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	faultFile := ts.MkAbs("fault")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fault, _ := os.ReadFile(faultFile) // Without the file there is no fault.
		answer, pattern, _ := strings.Cut(strings.TrimSpace(string(fault)), " ")
		if answer == "" || !regexp.MustCompile(pattern).MatchString(r.Method+" "+r.URL.Path) {
			proxy.ServeHTTP(w, r)
			return
		}
		answerFalsely(w, r, answer)
	}))
	ts.Defer(func() {
		server.CloseClientConnections()
		server.Close()
	})
	kubeconfig := fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\n"+
		"clusters: [{name: c, cluster: {server: %q}}]\n", server.URL)
	ts.Check(os.WriteFile(ts.MkAbs("gateway.kubeconfig"), []byte(kubeconfig), 0o600))
}

func answerFalsely(w http.ResponseWriter, r *http.Request, answer string) {
	w.Header().Set("Content-Type", "application/json")
	switch answer {
	case "page":
		http.NotFound(w, r)
	case "status":
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404,
			"message": "clusters \"c-1\" not found", "details": {"kind": "clusters", "name": "c-1"}}`)
	default:
		fmt.Fprint(w, "{}")
	}
}

// fault ANSWER REGEXP writes the file that gateway reads, and fault alone empties it.
func fault(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs("fault"), []byte(strings.Join(args, " ")), 0o600))
}

package checks

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

func decode(t *testing.T, text string) map[string]any {
	t.Helper()
	var check map[string]any
	if err := data.Unmarshal([]byte(text), &check); err != nil {
		t.Fatal(err)
	}
	return check
}

func expect(t *testing.T, check string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", check, err, want)
	}
}

func TestAnAttemptGivesItsAnswer(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/busy":
			http.Error(w, "warming up", http.StatusServiceUnavailable)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/hang":
			<-r.Context().Done()
		default:
			_, _ = fmt.Fprintf(w, "hello %s", r.Host)
		}
	})
	plain, secure, closed := httptest.NewServer(handler), httptest.NewTLSServer(handler), httptest.NewServer(handler)
	defer plain.Close()
	defer secure.Close()
	closed.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	fill := strings.NewReplacer("PLAIN", plain.URL, "SECURE", secure.URL, "AUTHORITY", data.Text(string(authority)),
		"OPEN", plain.Listener.Addr().String(), "CLOSED", closed.Listener.Addr().String())

	for check, want := range map[string]string{
		`{"http": {"url": "PLAIN", "body": "hello"}}`:                                           "",
		`{"http": {"url": "PLAIN", "body": "ready"}}`:                                           `the body lacks "ready": hello`,
		`{"http": {"url": "PLAIN", "body": "shop", "headers": {"Host": "shop"}}}`:               "",
		`{"http": {"url": "PLAIN/busy"}}`:                                                       "got 503 Service Unavailable, want 2xx: warming up",
		`{"http": {"url": "PLAIN/busy", "status": 503}}`:                                        "",
		`{"http": {"url": "PLAIN", "status": [201, 204]}}`:                                      "want 201 or 204",
		`{"http": {"url": "PLAIN/moved"}}`:                                                      "got 302",
		`{"http": {"url": "PLAIN/hang"}, "timeout": "50ms"}`:                                    "no answer within 50ms",
		`{"http": {"url": "SECURE"}}`:                                                           "certificate",
		`{"http": {"url": "SECURE", "caCertificate": AUTHORITY}}`:                               "",
		`{"tcp": {"address": "OPEN"}}`:                                                          "",
		`{"tcp": {"address": "CLOSED"}}`:                                                        "connection refused",
		`{"exec": {"command": ["test", "$HOME; *", "=", "$HOME; *"]}}`:                          "",
		`{"exec": {"command": ["sh", "-c", "echo $A; exit 3"], "env": {"A": "no"}}}`:            "exit status 3: no",
		`{"exec": {"command": ["sh", "-c", "trap '' INT TERM; sleep 600"]}, "timeout": "50ms"}`: "no answer within 50ms",
	} {
		err := New(kube.NewPool()).Check(t.Context(), &nodes.Request{Dir: t.TempDir()}, decode(t, fill.Replace(check)))
		expect(t, check, err, want)
		if errors.As(err, new(*nodes.Refusal)) {
			t.Errorf("%s would not be tried again", check)
		}
	}
}

func TestAMalformedCheckIsRefused(t *testing.T) {
	const object = `"apiVersion": "v1", "kind": "Pod", "name": "p"`
	for check, want := range map[string]string{
		`{}`: "exactly one of",
		`{"tcp": {"address": "127.0.0.1:1"}, "exec": {"command": ["true"]}}`: "exactly one of",
		`{"tcp": {"address": ":80"}}`:                                        "needs an address",
		`{"tcp": {"address": "127.0.0.1:1"}, "timeout": "soon"}`:             "positive duration",
		`{"http": {"url": "https://"}}`:                                      "needs a url",
		`{"http": {"url": "http://127.0.0.1:1", "status": 42}}`:              "not an HTTP status",
		`{"http": {"url": "https://127.0.0.1:1", "caCertificate": "ca"}}`:    "not a certificate",
		`{"exec": {"command": []}}`:                                          "needs a command",
		`{"exec": {"command": ["./missing"]}}`:                               "cannot run ./missing",
		`{"kubernetes": {` + object + `, "equals": 1}}`:                      "needs a field",
		`{"kubernetes": {` + object + `, "field": "a["}}`:                    "not a JSONPath",
		`{"kubernetes": {` + object + `}}`:                                   "needs a cluster of its own",
	} {
		err := New(kube.NewPool()).Check(t.Context(), &nodes.Request{Dir: t.TempDir()}, decode(t, check))
		expect(t, check, err, want)
		if !errors.As(err, new(*nodes.Refusal)) {
			t.Errorf("%s: %v is not a refusal", check, err)
		}
	}
}

func TestConditionsAndFields(t *testing.T) {
	object := &unstructured.Unstructured{}
	err := object.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "Thing", "metadata": {"generation": 2}, "status": {
		"replicas": 3, "ingress": [], "conditions": [
			{"type": "Ready", "status": "True", "observedGeneration": 2},
			{"type": "Stale", "status": "True", "observedGeneration": 1},
			{"type": "Degraded", "status": "False", "message": "all is well"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	for fields, want := range map[string]string{
		`"condition": "Ready"`:                                                      "",
		`"condition": "Stale"`:                                                      "is about generation 1",
		`"condition": "Absent"`:                                                     "has no condition Absent",
		`"condition": "Degraded"`:                                                   "is False, want True: all is well",
		`"condition": "Degraded", "status": "False"`:                                "",
		`"field": "status.replicas", "equals": 3`:                                   "",
		`"field": "{.status.replicas}", "equals": 5`:                                "is 3, want 5",
		`"field": "status.ingress[0].ip"`:                                           "has no status.ingress[0].ip",
		`"field": "status.conditions[?(@.type=='Ready')].status", "equals": "True"`: "",
	} {
		p, _, err := New(nil).parse(decode(t, `{"kubernetes": {"apiVersion": "v1", "kind": "Thing", "name": "t", `+fields+`}}`))
		check, ok := p.(*objectCheck)
		if err != nil || !ok {
			t.Fatalf("%s: %v", fields, err)
		}
		expect(t, fields, errors.Join(check.checkCondition(object), check.checkField(object)), want)
	}
}

func TestASecretOnACommandLineIsRefused(t *testing.T) {
	var all nodes.Values
	if err := all.UnmarshalJSON([]byte(`{"data": {"checks": [
		{"exec": {"command": ["probe", "word"], "env": {"WORD": "word"}}},
		{"kubernetes": {"apiVersion": "v1", "kind": "Pod", "name": "p",
			"cluster": {"host": "127.0.0.1:1", "exec": {"command": "login", "args": ["word"], "env": {"WORD": "word"}}}}}
	]}}`)); err != nil {
		t.Fatal(err)
	}
	for path, refused := range map[string]bool{
		"checks.0.exec.command.1": true, "checks.1.kubernetes.cluster.exec.args.0": true,
		"checks.0.exec.env.WORD": false, "checks.1.kubernetes.cluster.exec.env.WORD": false,
	} {
		all.Secret = []nodes.Path{strings.Split(path, ".")}
		if err := New(nil).Vet(all); (err != nil) != refused {
			t.Errorf("with a secret at %s: %v", path, err)
		}
	}
}

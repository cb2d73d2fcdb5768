package safety_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/orchestrate/orchestrate/test/harness"
)

// These imitate what real stores are documented or reported to do, and moto does not.
func TestHabitsOfRealStores(t *testing.T) {
	server := harness.StartS3(t)
	for name, test := range map[string]func(*remote){
		"busy answers are tried again":         busyAnswers,
		"ETags without quotes":                 bareTags,
		"no If-Match at all leaves no lock":    refusedIfMatch,
		"a demand for encryption is spelt out": demandedEncryption,
	} {
		t.Run(name, func(t *testing.T) { test(newRemote(t, server)) })
	}
}

func answer(w http.ResponseWriter, request *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, request.Body)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

// busyAnswers fails each step more often in a row than the SDK would try it.
func busyAnswers(r *remote) {
	store, failures := r.open(r.TempDir()), 0
	busy := func(status int, code string) {
		left := 4
		r.inject(func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
			if request.Method != http.MethodPut || left == 0 {
				moto.ServeHTTP(w, request)
				return
			}
			left, failures = left-1, failures+1
			answer(w, request, status, code)
		})
	}
	busy(http.StatusTooManyRequests, "TooManyWrites")
	session := r.lock(store)
	busy(http.StatusConflict, "ConditionalRequestConflict")
	check(r, r.put(session, "a", "1"))
	busy(http.StatusServiceUnavailable, "ServiceUnavailable")
	check(r, session.Close(r.Context()))
	if r.inject(nil); failures != 12 {
		r.Errorf("%d requests failed", failures)
	}
	r.save(r.open(r.TempDir()), "b")
	r.wantIDs("a", "b")
}

func refuseIfMatch(refused func(tag string) bool) func(http.ResponseWriter, *http.Request, http.Handler) {
	return func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
		if tag := request.Header.Get("If-Match"); tag != "" && refused(tag) {
			answer(w, request, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		} else if tag != "" {
			request.Header.Set("If-Match", `"`+tag+`"`)
		}
		moto.ServeHTTP(w, request)
	}
}

func bareTags(r *remote) {
	r.inject(refuseIfMatch(func(tag string) bool { return strings.HasPrefix(tag, `"`) }))
	r.save(r.open(r.TempDir()), "a")
	session := r.lock(r.open(r.TempDir()))
	_, err := r.open(r.TempDir()).Lock(r.Context(), "orchestrate up")
	r.wantError(err, "locked by")
	check(r, errors.Join(r.put(session, "b", "1"), session.Close(r.Context())))
	r.wantIDs("a", "b")
}

func refusedIfMatch(r *remote) {
	r.inject(refuseIfMatch(func(string) bool { return true }))
	_, err := r.open(r.TempDir()).Lock(r.Context(), "orchestrate up")
	r.wantError(err, "refuses If-Match")
	if head := r.object("GET", stateObject, ""); strings.Contains(head, "orchestrate up") {
		r.Errorf("a lock is left: %s", head)
	}
}

func demandedEncryption(r *remote) {
	r.inject(func(w http.ResponseWriter, request *http.Request, moto http.Handler) {
		if request.Method == http.MethodPut {
			refuse(w, request, moto)
		} else {
			moto.ServeHTTP(w, request)
		}
	})
	_, err := r.open(r.TempDir()).Lock(r.Context(), "orchestrate up")
	r.wantError(err, "AccessDenied", "set state.serverSideEncryption")
}

// TestStrictStore puts a gateway before moto, with the certificate in $WORK/ca.pem. It
// refuses a write that asks for no encryption, and adds each other write to $WORK/writes.
func TestStrictStore(t *testing.T) {
	harness.Run(t, "testdata/strict", harness.Options{
		Needs: []harness.Need{harness.S3, harness.Terraform},
		Setup: func(env *testscript.Env) error {
			target, errURL := url.Parse(env.Getenv("AWS_ENDPOINT_URL"))
			writes, errOpen := os.OpenFile(filepath.Join(env.WorkDir, "writes"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
			if err := errors.Join(errURL, errOpen); err != nil {
				return err
			}
			moto := httputil.NewSingleHostReverseProxy(target)
			gateway := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				header := func(name string) string { return request.Header.Get("X-Amz-" + name) }
				if request.Method == http.MethodPut {
					if header("Server-Side-Encryption") == "" {
						refuse(w, request, moto)
						return
					}
					_, _ = fmt.Fprintln(writes, request.URL.Path, header("Server-Side-Encryption"),
						header("Server-Side-Encryption-Aws-Kms-Key-Id"), header("Security-Token"))
				}
				moto.ServeHTTP(w, request)
			}))
			env.Defer(func() { gateway.Close(); _ = writes.Close() })
			env.Setenv("AWS_ENDPOINT_URL", gateway.URL)
			certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})
			return os.WriteFile(filepath.Join(env.WorkDir, "ca.pem"), certificate, 0o600)
		},
	})
}
